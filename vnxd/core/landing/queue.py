"""The merge queue's rule: queue finished work, watch the branches, begin batches, and make their moves."""

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.effects import CheckOutcome
from vnxd.core.landing import batches, jobs, records, selection
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.landing import Landing, Target
from vnxd.core.model.state import Watch
from vnxd.core.reasons import Cause, Reason

WATCH_SECONDS = (3.0, 60.0)
"""How often git is asked what the user has done, while that matters: soon after news, and at rest."""


def advance(decision: Decision) -> None:
    """Take each base's landed branch one step further."""
    if decision.state.stopping:
        return
    recorded = len(decision.receipts)
    _queue_due(decision)
    if len(decision.receipts) > recorded:
        return
    for target in decision.fleet.merge_queue.targets.values():
        if target.move:
            _move(decision, target)
        elif target.publish_due and (command := decision.state.policy.land.publish):
            _publish(decision, target, command)
        elif target.batch:
            batches.advance(decision, target)
        elif target.open or target.stop or (target.tip and decision.state.policy.land.auto):
            _begin_batch(decision, target)


def _queue_due(decision: Decision) -> None:
    queue = decision.fleet.merge_queue
    while queue.due:
        spec = queue.due[0]
        if not (base_branch := spec.base_branch or decision.run_job(jobs.FindBase(spec.landing_id))):
            return
        decision.record(replace(spec, base_branch=base_branch))


def _watch(decision: Decision, target: Target) -> Watch | None:
    """Return the target's watch if it is time to ask git again: after any news, and else now and then."""
    watch = decision.state.watches.setdefault(target.base_branch, Watch())
    return watch if watch.seq != target.seq or decision.due_or_wake(watch.next_at) else None


def _rest(decision: Decision, target: Target, watch: Watch) -> None:
    least, most = WATCH_SECONDS
    watch.seconds = least if watch.seq != target.seq else min(most, watch.seconds * 1.05)
    watch.seq, watch.looks, watch.next_at = target.seq, watch.looks + 1, decision.now.steady + watch.seconds
    decision.due_or_wake(watch.next_at)


def _move(decision: Decision, target: Target) -> None:
    """Make the move that the ledger has. After a kill, that is what puts the branch right."""
    assert target.move
    move = target.move.receipt
    if any(name in target.batch for name in move.landing_ids):
        batches.complete_moved(decision, target)
        return
    if not (watch := _watch(decision, target)):
        return
    tips = decision.run_job(
        jobs.MoveBranch(
            base_branch=target.base_branch,
            previous=move.previous,
            commit=move.commit,
            ref=(target.seq, watch.looks),
        )
    )
    if not tips:
        return
    if move.commit in tips.merged:
        publishes = bool(decision.state.policy.land.publish)
        decision.record(
            r.LandedBranchMoved(base_branch=target.base_branch, commit=move.commit, publishes=publishes)
        )
    elif tips.landed != move.previous:
        _record_move_by_hand(decision, target, tips)
    else:
        _stop_at_obstacle(decision, target, tips)
        _rest(decision, target, watch)


def _record_move_by_hand(decision: Decision, target: Target, tips: jobs.Tips) -> None:
    what = f"moved to {tips.landed[:10]}" if tips.landed else "deleted"
    was = f"; it was at {target.tip[:10]}" if target.tip else ""
    decision.record(
        r.LandedBranchMoved(
            base_branch=target.base_branch,
            commit=tips.landed,
            reason=Cause.MOVED_BY_HAND,
            detail=f"{target.branch} was {what}, and not by vnxd{was}",
        )
    )


def _stop_at_obstacle(decision: Decision, target: Target, tips: jobs.Tips) -> None:
    if tips.obstacle and not (target.stop and target.stop.reason is Cause.BRANCH_IN_USE):
        decision.record(
            r.LandingStopped(base_branch=target.base_branch, reason=Cause.BRANCH_IN_USE, detail=tips.obstacle)
        )


def _publish(decision: Decision, target: Target, command: str) -> None:
    commit, ids = target.tip or "", tuple(target.unpublished)
    job = jobs.Publish(command=command, base_branch=target.base_branch, commit=commit, dispatch_ids=ids)
    if outcome := decision.run_job(job):
        why = _publish_failure(outcome)
        decision.record(
            r.LandingPublished(
                base_branch=target.base_branch,
                commit=commit,
                dispatch_ids=ids,
                reason=why.code if why else None,
                detail=why.detail if why else None,
                output_path=outcome.output_path,
            )
        )


