"""Following dispatches to their endings, in the ledger and in the shared queue."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import to_builtins

from vnxd.client import batch, shared_queue
from vnxd.client.connection import ask
from vnxd.client.landings import Landings
from vnxd.client.lookup import receipts_of
from vnxd.cluster import unshared
from vnxd.core.errors import VnxdError
from vnxd.core.lifecycle import DISPATCH, ENDED, DispatchState
from vnxd.core.model.status import QueueEntry
from vnxd.core.reasons import FOR_A_PERSON, Wait, WaitCode
from vnxd.host import control, files
from vnxd.host.paths import Home
from vnxd.host.replies import SharedDispatch
from vnxd.host.requests import GetCluster, GetSharedQueue, GetStatus
from vnxd.ledger.index import Index
from vnxd.ledger.reader import Reader, Row
from vnxd.queue import fields, scan


def _state(row: Row) -> str | None:
    """Return what a receipt makes of its dispatch for a wait: an outcome, `open`, or nothing new."""
    if shared_queue.is_elsewhere(row) or row.get("shared"):
        return "open"
    if row["event_type"] == "dispatch_rejected":
        return "rejected"
    state = DISPATCH.after_row(row)
    if state in ENDED or state is DispatchState.HELD:
        return str(state)
    return "open" if state is DispatchState.QUEUED else None


def _stuck(queue: Sequence[QueueEntry | SharedDispatch], host: str | None) -> dict[str, Wait]:
    """Return the dispatches that cannot run until a person acts, each with why."""
    waits = [(each, each.waiting_for) for each in queue if each.waiting_for]
    stuck = {each.dispatch_id: why for each, why in waits if why.code in FOR_A_PERSON}
    # If nothing else is left, whatever waits for another dispatch waits for a stuck one.
    return stuck | {
        each.dispatch_id: why
        for each, why in waits
        if why.code in (WaitCode.DEPENDENCY, WaitCode.GROUP)
        or (
            why.code is WaitCode.DEPENDENCY_AT_ORIGIN
            and isinstance(each, SharedDispatch)
            and each.origin == host
        )
    }


def _shared_state(found: SharedDispatch) -> tuple[str, Row]:
    """Return a shared dispatch's state, with its final receipt or else what it waits for."""
    if found.receipt:
        return found.state, found.receipt
    return "held" if found.state == "held" else "open", to_builtins(found.waiting_for)


