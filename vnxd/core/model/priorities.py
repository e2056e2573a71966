"""The priority that each dispatch runs at: its own, or the highest of all that waits for it."""

import bisect

from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.values import Priority


def group_neighbour(fleet: Fleet, dispatch: Dispatch, step: int) -> list[str]:
    """List the member of its group that comes just before it (-1) or just after it (1), if there is one."""
    if not (group := fleet.group_of(dispatch)):
        return []
    at = bisect.bisect_left(group.members, dispatch.seq, key=lambda name: fleet.dispatches[name].seq) + step
    return group.members[at : at + 1] if at >= 0 else []


def awaited(fleet: Fleet, dispatch: Dispatch) -> list[str]:
    """List the unfinished dispatches that it directly waits for. A group's order counts as `after`."""
    after = [each.dispatch_id for each in dispatch.after if each.state == "open" and each.dispatch_id]
    return after + group_neighbour(fleet, dispatch, -1)


class Priorities:
    """Passes each dispatch's priority on to those that it waits for. An update visits only what changes."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._lent: dict[str, tuple[Priority, list[str]]] = {}
        """For each dispatch that waits, the priority that it passes on and to whom."""
        self._borrowed: dict[str, dict[Priority, int]] = {}

    def of(self, dispatch: Dispatch) -> Priority:
        borrowed = self._borrowed.get(dispatch.id)
        return min(dispatch.spec.priority, *borrowed) if borrowed else dispatch.spec.priority

    def refresh(self, dispatch_id: str) -> list[str]:
        """Take in a change of this dispatch. Return those whose priority that may have changed in turn."""
        dispatch = self._fleet.dispatches.get(dispatch_id)
        targets = awaited(self._fleet, dispatch) if dispatch else []
        loan = (self.of(dispatch), targets) if dispatch and targets else None
        earlier = self._lent.pop(dispatch_id, None)
        if loan:
            self._lent[dispatch_id] = loan
        return [] if loan == earlier else self._count(loan, 1) + self._count(earlier, -1)

    def _count(self, loan: tuple[Priority, list[str]] | None, change: int) -> list[str]:
        """Add or take back a loan, and return those for which it was the first or last of its priority."""
        if not loan:
            return []
        priority, targets = loan
        changed = []
        for target in targets:
            counts = self._borrowed.setdefault(target, {})
            before = counts.pop(priority, 0)
            if count := before + change:
                counts[priority] = count
            if not counts:
                del self._borrowed[target]
            if not (before and count):
                changed.append(target)
        return changed
