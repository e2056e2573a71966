"""How receipts change the merge queue."""

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.fold.routing import by_receipt
from vnxd.core.lifecycle import LANDING, LandingState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.landing import Landing, MergeQueue, Move, Target, TreeVerdict, verdict_key
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Reason

RECENT_LANDINGS = 50
RECENT_VERDICTS = 1000
MOST_UNPUBLISHED = 1000


def check(fleet: Fleet, receipt: r.Receipt) -> None:
    if isinstance(receipt, r.LandingChange):
        landing = fleet.merge_queue.landings.get(receipt.landing_id)
        LANDING.check(landing.state if landing else LandingState.NONE, receipt)


@by_receipt
def apply(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    """Change the queue by one receipt. A dispatch that the receipt ends must still be in the fleet."""
    queue = fleet.merge_queue
    match receipt:
        case r.DispatchCompleted(lands=True) if dispatch:
            queue.due.append(_landing_of(fleet, dispatch, receipt))
        case r.DispatchRetried():
            queue.due = [each for each in queue.due if each.dispatch_id != receipt.dispatch_id]
            if landing := queue.landings.get(receipt.dispatch_id):
                _enter_state(fleet, landing, LandingState.NONE)
        case r.LandingChange():
            _apply_to_landing(fleet, receipt, at)
        case r.BranchChange():
            _apply_to_target(queue, _target(fleet, receipt.base_branch), receipt)


def _landing_of(fleet: Fleet, dispatch: Dispatch, ending: r.DispatchCompleted) -> r.LandingQueued:
    group, spec = fleet.group_of(dispatch), dispatch.spec
    before = (*([group.last] if group and group.last else []), *dispatch.after)
    carried = (
        r.Carried(each.dispatch_id.partition("@")[0], each.commit)
        for each in before
        if each.dispatch_id and each.commit and each.dispatch_id != dispatch.id
    )
    earlier = spec.carried if isinstance(spec, r.DispatchRetried) else ()
    return r.LandingQueued(
        dispatch_id=dispatch.id,
        attempt=ending.attempt,
        base_branch=(dispatch.branch and dispatch.branch.base_branch) or spec.base or "",
        title=spec.title,
        branch=ending.branch or "",
        commit=ending.commit or "",
        base_commit=ending.base_commit,
        priority=spec.priority,
        queued_seq=dispatch.seq,
        after=tuple(dict.fromkeys((*earlier, *carried))),
        checks=spec.checks,
        passed=ending.passed_on_tree(dispatch.checking.results if dispatch.checking else ()),
        doubt=ending.doubt,
    )


def _target(fleet: Fleet, base_branch: str) -> Target:
    """Return the base's target, and note that it has news."""
    target = fleet.merge_queue.targets.setdefault(base_branch, Target(base_branch=base_branch))
    target.seq = fleet.seq
    return target


def _apply_to_landing(fleet: Fleet, receipt: r.LandingChange, at: float) -> None:
    queue = fleet.merge_queue
    landing = queue.landings.get(receipt.landing_id)
    if isinstance(receipt, r.LandingQueued):
        if landing:
            _enter_state(fleet, landing, LandingState.NONE)
        queue.due = [each for each in queue.due if each.landing_id != receipt.landing_id]
        _target(fleet, receipt.base_branch).open += 1
        landing = queue.landings[receipt.landing_id] = Landing(
            spec=receipt,
            state=LandingState.NONE,
            seq=fleet.seq,
            since=at,
            commit=receipt.commit,
            checks=receipt.checks,
            passed=receipt.passed,
            words=landing.words if landing else (),
        )
    if not landing:
        return
    match receipt:
        case r.LandingRepairRequested():
            landing.repairs = receipt.repair
        case r.LandingRepaired():
            landing.commit, landing.passed = receipt.commit, receipt.passed
            landing.checks = tuple(dict.fromkeys((*landing.checks, *receipt.checks)))
        case r.LandingCompleted():
            target = _target(fleet, landing.base_branch)
            target.recent = [*target.recent, landing.spec][-RECENT_LANDINGS:]
    landing.seq, landing.since = fleet.seq, at
    landing.why = Reason(receipt.reason, receipt.detail or "") if receipt.reason else None
    _enter_state(fleet, landing, LANDING.after(landing.state, receipt))


def _enter_state(fleet: Fleet, landing: Landing, state: LandingState) -> None:
    target, landing.state = _target(fleet, landing.base_branch), state
    if state is LandingState.CHECKING and landing.id not in target.batch:
        target.batch.append(landing.id)
    elif state is not LandingState.CHECKING and landing.id in target.batch:
        target.batch.remove(landing.id)
    if state in (LandingState.NONE, LandingState.LANDED):
        del fleet.merge_queue.landings[landing.id]
        target.open -= 1


def _apply_to_target(queue: MergeQueue, target: Target, receipt: r.BranchChange) -> None:
    match receipt:
        case r.LandingChecked():
            verdict = _verdict(queue, receipt.tree, receipt.command_sha256)
            verdict.passed, verdict.last_failure = receipt.passed, None if receipt.passed else receipt
            verdict.failures += not receipt.passed
            if receipt.flaky:
                queue.flaky[receipt.check] = queue.flaky.get(receipt.check, 0) + 1
        case r.LandedBranchMoving():
            moved = (queue.landings[each] for each in receipt.landing_ids if each in queue.landings)
            target.move = Move(receipt=receipt, landings=[each.spec for each in moved])
            for command_sha256 in receipt.checks.values():
                _verdict(queue, receipt.tree, command_sha256).passed = True
        case r.LandedBranchMoved():
            _end_move(queue, target, receipt)
        case r.LandingPublished():
            target.publish_due, target.publish_failure = False, receipt if receipt.reason else None
            if not receipt.reason:
                target.unpublished = []
        case r.LandingStopped():
            target.stop = receipt
        case r.LandingResumed():
            target.stop = None
            if receipt.reason is Cause.TRIED_AGAIN:  # The cause may have lain outside the tree.
                target.publish_due |= target.publish_failure is not None
                queue.verdicts = {key: each for key, each in queue.verdicts.items() if each.passed}
            for landing in queue.landings.values():
                if landing.base_branch == target.base_branch and landing.state is LandingState.QUEUED:
                    landing.why = None


def _end_move(queue: MergeQueue, target: Target, receipt: r.LandedBranchMoved) -> None:
    move, target.move, target.tip = target.move, None, receipt.commit
    target.moved_by_hand = receipt.reason is not None
    if move and receipt.reason:  # Someone else got there first, so these have not landed after all.
        queue.due += [replace(each, reason=receipt.reason) for each in move.landings if each.dispatch_id]
    elif move:
        target.checks, target.publish_due = move.receipt.checks or target.checks, receipt.publishes
        landed = [each.dispatch_id for each in move.landings if each.dispatch_id]
        target.unpublished = [*target.unpublished, *landed][-MOST_UNPUBLISHED:] if receipt.publishes else []


def _verdict(queue: MergeQueue, tree: str, command_sha256: str) -> TreeVerdict:
    """Return the verdict, as the newest of those that are kept."""
    key = verdict_key(tree, command_sha256)
    verdict = queue.verdicts[key] = queue.verdicts.pop(key, TreeVerdict())
    if len(queue.verdicts) > RECENT_VERDICTS:
        del queue.verdicts[next(iter(queue.verdicts))]
    return verdict
