"""An index of the dispatches that could run now, so that a long queue does not slow a step."""

import bisect
from collections.abc import Iterable, Iterator

from vnxd.core import receipts as r
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.fleet import Dispatch, Fleet

Kind = tuple[object, ...]


def ready(fleet: Fleet, dispatch: Dispatch) -> bool:
    """Whether it lacks nothing but a terminal."""
    if dispatch.state is not DispatchState.QUEUED or dispatch.remains:
        return False
    if dispatch.spec.fork or dispatch.fork_id:
        return False  # A fork places its own branches.
    if dispatch.branch and dispatch.branch.terminal:
        return False
    return in_turn(fleet, dispatch)


def in_turn(fleet: Fleet, dispatch: Dispatch) -> bool:
    """Whether all that comes before it is over."""
    group = fleet.groups.get(dispatch.spec.group or "")
    first = not group or group.members[0] == dispatch.id
    return first and all(each.state == "completed" for each in dispatch.after)


def _kind(dispatch: Dispatch) -> Kind:
    """Dispatches of one kind can go to the same terminals, so only the first of them need be looked at."""
    order = dispatch.spec
    where = (order.lane, order.terminal, order.pin, order.provider, order.model, order.advisory, order.group)
    return (order.priority, order.stakes, dispatch.provider, *where)


class Backlog:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._lines: dict[Kind, list[tuple[int, str]]] = {}
        self._listed: dict[str, tuple[Kind, tuple[int, str]]] = {}
        self.refresh(fleet.dispatches)

    def __len__(self) -> int:
        return len(self._listed)

    def concerned(self, receipt: r.Receipt) -> list[str]:
        """The dispatches whose readiness this receipt may change. Ask before it is applied."""
        fleet = self._fleet
        if isinstance(receipt, r.LedgerDamageAccepted):
            return list(fleet.dispatches)
        if isinstance(receipt, r.PredecessorReported):
            name = receipt.predecessor.name
            return [*fleet.awaited.get(name, ()), *fleet.awaited.get(f"?{name}", ())]
        ids = [receipt.dispatch_id] if receipt.dispatch_id else []
        if isinstance(receipt, r.DispatchEnded) and (dispatch := fleet.dispatches.get(ids[0])):
            group = fleet.groups.get(dispatch.spec.group or "")
            ids += [*fleet.awaited.get(dispatch.id, ()), *(group.members[:2] if group else ())]
        return ids

    def refresh(self, ids: Iterable[str]) -> None:
        for dispatch_id in ids:
            dispatch = self._fleet.dispatches.get(dispatch_id)
            wanted = dispatch is not None and ready(self._fleet, dispatch)
            if dispatch and wanted and dispatch_id not in self._listed:
                kind, entry = self._listed[dispatch_id] = _kind(dispatch), (dispatch.seq, dispatch_id)
                bisect.insort(self._lines.setdefault(kind, []), entry)
            elif not wanted and dispatch_id in self._listed:
                kind, entry = self._listed.pop(dispatch_id)
                del self._lines[kind][bisect.bisect_left(self._lines[kind], entry)]
                if not self._lines[kind]:
                    del self._lines[kind]

    def firsts(self, count: int) -> Iterator[Dispatch]:
        """The first `count` of each kind."""
        return (self._fleet.dispatches[each] for line in self._lines.values() for _, each in line[:count])
