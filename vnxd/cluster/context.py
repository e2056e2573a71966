"""What the jobs of one connection share."""

import contextlib
import math
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import anyio
import msgspec
import structlog
from msgspec.structs import replace

from vnxd.cluster import host_name
from vnxd.cluster.link import Away, Link, Stored
from vnxd.cluster.records import Entry, entry_key
from vnxd.cluster.replica import Table
from vnxd.core import inputs
from vnxd.core.errors import VnxdError
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.state import State
from vnxd.core.model.values import Instant
from vnxd.core.receipts import DispatchRejected
from vnxd.host import files, text
from vnxd.host.paths import Home
from vnxd.queue.fields import BadDispatch
from vnxd.settings import Settings

log = structlog.get_logger()
RETRY_SECONDS = 15
MOOT_SECONDS = 10
"""Work that has been due for this long, and that no job has tried again, is no longer wanted."""
Submit = Callable[[inputs.Input], Awaitable[None]]


class Core(Protocol):
    """The daemon's loop."""

    state: State
    write_error: str | None

    @property
    def now(self) -> Callable[[], Instant]: ...

    async def recorded(self) -> None: ...
    async def status(self) -> dict[str, Any]: ...


class Trouble(NamedTuple):
    said: str
    retry_at: float


class Seat:
    def __init__(self, home: Home, settings: Settings, core: Core, submit: Submit, link: Link) -> None:
        self.home, self.settings, self.core, self.submit, self.link = home, settings, core, submit, link
        self.host = host_name(settings.cluster)
        self.table = Table(settings.cluster.lease)
        self.fleet = core.state.fleet
        self.claimed = {each.id for each in self.fleet.dispatches.values() if each.spec.shared}
        self.taking: str | None = None
        """The dispatch that is claimed, or about to be, and not yet in the ledger."""
        self.publishing = anyio.Lock()
        self.following = anyio.Lock()
        self._troubles: dict[str, Trouble] = {}

    def holdings(self) -> list[Dispatch]:
        running = self.fleet.dispatches
        self.claimed = {each for each in self.claimed if each in running or each == self.taking}
        return [running[each] for each in self.claimed if each in running]

    def entry_of(self, dispatch: Dispatch) -> Entry | None:
        """Its record, while that still names this claim."""
        entry = self.table.entries.get(dispatch.id)
        return entry if entry and entry.holder == self.host and token(entry) == dispatch.spec.claim else None

    async def change(self, entry: Entry, **changes: Any) -> Entry | None:
        """None if the record is no longer `entry`."""
        if self.table.entries.get(entry.id) is not entry:
            return None
        return await self.write(replace(entry, **changes), self.table.revision(entry.id))

    async def write(self, entry: Entry, revision: int) -> Entry | None:
        """The record as it is stored, or None if it was not at `revision`."""
        key, data = entry_key(entry.id), msgspec.json.encode(entry)
        try:
            msgspec.json.decode(data, type=Entry)
        except ValueError as error:
            raise VnxdError(f"the record of {entry.id} cannot hold that: {error}") from None
        if not (written := await self.link.swap("queue", key, data, revision)):
            await self.refresh(entry.id)
            return None
        self.table.take(Stored(key, data, written))
        return self.table.entries.get(entry.id) if self.table.revision(entry.id) == written else entry

    async def refresh(self, dispatch_id: str) -> Entry | None:
        """A purge is not announced, so this is how one is learnt of."""
        key, known = entry_key(dispatch_id), self.table.revision(dispatch_id)
        if stored := await self.link.latest("queue", key):
            if stored.revision < known:
                raise Away("NATS has lost some of the shared queue")
            self.table.take(stored)
        elif self.table.revision(dispatch_id) == known:
            self.table.forget(key)
        return self.table.entries.get(dispatch_id)

    def due(self, task: str) -> bool:
        return task not in self._troubles or time.monotonic() >= self._troubles[task].retry_at

    def troubles(self) -> list[str]:
        moot = time.monotonic() - MOOT_SECONDS
        self._troubles = {task: each for task, each in self._troubles.items() if each.retry_at > moot}
        return [f"cannot {task}: {each.said}" for task, each in self._troubles.items()]

    @contextlib.contextmanager
    def trying(self, task: str) -> Iterator[None]:
        """Trouble with git, the disk or one record puts off one piece of work, and not the others."""
        if before := self._troubles.get(task):
            self._troubles[task] = before._replace(retry_at=math.inf)
        trouble = before
        try:
            yield
            trouble = None
        except Away:
            raise
        except Exception as error:
            pause = min(RETRY_SECONDS, self.settings.cluster.lease)
            trouble = Trouble(describe(error), time.monotonic() + pause)
            if not before or before.said != trouble.said:
                complain(f"cannot {task}, and will try again: {trouble.said}", error)
        finally:
            self._troubles.pop(task, None)
            if trouble:
                self._troubles[task] = trouble

    async def reject(self, dispatch_id: str, claim: str, content: bytes, error: BadDispatch) -> None:
        path = files.unused(self.home.rejected / f"{dispatch_id}.md")
        detail = text.one_line(str(error), 500)
        files.write(path, content)
        files.write(Path(f"{path}.reason"), f"{path.name}: {detail}\n")
        receipt = DispatchRejected(
            dispatch_id=dispatch_id,
            reason=error.code,
            detail=detail,
            claim=f"{claim}@rejected",
            source=f"{dispatch_id}.md",
            rejected_path=text.visible(str(path)),
        )
        await self.submit(inputs.Arrived((receipt,)))


def describe(error: BaseException) -> str:
    return text.one_line(str(error) if isinstance(error, VnxdError | OSError) else repr(error), 500)


def complain(words: str, error: BaseException) -> None:
    """An error that nothing here expects is a bug, so its traceback is logged too."""
    if isinstance(error, VnxdError | OSError):
        log.error(words)
    else:
        log.error(words, traceback="".join(traceback.format_exception(error)))


def token(entry: Entry) -> str:
    """How the ledger names one claim on a record."""
    return f"{entry.claim}@{entry.attempt}"
