"""A repair as a dispatch: what it merges, which checks it must pass, and how it ends."""

from vnxd.core import receipts as r
from vnxd.core.effects import RepairNotice
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.policy import Policy
from vnxd.core.model.state import State
from vnxd.core.reasons import Cause, Reason


def sides(state: State, dispatch: Dispatch) -> tuple[r.Side, ...]:
    """Return the landed branch and the landing, if the dispatch is a repair."""
    if not (landing := state.fleet.merge_queue.mended_by(dispatch)) or not landing.repair:
        return ()
    ids = (landing.dispatch_id,) if landing.dispatch_id else ()
    return (
        r.Side(name=landing.repair.onto_branch, commit=landing.repair.onto),
        r.Side(name=landing.spec.branch, commit=landing.commit, dispatch_ids=ids),
    )


def notice(state: State, dispatch: Dispatch | None) -> RepairNotice | None:
    """Build what a repair's prompt says of its landing."""
    landing = state.fleet.merge_queue.mended_by(dispatch) if dispatch else None
    if not (dispatch and landing and landing.repair):
        return None
    commands = (
        state.policy.checks[name].command for name in commands_among(state.policy, checks(state, dispatch))
    )
    return RepairNotice(
        dispatch_id=landing.dispatch_id,
        base_branch=landing.base_branch,
        trouble=landing.repair.request.detail or "",
        earlier_failure=landing.repair.earlier_failure,
        commands=tuple(commands),
    )


def commands_among(policy: Policy, names: tuple[str, ...]) -> tuple[str, ...]:
    """Return, once each, the names of the quality and metric checks.

    Reviews are left out, as each judges one author's work.
    """
    known = (policy.checks[name] for name in dict.fromkeys(names) if name in policy.checks)
    return tuple(check.name for check in known if check.kind in ("quality", "metric"))


def checks(state: State, dispatch: Dispatch) -> tuple[str, ...]:
    """Return the dispatch's checks. A repair also has those of the landed work that it is merged with."""
    queue, merge = state.fleet.merge_queue, dispatch.branch.merge if dispatch.branch else None
    if not (landing := queue.mended_by(dispatch)) or not merge:
        return dispatch.spec.checks
    met = (
        each
        for each in queue.targets[landing.base_branch].recent
        if each.dispatch_id in merge.sides[0].dispatch_ids
    )
    return commands_among(
        state.policy, (*dispatch.spec.checks, *(name for each in met for name in each.checks))
    )


def doubt(dispatch: Dispatch) -> Reason | None:
    """Say why a repair that has failed no check may still land only on a person's word."""
    if not (checking := dispatch.checking):
        return None
    if isinstance(checking.merge, r.MergeRefused):
        return Reason(Cause.SIDE_DROPPED, checking.merge.detail or "")
    for result in checking.results:
        match result:
            case r.ProtectedTestsFailed():
                paths = ", ".join(each.path for each in result.changed_tests[:5])
                return Reason(Cause.TESTS_CHANGED, f"{result.check} passes only with its changes to {paths}")
            case r.CheckError():
                return Reason(Cause.CHECK_ERROR, f"{result.check} gave no verdict: {result.detail}")
            case r.GovernanceViolation():
                return Reason(Cause.UNVERIFIED, f"it broke the rule {result.check}")
    return None
