"""What a person's commands do to the merge queue."""

from collections.abc import Iterable

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.landing import records
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.landing import Landing
from vnxd.core.reasons import Cause


def land(decision: Decision, wanted: Iterable[r.LandingQueued]) -> None:
    """Queue these landings. One that is in the queue already is queued anew only on a person's word."""
    queue = decision.fleet.merge_queue
    retried = set()
    for spec in wanted:
        landing = queue.landings.get(spec.landing_id)
        waits = landing and landing.state in (LandingState.QUEUED, LandingState.HELD)
        if landing and not (spec.approved and waits):
            continue
        if landing and landing.state is LandingState.HELD:
            retried.add(spec.base_branch)
        decision.record(spec)
    if decision.actor:
        try_again(decision, retried)
    for watch in decision.state.watches.values():
        watch.next_at = 0.0


def try_again(decision: Decision, also: Iterable[str] = ()) -> None:
    """Forget what was red or failed to publish, as the cause may have lain outside the repository."""
    for name, target in decision.fleet.merge_queue.targets.items():
        if name in also or target.publish_failure or (target.stop and target.stop.reason is Cause.RED_BASE):
            decision.record(r.LandingResumed(base_branch=name, reason=Cause.TRIED_AGAIN))
        elif target.stop:
            decision.record(r.LandingResumed(base_branch=name))


def withdraw(decision: Decision, landing: Landing) -> str | None:
    """Take a landing out of the queue, or say why not."""
    if not landing.dispatch_id:
        return f"cannot cancel {landing.id}: these are your own commits on {landing.base_branch}"
    decision.record(r.LandingWithdrawn(**records.subject(landing), reason=Cause.CANCELLED))
    return None