def _publish_failure(outcome: CheckOutcome) -> Reason | None:
    if outcome.timed_out:
        return Reason(Cause.TIMEOUT, "it ran out of time")
    if outcome.exit_status is None:
        return Reason(Cause.CANNOT_RUN, f"it could not run: {outcome.last_line}")
    said = f": {outcome.last_line}" if outcome.last_line else ""
    return (
        Reason(Cause.EXIT_STATUS, f"it exited with {outcome.exit_status}{said}")
        if outcome.exit_status
        else None
    )


def _begin_batch(decision: Decision, target: Target) -> None:
    """Take note of what the user has done in git, and then begin a batch if there is work for one."""
    if not (watch := _watch(decision, target)):
        return
    fleet, policy = decision.fleet, decision.state.policy
    work = [each for each in selection.of_target(fleet, target) if each.dispatch_id]
    commits = tuple(each.spec.commit for each in work)
    if not (tips := decision.run_job(jobs.ReadTips(target.base_branch, (target.seq, watch.looks), commits))):
        return
    if tips.landed != target.tip:
        _record_move_by_hand(decision, target, tips)
    for landing in work:
        _settle(decision, landing, tips)
    _follow_own_commits(decision, target, tips)
    _resume_if_mended(decision, target, tips)
    if batch := selection.next_batch(fleet, target, policy.land.batch):
        _stop_at_obstacle(decision, target, tips)
        for landing in () if tips.obstacle else batch:
            decision.record(r.LandingChecking(**records.subject(landing)))
    _rest(decision, target, watch)


def _settle(decision: Decision, landing: Landing, tips: jobs.Tips) -> None:
    """Complete a landing that is merged already, and hold one that needs a person's word.

    One that was held for a predecessor waits for it again, once that is back in the queue or at work.
    """
    spec = landing.spec
    if spec.commit in tips.merged:
        reason = Cause.NO_CHANGES if spec.commit == spec.base_commit else Cause.MERGED_BY_HAND
        commit = tips.landed or tips.base or spec.commit
        decision.record(r.LandingCompleted(**records.subject(landing), commit=commit, reason=reason))
    elif landing.state is LandingState.QUEUED and (doubt := selection.doubt(decision.state.policy, landing)):
        records.hold(decision, landing, Reason(Cause.UNVERIFIED, doubt))
    elif _is_held_for_predecessor(landing) and selection.unlanded_predecessors(decision.fleet, landing):
        decision.record(replace(spec, actor=None))


def _is_held_for_predecessor(landing: Landing) -> bool:
    why = landing.why if landing.state is LandingState.HELD and not landing.repairs else None
    return why is not None and why.code is Cause.PREDECESSOR_NOT_LANDED


def _follow_own_commits(decision: Decision, target: Target, tips: jobs.Tips) -> None:
    """Keep one landing in the queue for the commits that the base has and the landed branch lacks."""
    own = decision.fleet.merge_queue.landings.get(target.own_commits_id)
    if own and not tips.base_is_ahead:
        detail = f"{target.branch} lacks no commit of {target.base_branch}"
        decision.record(r.LandingWithdrawn(**records.subject(own), detail=detail))
    wanted = tips.base_is_ahead and (target.open or decision.state.policy.land.auto)
    is_new = not own or (
        own.spec.commit != tips.base and not (own.repair and selection.is_on_its_way(decision.fleet, own))
    )
    if tips.base and wanted and is_new:
        decision.record(records.own_commits(target.base_branch, tips.base))


def _resume_if_mended(decision: Decision, target: Target, tips: jobs.Tips) -> None:
    if not (stop := target.stop):
        return
    if stop.reason is Cause.BRANCH_IN_USE:
        lasts = bool(tips.obstacle and target.open)
    else:
        queued = (
            each for each in selection.of_target(decision.fleet, target) if each.state is LandingState.QUEUED
        )
        waiting = any(
            selection.waits_for_green_base(each) or selection.may_mend(target, each) for each in queued
        )
        lasts = waiting and (stop.base_commit, stop.tip) == (tips.base, tips.landed)
    if not lasts:
        decision.record(r.LandingResumed(base_branch=target.base_branch))
