"""The job that copies this host's ledger, line for line, to the fleet's stream."""

import itertools

import anyio
import structlog

from vnxd.cluster.context import ClusterContext
from vnxd.cluster.link import Link, TooLarge
from vnxd.host.files import Tail
from vnxd.ledger.reader import Reader

log = structlog.get_logger()
BATCH = 200


class Mirror:
    def __init__(self, context: ClusterContext) -> None:
        self._context = context
        self._tail: Tail | None = None
        self._revision = 0
        self._bookmark = f"mirror.{context.host}"
        """The key of a copy of the last line, for when the stream's limits have removed all of this host's.
        """

    async def _resume(self) -> Tail:
        """Open the ledger after the last copied line.

        If it lacks that line it is another ledger, and is read from its start.
        """
        context = self._context
        last = await context.link.latest("ledger", context.host)
        self._revision = last.revision if last else 0
        line = last.data if last else await context.link.text(self._bookmark)
        offset = await anyio.to_thread.run_sync(Reader(context.home.ledger).offset_after, line) if line else 0
        return Tail(context.home.ledger, offset)

    async def copy(self) -> None:
        """Send the ledger's new lines.

        Each write names the revision that it follows, so a line that is sent twice is stored once.
        """
        context = self._context
        tail, self._tail = self._tail or await self._resume(), None  # After a failure, it asks again.
        while lines := list(itertools.islice(tail.lines(), BATCH)):
            await context.core.recorded()
            if not await self._send(lines):
                tail = await self._resume()
        self._tail = tail

    async def _send(self, lines: list[bytes]) -> bool:
        """Append lines to the stream. Return False if it does not end where this host left it."""
        link, sent = self._context.link, b""
        for line in filter(None, lines):
            try:
                if not (revision := await link.swap("ledger", self._context.host, line, self._revision)):
                    return False
                self._revision, sent = revision, line
            except TooLarge as error:
                log.warning(f"leaving a receipt out of the ledger's mirror, as {error}")
        if sent:
            await link.put_text(self._bookmark, sent.decode(errors="replace"))
        return True


async def page(link: Link, first: int) -> list[str]:
    """Return up to a batch of all hosts' lines, from revision `first` on."""
    found: dict[int, bytes | None] = {}

    async def get(revision: int) -> None:
        found[revision] = await link.numbered("ledger", revision)

    last = (await link.span("ledger"))[1]
    async with anyio.create_task_group() as tasks:
        for revision in range(first, min(first + BATCH, last + 1)):
            tasks.start_soon(get, revision)
    return [(line or b"").decode(errors="replace") for _, line in sorted(found.items())]
