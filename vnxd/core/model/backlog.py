"""An index of the dispatches that could run now, so that a long queue does not slow a step."""

import bisect
import heapq
import itertools
from collections import deque
from collections.abc import Iterable, Iterator

from vnxd.core import receipts as r
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.not_before import earliest_utc
from vnxd.core.model.priorities import Priorities, group_neighbour

Kind = tuple[object, ...]
AT_ONCE = 250
"""Indexing more dispatches than this in one go would keep the daemon from its commands and agents."""


def needs_only_a_terminal(dispatch: Dispatch) -> bool:
    """Return whether it is queued, with its handover made and its branch free."""
    checked_out = dispatch.branch and dispatch.branch.terminal
    return dispatch.state is DispatchState.QUEUED and not (
        dispatch.attempt.interrupted_session or checked_out
    )


def in_turn(fleet: Fleet, dispatch: Dispatch) -> bool:
    """Return whether its predecessors have completed, and it is first in its group."""
    group = fleet.group_of(dispatch)
    first = not group or group.members[0] == dispatch.id
    return first and all(each.state == "completed" for each in dispatch.after)


def _under_way(fleet: Fleet, dispatch: Dispatch) -> bool:
    """Return whether it is neither held nor queued behind another."""
    if dispatch.state is DispatchState.QUEUED:
        return in_turn(fleet, dispatch)
    return dispatch.state is not DispatchState.HELD


def _placeable(fleet: Fleet, dispatch: Dispatch) -> bool:
    """Return whether the scheduler may place it now. A parent places its own children."""
    ordinary = not (dispatch.is_parent or dispatch.parent_id)
    return ordinary and needs_only_a_terminal(dispatch) and in_turn(fleet, dispatch)


def _kind(fleet: Fleet, dispatch: Dispatch) -> Kind:
    """Return a key that is equal for dispatches that can go to the same terminals."""
    spec, group = dispatch.spec, fleet.group_of(dispatch)
    where = (spec.lane, spec.terminal, spec.pin, spec.provider, spec.model, spec.advisory)
    return (spec.stakes, dispatch.attempt.provider, group and group.terminal, *where)


class Backlog:
    """The placeable dispatches in one line for each kind, of which only the first few need be looked at."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._lines: dict[Kind, list[tuple[int, str]]] = {}
        self._listed: dict[str, tuple[Kind, tuple[int, str]]] = {}
        self._now_utc = 0.0
        self._early: list[tuple[float, str]] = []
        """A heap of the dispatches whose `not_before` was still to come when they were last looked at."""
        self.held: set[str] = set()
        self._under_way: set[str] = set()
        self.priorities = Priorities(fleet)
        self._stale = deque(fleet.dispatches)
        """Those that have yet to be indexed anew. Each errs only in its priority, or by not being listed."""
        while self._stale:
            self._work_off(self._stale)

    @property
    def is_behind(self) -> bool:
        """Whether it takes more calls of `advance` to know what comes first."""
        return bool(self._stale) or self._is_one_due()

    def __len__(self) -> int:
        return len(self._listed)

    def __contains__(self, dispatch_id: str) -> bool:
        return dispatch_id in self._listed

    def stands_still(self) -> bool:
        """Return whether every open dispatch is held, has a held trunk, or is queued behind another."""
        fleet = self._fleet
        unsure = filter(None, map(fleet.dispatches.get, itertools.chain(self._under_way, self._stale)))
        return not fleet.doomed and all(fleet.held_child(it) for it in unsure if _under_way(fleet, it))

    def affected_by(self, receipt: r.Receipt) -> list[str]:
        """List the dispatches whose readiness this receipt may change. Call it before that is applied."""
        fleet = self._fleet
        if isinstance(receipt, r.LedgerDamageAccepted):
            return list(fleet.dispatches)
        if isinstance(receipt, r.PredecessorReported):
            name = receipt.predecessor.name
            return [*fleet.dependents.get(name, ()), *fleet.dependents.get(f"?{name}", ())]
        ids = [receipt.dispatch_id] if receipt.dispatch_id else []
        if isinstance(receipt, r.DispatchEnded) and (dispatch := fleet.dispatches.get(ids[0])):
            ids += [*fleet.dependents.get(dispatch.id, ()), *group_neighbour(fleet, dispatch, 1)]
        elif isinstance(receipt, r.DispatchSpec):
            for awaited_name in (receipt.dispatch_id, receipt.stem):
                ids += fleet.dependents.get(f"?{awaited_name}", ())
        return ids

    def refresh(self, ids: Iterable[str]) -> None:
        """Index these dispatches anew, and all that inherit their priority. Of very many, only the first."""
        pending = deque(ids)
        self._work_off(pending)
        self._stale += pending

    def _work_off(self, pending: deque[str]) -> None:
        for _ in range(AT_ONCE):
            if not pending:
                return
            pending += self.priorities.refresh(dispatch_id := pending.popleft())
            self._index(dispatch_id)

    def _index(self, dispatch_id: str) -> None:
        dispatch, place = self._fleet.dispatches.get(dispatch_id), None
        self._note_progress(dispatch_id, dispatch)
        if dispatch and (due := earliest_utc(dispatch.spec.not_before)) > self._now_utc:
            heapq.heappush(self._early, (due, dispatch_id))
        elif dispatch and _placeable(self._fleet, dispatch):
            kind = (self.priorities.of(dispatch), *_kind(self._fleet, dispatch))
            place = kind, (dispatch.seq, dispatch_id)
        if place != self._listed.get(dispatch_id):
            self._remove(dispatch_id)
            if place:
                kind, entry = self._listed[dispatch_id] = place
                bisect.insort(self._lines.setdefault(kind, []), entry)

    def _note_progress(self, dispatch_id: str, dispatch: Dispatch | None) -> None:
        self.held.discard(dispatch_id)
        self._under_way.discard(dispatch_id)
        if dispatch and dispatch.state is DispatchState.HELD:
            self.held.add(dispatch_id)
        elif dispatch and _under_way(self._fleet, dispatch):
            self._under_way.add(dispatch_id)

    def advance(self, now_utc: float) -> float | None:
        """Index some that are stale or have come due. Return the seconds until the next `not_before`."""
        self._now_utc = now_utc
        while self._is_one_due() and len(self._stale) < AT_ONCE:
            self._stale.append(heapq.heappop(self._early)[1])
        self._work_off(self._stale)
        return self._early[0][0] - now_utc if self._early else None

    def _is_one_due(self) -> bool:
        return bool(self._early) and self._early[0][0] <= self._now_utc

    def _remove(self, dispatch_id: str) -> None:
        if dispatch_id in self._listed:
            kind, entry = self._listed.pop(dispatch_id)
            del self._lines[kind][bisect.bisect_left(self._lines[kind], entry)]
            if not self._lines[kind]:
                del self._lines[kind]

    def firsts(self, count: int) -> Iterator[Dispatch]:
        """Yield the first `count` dispatches of each kind."""
        return (self._fleet.dispatches[each] for line in self._lines.values() for _, each in line[:count])
