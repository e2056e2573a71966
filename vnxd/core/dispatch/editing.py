"""Changing a dispatch that has not started."""

from collections.abc import Iterable

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, subject
from vnxd.core.inputs import Edited
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.priorities import awaited


def edit(decision: Decision, change: Edited) -> str | None:
    """Record all of the change, or return why none of it can be made."""
    name = change.dispatch_id
    if not (dispatch := decision.fleet.dispatches.get(name)):
        return f"cannot edit {name}: no unfinished dispatch has that id; see `vnxd list`"
    after = _new_predecessors(dispatch, change)
    if why := _too_late(dispatch) or _cannot_wait_for(decision.fleet, dispatch, after):
        return f"cannot edit {name}: {why}"
    known = {spelling for each in dispatch.after for spelling in (each.name, _key(each))}
    if strangers := set(change.remove_after) - known:
        return f"cannot edit {name}: it is not after {min(strangers)}"
    spec, text = dispatch.spec, change.text
    text = text if text and text.sha256 != spec.body_sha256 else None
    receipt = r.DispatchEdited(
        **subject(dispatch),
        priority=None if change.priority == spec.priority else change.priority,
        predecessors=after,
        hold=None if change.hold == bool(dispatch.held) else change.hold,
        title=text.title if text else None,
        body_sha256=text.sha256 if text else None,
    )
    if text:
        decision.instructions[name] = text.instruction
    if receipt != r.DispatchEdited(**subject(dispatch)):
        decision.record(receipt)
    return None


def _too_late(dispatch: Dispatch) -> str | None:
    if dispatch.parent_id or dispatch.repair:
        return "it is vnxd's own work for another dispatch"
    if dispatch.spec.shared:
        return "it is shared; cancel it, and add it again"
    if dispatch.attempt.started or dispatch.state not in (DispatchState.QUEUED, DispatchState.HELD):
        return f"it has started; `vnxd tell {dispatch.id}` adds to its instruction"
    return None


def _key(predecessor: r.Predecessor) -> str:
    return predecessor.dispatch_id or predecessor.name


def _new_predecessors(dispatch: Dispatch, change: Edited) -> tuple[r.Predecessor, ...] | None:
    """Return all that it is to wait for, or None if that stays as it is."""
    present = {_key(each): each for each in dispatch.after}
    asked = (*(dispatch.after if change.after is None else change.after), *change.add_after)
    dropped = set(change.remove_after)
    wanted = {
        _key(each): present.get(_key(each), each) for each in asked if not dropped & {each.name, _key(each)}
    }
    return None if wanted.keys() == present.keys() else tuple(wanted.values())


def _cannot_wait_for(fleet: Fleet, dispatch: Dispatch, after: tuple[r.Predecessor, ...] | None) -> str | None:
    if after is None:
        return None
    if dispatch.branch:
        return "its branch is made already, from what it was after; add a new dispatch instead"
    for each in (each for each in after if each not in dispatch.after):
        if each.state == "unknown":
            return f"there is no dispatch {each.name} to wait for"
        if each.will_never_complete:
            return f"{_key(each)} is {each.state}, so it would fail at once; retry that first"
        if _leads_to(fleet, [_key(each)], dispatch.id):
            return f"it would wait for itself, by way of {_key(each)}"
    return None


def _leads_to(fleet: Fleet, starts: Iterable[str], goal: str) -> bool:
    pending, seen = list(starts), set()
    while pending:
        if (name := pending.pop()) == goal:
            return True
        if name not in seen and name in fleet.dispatches:
            seen.add(name)
            pending += awaited(fleet, fleet.dispatches[name])
    return False
