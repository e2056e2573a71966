"""What a change request means for the dispatches that wait to build on the changed work."""

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, subject
from vnxd.core.lifecycle import DispatchState

_WAITING = (DispatchState.QUEUED, DispatchState.HELD)


def hold_back_dependents(decision: Decision, dispatch_id: str) -> None:
    """Have those that have not begun wait for it again, so that none starts from half-changed work."""
    again = r.Predecessor(name="", dispatch_id=dispatch_id, state="open")
    for each in [each for each in decision.fleet.dispatches.values() if each.after]:
        if any(it.dispatch_id == dispatch_id and it.state == "completed" for it in each.after):
            if each.state not in _WAITING or each.attempt.started or each.branch or each.parent_id:
                continue
            after = (
                replace(again, name=it.name) if it.dispatch_id == dispatch_id else it for it in each.after
            )
            detail = f"it waits for the change that was requested of {dispatch_id}"
            decision.record(r.DispatchEdited(**subject(each), predecessors=tuple(after), detail=detail))
