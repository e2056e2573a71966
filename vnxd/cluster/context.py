"""The state that the jobs of one connection to NATS share."""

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
from vnxd.cluster.link import Disconnected, Link, Stored
from vnxd.cluster.records import Entry, entry_key
from vnxd.cluster.replica import QueueReplica
from vnxd.core import inputs
from vnxd.core.errors import VnxdError
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.state import State
from vnxd.core.model.status import TerminalStatus
from vnxd.core.model.values import Instant
from vnxd.core.receipts import DispatchRejected
from vnxd.host import files, text
from vnxd.host.paths import Home
from vnxd.queue.fields import BadDispatch
from vnxd.settings import Settings

log = structlog.get_logger()
RETRY_SECONDS = 15
FORGET_FAILURE_SECONDS = 10
"""A failed task is forgotten once its retry has been due this long: no job wants it any more."""
Submit = Callable[[inputs.Input], Awaitable[object]]


class Core(Protocol):
    """The part of the daemon's loop that the cluster's jobs use."""

    state: State
    write_error: str | None

    @property
    def now(self) -> Callable[[], Instant]: ...

    async def recorded(self) -> None: ...
    async def terminals(self) -> list[TerminalStatus]: ...


class Failure(NamedTuple):
    message: str
    retry_at: float


class ClusterContext:
    """One connection, its replica of the queue, this host's claims and the tasks that await a retry."""

    def __init__(self, home: Home, settings: Settings, core: Core, submit: Submit, link: Link) -> None:
        self.home, self.settings, self.core, self.submit, self.link = home, settings, core, submit, link
        self.host = host_name(settings.cluster)
        self.replica = QueueReplica(settings.cluster.lease)
        self.fleet = core.state.fleet
        self.claimed = {each.id for each in self.fleet.dispatches.values() if each.spec.shared}
        self.taking: str | None = None
        """The dispatch that is claimed, or about to be, and not yet in the ledger."""
        self.publishing = anyio.Lock()
        self.following = anyio.Lock()
        self._failures: dict[str, Failure] = {}

    def claimed_dispatches(self) -> list[Dispatch]:
        running = self.fleet.dispatches
        self.claimed = {each for each in self.claimed if each in running or each == self.taking}
        return [running[each] for each in self.claimed if each in running]

    def entry_of(self, dispatch: Dispatch) -> Entry | None:
        """Return a dispatch's record, as long as that still names this host's claim."""
        entry = self.replica.entries.get(dispatch.id)
        return (
            entry
            if entry and entry.holder == self.host and claim_token(entry) == dispatch.spec.claim
            else None
        )

    async def change(self, entry: Entry, **changes: Any) -> Entry | None:
        """Change fields of a record and return it, or None if the record is no longer `entry`."""
        if self.replica.entries.get(entry.id) is not entry:
            return None
        return await self.write(replace(entry, **changes), self.replica.revision(entry.id))

    async def write(self, entry: Entry, revision: int) -> Entry | None:
        """Store a record and return it as stored, or None if it was not at `revision`."""
        key, data = entry_key(entry.id), msgspec.json.encode(entry)
        try:
            msgspec.json.decode(data, type=Entry)
        except ValueError as error:
            raise VnxdError(f"the record of {entry.id} cannot hold that: {error}") from None
        if not (written := await self.link.swap("queue", key, data, revision)):
            await self.refresh(entry.id)
            return None
        self.replica.take(Stored(key, data, written))
        return self.replica.entries.get(entry.id) if self.replica.revision(entry.id) == written else entry

    async def refresh(self, dispatch_id: str) -> Entry | None:
        """Read a record from the server again. A purge is not announced, so only this finds one."""
        key, known = entry_key(dispatch_id), self.replica.revision(dispatch_id)
        if stored := await self.link.latest("queue", key):
            if stored.revision < known:
                raise Disconnected("NATS has lost some of the shared queue")
            self.replica.take(stored)
        elif self.replica.revision(dispatch_id) == known:
            self.replica.forget(key)
        return self.replica.entries.get(dispatch_id)

    def due(self, task: str) -> bool:
        return task not in self._failures or time.monotonic() >= self._failures[task].retry_at

    def failures(self) -> list[str]:
        moot = time.monotonic() - FORGET_FAILURE_SECONDS
        self._failures = {task: each for task, each in self._failures.items() if each.retry_at > moot}
        return [f"cannot {task}: {each.message}" for task, each in self._failures.items()]

    @contextlib.contextmanager
    def retry_later_on_error(self, task: str) -> Iterator[None]:
        """Catch an error in a task, and put that task off for a while.

        Trouble with git, the disk or one record must not hold up the other tasks.
        """
        if before := self._failures.get(task):
            self._failures[task] = before._replace(retry_at=math.inf)
        failure = before
        try:
            yield
            failure = None
        except Disconnected:
            raise
        except Exception as error:
            pause = min(RETRY_SECONDS, self.settings.cluster.lease)
            failure = Failure(describe(error), time.monotonic() + pause)
            if not before or before.message != failure.message:
                log_error(f"cannot {task}, and will try again: {failure.message}", error)
        finally:
            self._failures.pop(task, None)
            if failure:
                self._failures[task] = failure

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


def log_error(words: str, error: BaseException) -> None:
    """Log an error, with its traceback if nothing here expects it, as it is then a bug."""
    if isinstance(error, VnxdError | OSError):
        log.error(words)
    else:
        log.error(words, traceback="".join(traceback.format_exception(error)))


def claim_token(entry: Entry) -> str:
    """Return the name by which the ledger knows the current claim on a record."""
    return f"{entry.claim}@{entry.attempt}"
