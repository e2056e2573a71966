"""What follows from the word on a claim. Either word may come any number of times."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, Fields
from vnxd.core.dispatch import endings, fencing
from vnxd.core.inputs import ClaimChecked


def hear(decision: Decision, claim: ClaimChecked) -> None:
    dispatch, lost = decision.fleet.dispatches.get(claim.dispatch_id), claim.lost
    if not dispatch or not dispatch.spec.shared:
        return
    if dispatch.report:
        decision.record(fencing.ending(dispatch.report, lost))
    elif lost:
        if not dispatch.lost:
            own: Fields = {
                "terminal": dispatch.terminal,
                "dispatch_id": dispatch.id,
                "attempt": dispatch.attempt,
            }
            decision.record(r.ClaimLost(**own, reason=lost.code, detail=lost.detail))
        endings.cancel(decision, dispatch, lost.detail)
