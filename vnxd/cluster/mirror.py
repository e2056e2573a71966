"""This host's ledger, copied line for line to the fleet's stream."""

import itertools

import anyio
import structlog

from vnxd.cluster.context import Seat
from vnxd.cluster.link import Link, TooLarge
from vnxd.host.files import Tail
from vnxd.ledger.reader import Reader

log = structlog.get_logger()
BATCH = 200


class Mirror:
    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._tail: Tail | None = None
        self._revision = 0
        self._bookmark = f"mirror.{seat.host}"
        """The last line again, for when the stream's limits have removed all of this host's."""

    async def _resume(self) -> Tail:
        """After the last line that was copied. If this ledger lacks that one, it is another ledger."""
        seat = self._seat
        last = await seat.link.latest("ledger", seat.host)
        self._revision = last.revision if last else 0
        line = last.data if last else await seat.link.text(self._bookmark)
        offset = await anyio.to_thread.run_sync(Reader(seat.home.ledger).offset_after, line) if line else 0
        return Tail(seat.home.ledger, offset)

    async def copy(self) -> None:
        """Each line names the one before it, so one that is sent twice is stored once."""
        seat = self._seat
        tail, self._tail = self._tail or await self._resume(), None  # After a failure, it asks again.
        while lines := list(itertools.islice(tail.lines(), BATCH)):
            await seat.core.recorded()
            if not await self._send(lines):
                tail = await self._resume()
        self._tail = tail

    async def _send(self, lines: list[bytes]) -> bool:
        """False if the stream does not end where this host left it."""
        link, sent = self._seat.link, b""
        for line in filter(None, lines):
            try:
                if not (revision := await link.swap("ledger", self._seat.host, line, self._revision)):
                    return False
                self._revision, sent = revision, line
            except TooLarge as error:
                log.warning(f"leaving a receipt out of the ledger's mirror, as {error}")
        if sent:
            await link.put_text(self._bookmark, sent.decode(errors="replace"))
        return True


async def page(link: Link, first: int) -> list[str]:
    """Up to a batch of all hosts' lines, from this revision on."""
    found: dict[int, bytes | None] = {}

    async def get(revision: int) -> None:
        found[revision] = await link.numbered("ledger", revision)

    last = (await link.span("ledger"))[1]
    async with anyio.create_task_group() as tasks:
        for revision in range(first, min(first + BATCH, last + 1)):
            tasks.start_soon(get, revision)
    return [(line or b"").decode(errors="replace") for _, line in sorted(found.items())]
