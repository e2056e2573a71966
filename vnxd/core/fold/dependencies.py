"""How receipts change what waits for what: `after` and groups."""

from typing import cast

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet, Group

IDLE_GROUPS = 200


def _key(predecessor: r.Predecessor) -> str:
    """Return its key in `Fleet.dependents`. No id begins with `?`, so no unknown name is taken for one."""
    return predecessor.dispatch_id or f"?{predecessor.name}"


def enter(fleet: Fleet, dispatch: Dispatch) -> None:
    """Link a new dispatch to its predecessors, to its group, and to those that already wait for its name."""
    spec = dispatch.spec
    link(fleet, dispatch)
    for name in dict.fromkeys(filter(None, (dispatch.id, spec.stem))):
        for dependent in _tell(
            fleet, f"?{name}", r.Predecessor(name=name, state="open", dispatch_id=dispatch.id)
        ):
            fleet.dependents.setdefault(dispatch.id, []).append(dependent)
    if spec.group:
        fleet.groups.setdefault(spec.group, Group()).members.append(dispatch.id)
        fleet.idle_groups.pop(spec.group, None)


def link(fleet: Fleet, dispatch: Dispatch) -> None:
    """Link a dispatch to its predecessors."""
    for predecessor in dispatch.after:
        if predecessor.state in ("unknown", "open"):
            fleet.dependents.setdefault(_key(predecessor), []).append(dispatch.id)
    if any(predecessor.will_never_complete for predecessor in dispatch.after):
        fleet.doomed[dispatch.id] = None


def forget(fleet: Fleet, dispatch: Dispatch) -> None:
    """Unlink a dispatch from its predecessors, as it waits for nothing any more."""
    fleet.doomed.pop(dispatch.id, None)
    for key in map(_key, dispatch.after):
        if dispatch.id in (waiting := fleet.dependents.get(key, [])):
            waiting.remove(dispatch.id)
            if not waiting:
                del fleet.dependents[key]


def report(fleet: Fleet, predecessor: r.Predecessor) -> None:
    """Pass on news of a shared dispatch, whose name is its id."""
    name = predecessor.name
    dependents = _tell(fleet, f"?{name}", predecessor) + _tell(fleet, name, predecessor)
    if predecessor.state == "open" and dependents:
        fleet.dependents[name] = dependents


def leave(fleet: Fleet, dispatch: Dispatch, state: DispatchState, receipt: r.DispatchEnded) -> None:
    """Pass a dispatch's ending on to its dependents and its group."""
    forget(fleet, dispatch)
    if state is DispatchState.SUPERSEDED:
        return  # It goes on elsewhere, and its dependents wait for that.
    ended = r.Predecessor(
        name=dispatch.id,
        dispatch_id=dispatch.id,
        state=cast(r.Outcome, state.value),
        summary=receipt.detail,
        branch=receipt.branch,
        commit=receipt.commit,
    )
    _tell(fleet, dispatch.id, ended)
    if state is DispatchState.COMPLETED and (group := fleet.group_of(dispatch)):
        group.last = ended
    leave_group(fleet, dispatch)


def leave_group(fleet: Fleet, dispatch: Dispatch) -> None:
    """Take a dispatch out of its group. Only the latest groups without members are remembered."""
    group = fleet.group_of(dispatch)
    if not (dispatch.spec.group and group and dispatch.id in group.members):
        return
    group.members.remove(dispatch.id)
    if not group.members:
        fleet.idle_groups[dispatch.spec.group] = None
    if len(fleet.idle_groups) > IDLE_GROUPS:
        oldest = next(iter(fleet.idle_groups))
        del fleet.idle_groups[oldest], fleet.groups[oldest]


def _tell(fleet: Fleet, key: str, news: r.Predecessor) -> list[str]:
    """Tell those that wait under this key what has become of it, and return their ids."""
    dependents = []
    for dispatch in filter(None, map(fleet.dispatches.get, dict.fromkeys(fleet.dependents.pop(key, ())))):
        dependents.append(dispatch.id)
        for at, each in enumerate(dispatch.after):
            if _key(each) == key:
                dispatch.after[at] = news if each.name == news.name else replace(news, name=each.name)
    if news.will_never_complete:
        fleet.doomed |= dict.fromkeys(dependents)
    return dependents
