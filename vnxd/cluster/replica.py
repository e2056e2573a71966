"""This host's copy of the shared queue, and what can be told from it."""

import msgspec
import structlog

from vnxd.cluster.link import Stored
from vnxd.cluster.records import Ending, Entry, Heartbeat, entry_key, host_key
from vnxd.core.reasons import Wait, WaitCode

log = structlog.get_logger()


def _rank(entry: Entry) -> tuple[str, float, str]:
    return entry.priority, entry.added_at, entry.id


class QueueReplica:
    def __init__(self, lease: float) -> None:
        self.entries: dict[str, Entry] = {}
        self.open: dict[str, Entry] = {}
        self.heartbeats: dict[str, tuple[Heartbeat, float]] = {}
        self.revisions: dict[str, int] = {}
        self.now = 0.0
        """The server's time as of this host's latest heartbeat. The copy has all that came before it."""
        self._ids: dict[str, str] = {}
        self._order: list[str] | None = None
        self._lease = lease
        self._listening_since = 0.0

    def take(self, stored: Stored) -> None:
        if stored.revision <= self.revisions.get(stored.key, 0):
            return
        try:
            if stored.key.startswith(host_key("")):
                heartbeat = msgspec.json.decode(stored.data, type=Heartbeat)
                self.heartbeats[stored.key.removeprefix(host_key(""))] = heartbeat, stored.at
            else:
                self._enter(stored.key, msgspec.json.decode(stored.data, type=Entry))
        except (ValueError, RecursionError) as error:
            log.warning("passing over a record of the shared queue", key=stored.key, error=str(error)[:200])
            self.forget(stored.key)  # What it has replaced is no longer true.
        self.revisions[stored.key] = stored.revision

    def _enter(self, key: str, entry: Entry) -> None:
        if entry_key(entry.id) != key:
            raise ValueError("it is filed under another id")
        known = self.open.pop(entry.id, None)
        self.entries[entry.id], self._ids[key] = entry, entry.id
        if not entry.ending:
            self.open[entry.id] = entry
            if not known or _rank(known) != _rank(entry):
                self._order = None
        elif known and known.after:
            self._order = None

    def forget(self, key: str) -> None:
        name = self._ids.pop(key, "")
        self.entries.pop(name, None)
        self.open.pop(name, None)
        self.revisions.pop(key, None)

    def revision(self, dispatch_id: str) -> int:
        return self.revisions.get(entry_key(dispatch_id), 0)

    def tick(self, at: float) -> None:
        """Advance the server's time.

        After a gap of its own a host cannot tell another's silence from an outage, so it counts silences
        anew.
        """
        if not 0 <= at - self.now <= self._lease / 2:
            self._listening_since = at
        self.now = at

    def alive(self, host: str) -> bool:
        heartbeat, at = self.heartbeats.get(host, (None, 0.0))
        return heartbeat is not None and self.now - at <= heartbeat.lease

    def lapsed(self, host: str) -> bool:
        """Return whether a host has been silent for its whole lease while this host was listening."""
        heartbeat, at = self.heartbeats.get(host, (None, 0.0))
        return self.now - max(at, self._listening_since) > (heartbeat.lease if heartbeat else self._lease)

    def in_order(self) -> list[Entry]:
        """List the open dispatches by priority, which predecessors inherit, and then by age."""
        if self._order is None:
            priorities = self._priorities()
            self._order = sorted(self.open, key=lambda name: (priorities[name], *_rank(self.open[name])[1:]))
        return [entry for entry in map(self.open.get, self._order) if entry]

    def _priorities(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for entry in sorted(self.open.values(), key=_rank):
            pending = [entry.id]
            while pending:
                if (name := pending.pop()) in self.open and name not in found:
                    found[name] = entry.priority
                    pending += self.open[name].after
        return found

    def predecessors(self, entry: Entry) -> dict[str, Ending | None]:
        return {
            name: entry.local.get(name) or (self.entries[name].ending if name in self.entries else None)
            for name in entry.after
        }

    def state_and_wait(self, entry: Entry) -> tuple[str, Wait]:
        """Return an open dispatch's state, and what it waits for."""
        unfinished = [name for name, ending in self.predecessors(entry).items() if not ending]
        living = [heartbeat for host, (heartbeat, _) in self.heartbeats.items() if self.alive(host)]
        if entry.asked == "cancel":
            return "queued", Wait(WaitCode.CANCELLING, "it is being cancelled")
        if entry.held:
            return "held", Wait(WaitCode.HELD, f"{entry.held}; run `vnxd release {entry.id}`")
        if entry.holder and self.alive(entry.holder):
            return "running", Wait(WaitCode.RUNNING, f"{entry.holder} has it")
        if entry.holder:
            return "queued", Wait(
                WaitCode.HOST_SILENT, f"{entry.holder} has gone silent, so another will take it"
            )
        unshared = [name for name in unfinished if name not in self.entries]
        if unknown := [name for name in unshared if name in entry.unknown]:
            detail = f"it is after {', '.join(unknown)}, and no such dispatch has come"
            return "queued", Wait(WaitCode.UNKNOWN_DEPENDENCY, detail)
        if unshared:
            detail = f"it is after {', '.join(unshared)}, which {entry.origin} runs itself"
            return "queued", Wait(WaitCode.DEPENDENCY_AT_ORIGIN, detail)
        if unfinished:
            return "queued", Wait(WaitCode.DEPENDENCY, f"it is after {', '.join(unfinished)}")
        if early := entry.too_early(self.now):
            return "queued", early
        if living and all(entry.id in heartbeat.unfit for heartbeat in living):
            return "queued", Wait(
                WaitCode.UNSERVABLE, "no host has the worker, lane or checks that it asks for"
            )
        return "queued", Wait(WaitCode.NO_FREE_HOST, "no host has a free worker for it")
