"""What follows when this host's claim on a shared dispatch is confirmed or lost. Either may be said again."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, subject
from vnxd.core.dispatch import endings, fencing
from vnxd.core.inputs import ClaimChecked


def follow(decision: Decision, claim: ClaimChecked) -> None:
    dispatch, lost = decision.fleet.dispatches.get(claim.dispatch_id), claim.lost
    if not dispatch or not dispatch.spec.shared:
        return
    if dispatch.report:
        decision.record(fencing.ending(dispatch.report, lost))
    elif lost:
        if not dispatch.claim_lost:
            decision.record(
                r.ClaimLost(
                    **subject(dispatch), terminal=dispatch.terminal, reason=lost.code, detail=lost.detail
                )
            )
        endings.cancel(decision, dispatch, lost.detail)