class Waiter:
    """Follows some dispatches, or with no ids all, and keeps the state of each in `states`."""

    def __init__(self, home: Home, ids: tuple[str, ...]) -> None:
        self._home = home
        self._reader = Reader(home.ledger)
        self._everything = not ids
        self.states: dict[str, tuple[str, Row]] = {}
        self.landings = Landings(home, everything=not ids)
        self._recorded: dict[str, tuple[str, Row]] = {}
        """What this host's ledger says."""
        self._ids = dict.fromkeys(ids)
        self._shared: dict[str, SharedDispatch] = {}
        """What the shared queue has said of the dispatches that it has. Its word beats the ledger's."""
        self._outage: str | None = None
        self._catching_up = False
        self._unfinished: list[str] = []
        self._began_seq = self.seq = next((row.get("seq", 0) for _, row in self._reader.backwards()), 0)
        """The last receipt that has been read."""
        with Index(home.ledger) as index:
            for row in filter(None, (index.latest(dispatch_id, _state) for dispatch_id in ids)):
                self._take(row)

    def _take(self, row: Row) -> None:
        dispatch_id = row.get("dispatch_id")
        if row["event_type"] == "dispatch_rejected" and not dispatch_id:
            dispatch_id = fields.id_from(Path(row["source"]).stem)
            if dispatch_id in self._recorded or dispatch_id in self._shared:
                return  # Another file of that name, which leaves this dispatch as it is.
        if DISPATCH.after_row(row) is DispatchState.CLOSED and dispatch_id not in self._ids:
            self._recorded.pop(row["dispatch_id"], None)  # Its parent's ending is the one that counts.
        elif (state := _state(row)) and dispatch_id and (self._everything or dispatch_id in self._ids):
            self._recorded[dispatch_id] = (state, row)

    def poll(self) -> bool:
        """Return whether the wait is over. Files are looked for first, as they turn into receipts."""
        arriving = any(scan.candidates(self._home.queue)) or any(self._home.intake.glob("*/*"))
        stuck: dict[str, Wait] = {}
        try:
            elsewhere = self._ask_cluster(settled=not arriving)
            if self._everything:
                status = ask(self._home, GetStatus())
                queue: list[QueueEntry | SharedDispatch] = [*status.queue, *elsewhere]
                self._unfinished = [each.dispatch_id for each in status.queue]
                stuck = _stuck(queue, status.cluster.host if status.cluster else None)
                arriving |= bool(self._outage) or self._catching_up
                arriving |= any(each.dispatch_id for each in status.terminals)
                arriving |= any(each.dispatch_id not in stuck for each in queue)
        except control.NotRunning:
            if self._everything or self._shared:
                return False
        for _, row in self._reader.new():
            self.seq = row.get("seq", self.seq)
            self._take(row)
        unknown = [each for each in self._ids if each not in self._recorded and each not in self._shared]
        if unknown and not (arriving or self._outage):
            self._explain(unknown[0])
        self.states = self._recorded | {name: _shared_state(found) for name, found in self._shared.items()}
        if not arriving:
            self.states |= {name: ("held", to_builtins(why)) for name, why in stuck.items()}
        still_open = any(state == "open" for state, _ in self.states.values())
        if unknown or still_open or (self._everything and arriving):
            return False
        return self.landings.settled(self.states)

    def look_back(self) -> None:
        """Add to `states` what ended between the queue's last being empty and the start of the wait.

        Call it once the wait is over.
        """
        earlier: dict[str, tuple[str, Row]] = {}
        for name, row in batch.last_receipts(self._home, self._unfinished, self._began_seq, self.seq).items():
            if not shared_queue.is_elsewhere(row):
                earlier[name] = (_state(row) or "open", row)
            elif self._look_up(name):
                earlier[name] = _shared_state(self._shared[name])
        known = {row.get("seq") for _, row in self.states.values()}
        self.states = {
            name: (state, row)
            for name, (state, row) in earlier.items()
            if state not in ("open", "held") and not (state == "rejected" and row.get("seq") in known)
        } | self.states

    def check_errors(self, dispatch_id: str, ending: Row) -> list[str]:
        """Say why each check that gave no verdict could not run, as far as this host's ledger knows."""
        unexplained, reasons = set(ending.get("check_errors", ())), []
        for row in reversed(receipts_of(self._home, dispatch_id)) if unexplained else ():
            if row["event_type"] == "check_error" and row["check"] in unexplained:
                unexplained.remove(row["check"])
                reasons.append(f"Why {row['check']} could not run: {row.get('detail') or row.get('reason')}")
        return reasons

    def _ask_cluster(self, *, settled: bool) -> list[SharedDispatch]:
        """Ask the shared queue about what is awaited. If that is all of it, return its open dispatches."""
        listed: dict[str, SharedDispatch] = {}
        try:
            cluster = ask(self._home, GetCluster()).cluster
            if cluster and self._everything:
                reply = ask(self._home, GetSharedQueue())
                cluster, self._catching_up = reply.cluster, reply.catching_up
                listed = {each.dispatch_id: each for each in reply.shared_queue}
            self._shared |= {name: each for name, each in listed.items() if not unshared(self._home, name)}
            sent = [name for name, (_, row) in self._recorded.items() if shared_queue.is_elsewhere(row)]
            asked = [*(self._ids if cluster else ()), *self._shared, *sent]
            lost = [name for name in dict.fromkeys(asked) if name not in listed and not self._look_up(name)]
            self._outage = cluster.problem if cluster else None
        except control.NotRunning:
            raise
        except VnxdError as error:
            self._outage = str(error)
            return []
        for name in (name for name in lost if settled and name in sent and not unshared(self._home, name)):
            raise VnxdError(shared_queue.forgotten(name))
        return list(listed.values())

    def _look_up(self, name: str) -> bool:
        """Return whether the shared queue has this dispatch."""
        if name in self._shared and self._shared[name].receipt:
            return True
        refused = self._recorded.get(name, ("",))[0] == "rejected"
        if refused or unshared(self._home, name) or not (found := shared_queue.look_up(self._home, name)):
            self._shared.pop(name, None)
            return False
        self._shared[name] = found
        return True

    def result(self, dispatch_id: str) -> str:
        """Return the agent's last message."""
        if (found := self._shared.get(dispatch_id)) and found.receipt:
            return found.result or ""
        return files.read_text(self._home.final_message(dispatch_id))

    def obstacles(self) -> list[str]:
        """List what only a person can clear, for the awaited dispatches and their predecessors."""
        try:
            status = ask(self._home, GetStatus())
        except VnxdError:
            return []
        queue = {each.dispatch_id: each for each in status.queue}
        ahead = [name for name in self._ids if name in queue]
        for name in ahead:  # It grows as it is walked.
            ahead += [each for each in queue[name].after if each in queue and each not in ahead]
        reasons = ((name, queue[name].waiting_for) for name in ahead)
        return [
            *["the fleet is paused"] * status.paused,
            *["the shared queue is out of reach"] * bool(self._outage),
            *(
                f"{name} cannot run: {why.detail}"
                for name, found in self._shared.items()
                if (why := found.waiting_for)
                and why.code in (WaitCode.UNSERVABLE, WaitCode.UNKNOWN_DEPENDENCY)
            ),
            *(f"vnxd {each}" for each in (status.cluster.troubles if status.cluster else ()) if self._shared),
            *(f"{name} cannot run: {why.detail}" for name, why in reasons if why.code in FOR_A_PERSON),
            *(
                f"{each.name} is {each.state}; see `vnxd status`"
                for each in status.terminals
                if each.state in ("waiting", "down")
            ),
        ]

    def _explain(self, dispatch_id: str) -> None:
        with Index(self._home.ledger) as index:
            for row in index.linked("rejected"):
                self._take(row)
                if dispatch_id in self._recorded:
                    return
            longer = index.ids_beginning(dispatch_id, 3)
        advice = f"`wait` takes a whole id, such as {' or '.join(longer)}" if longer else "see `vnxd list`"
        raise VnxdError(f"no dispatch has the id {dispatch_id}; {advice}")
