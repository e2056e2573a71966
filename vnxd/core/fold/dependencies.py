"""How receipts change what waits for what: `after` and groups."""

from typing import Any

from msgspec.structs import asdict, replace

from vnxd.core import receipts as r
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.fleet import Dispatch, Fleet, Group

IDLE_GROUPS = 200


def _awaited_key(predecessor: r.Predecessor) -> str:
    """Return its key in `fleet.awaited`. An unknown name gets a `?` before it, which no id begins with."""
    return predecessor.dispatch_id or f"?{predecessor.name}"


def enter(fleet: Fleet, dispatch: Dispatch) -> None:
    """Link a new dispatch to its predecessors, its group, and those that already wait for its name."""
    order = dispatch.spec
    for predecessor in dispatch.after:
        if predecessor.state in ("unknown", "open"):
            fleet.awaited.setdefault(_awaited_key(predecessor), []).append(dispatch.id)
    if any(predecessor.state in ("failed", "cancelled") for predecessor in dispatch.after):
        fleet.doomed.append(dispatch.id)
    for name in dict.fromkeys(filter(None, (dispatch.id, order.stem))):
        for dependent in _update_dependents(fleet, f"?{name}", state="open", dispatch_id=dispatch.id):
            fleet.awaited.setdefault(dispatch.id, []).append(dependent)
    if order.group:
        fleet.groups.setdefault(order.group, Group()).members.append(dispatch.id)


def forget(fleet: Fleet, dispatch: Dispatch) -> None:
    """Stop a dispatch from waiting for its predecessors."""
    if dispatch.id in fleet.doomed:
        fleet.doomed.remove(dispatch.id)
    for key in map(_awaited_key, dispatch.after):
        if dispatch.id in (waiting := fleet.awaited.get(key, [])):
            waiting.remove(dispatch.id)
            if not waiting:
                del fleet.awaited[key]


def report(fleet: Fleet, predecessor: r.Predecessor) -> None:
    """Pass news of a shared dispatch, whose name is its id, to those that wait for it."""
    name, facts = predecessor.name, asdict(predecessor)
    dependents = _update_dependents(fleet, f"?{name}", **facts) + _update_dependents(fleet, name, **facts)
    if predecessor.state == "open" and dependents:
        fleet.awaited[name] = dependents
    elif predecessor.state != "completed":
        fleet.doomed += [each for each in dependents if each not in fleet.doomed]


def leave(fleet: Fleet, dispatch: Dispatch, receipt: r.DispatchEnded) -> None:
    """Tell a finished dispatch's dependents and its group how it ended."""
    forget(fleet, dispatch)
    if dispatch.state is DispatchState.SUPERSEDED:
        return  # It goes on elsewhere, and its dependents wait for that.
    outcome: dict[str, Any] = {"state": dispatch.state.value, "summary": receipt.detail}
    outcome |= {"branch": receipt.branch, "commit": receipt.commit}
    dependents = _update_dependents(fleet, dispatch.id, **outcome)
    completed = dispatch.state is DispatchState.COMPLETED
    if not completed:
        fleet.doomed += [each for each in dependents if each not in fleet.doomed]
    name = dispatch.spec.group
    if name and (group := fleet.groups.pop(name, None)):
        group.members = [each for each in group.members if each != dispatch.id]
        if completed:
            group.last = r.Predecessor(name=dispatch.id, dispatch_id=dispatch.id, **outcome)
        fleet.groups[name] = group
        if not group.members and len(fleet.groups) > IDLE_GROUPS:
            for idle in [key for key, each in fleet.groups.items() if not each.members][:-IDLE_GROUPS]:
                del fleet.groups[idle]


def _update_dependents(fleet: Fleet, key: str, **changes: Any) -> list[str]:
    """Tell those that wait under this key what has become of it, and return their ids."""
    dependents = [each for each in dict.fromkeys(fleet.awaited.pop(key, ())) if each in fleet.dispatches]
    for dispatch in map(fleet.dispatches.__getitem__, dependents):
        dispatch.after = [
            replace(each, **changes) if _awaited_key(each) == key else each for each in dispatch.after
        ]
    return dependents
