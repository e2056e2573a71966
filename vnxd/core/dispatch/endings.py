"""Ending a dispatch, or one attempt at it: completed, failed or cancelled."""

from itertools import islice
from statistics import fmean

from vnxd.core import children
from vnxd.core import receipts as r
from vnxd.core.decision import Decision, Metering
from vnxd.core.landing import repair_work
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.values import Lane, Reported
from vnxd.core.reasons import Cause, Reason
from vnxd.core.receipts.dispatches import passed_on_tree_alone
from vnxd.core.rotation.signals import context

_FULL_STEP_RECEIPTS = 50
"""Failing more dispatches than this at once would keep the daemon from its commands and agents."""
_NEXT_STEP_SECONDS = 0.001
_VERDICTS: dict[type[r.CheckRun], r.ReviewVerdict] = {r.CheckPassed: "approve", r.CheckFailed: "changes"}


class Ending(Metering):
    """The fields of a receipt that ends an attempt."""

    reported: Reported | None
    verified: bool | None
    score: float | None
    type: str | None
    lane: Lane | None
    duration_seconds: float | None
    rotate_at_tokens: int | None
    response_seconds: float | None
    failed_checks: tuple[str, ...]
    check_errors: tuple[str, ...]
    broken_rules: tuple[str, ...]
    changed_tests: tuple[r.ChangedTests, ...]
    verdict: r.ReviewVerdict | None
    branch: str | None
    base_commit: str | None
    commit: str | None
    diff: r.Diff | None
    kept: tuple[r.Kept, ...]
    value: float | None


def fields(decision: Decision, dispatch: Dispatch, said: r.DispatchChecking | None = None) -> Ending:
    """Build what an ending says of a dispatch. With `said`, that takes in its agent's word and its checks."""
    terminal, branch = decision.fleet.terminals.get(dispatch.terminal or ""), dispatch.branch
    started_at, committed = dispatch.attempt.started_at, branch if branch and not branch.terminal else None
    results = dispatch.checking.results if said and dispatch.checking else []
    own = [each for each in results if each.kind != "rule"]
    scores = [each.score for each in own if each.score is not None]
    failed = tuple(each.check for each in own if isinstance(each, r.CheckFailed))
    all_passed = bool(own) and all(isinstance(each, r.CheckPassed) for each in own)
    disputed = (each for each in results if isinstance(each, r.ProtectedTestsFailed))
    changed_tests = tuple(dict.fromkeys(change for each in disputed for change in each.changed_tests))
    return Ending(
        **decision.metered_dispatch(dispatch),
        reported=said.reported if said else None,
        verified=False if failed or changed_tests else all_passed or None,
        score=round(fmean(scores), 6) if scores else None,
        type=dispatch.spec.type,
        lane=dispatch.spec.lane if terminal else None,
        duration_seconds=None if started_at is None else round(decision.now.steady - started_at, 3),
        rotate_at_tokens=context.gauge(decision.state, terminal).rotate_at if terminal else None,
        response_seconds=said.response_seconds if said else None,
        failed_checks=failed,
        check_errors=tuple(each.check for each in results if isinstance(each, r.CheckError)),
        broken_rules=tuple(each.check for each in results if isinstance(each, r.GovernanceViolation)),
        changed_tests=changed_tests,
        verdict=next((_VERDICTS.get(type(each)) for each in reversed(own) if each.kind == "review"), None),
        branch=branch.name if branch else None,
        base_commit=branch.base_commit if branch else None,
        commit=committed.commit if committed else None,
        diff=committed.diff if committed else None,
        kept=committed.kept if committed else (),
        value=None,
    )


def end_as_said(decision: Decision, dispatch: Dispatch, said: r.DispatchChecking) -> None:
    """Complete or fail a dispatch by its agent's word and the results of its checks."""
    ending = fields(decision, dispatch, said) | {"session_id": said.session_id}
    if said.reported == "failed":
        fail(decision, dispatch, Reason(Cause.REPORTED_FAILED, said.detail or ""), ending)
    elif ending["failed_checks"]:
        detail = "; ".join(f"{each.check}: {each.detail}" for each in dispatch.failing)
        fail(decision, dispatch, Reason(Cause.CHECK_FAILED, detail), ending)
    elif dispatch.repair:
        _close_repair(decision, dispatch, ending, repair_work.doubt(dispatch), finished=True)
    else:
        unchecked = set(ending["check_errors"]) - set(decision.state.policy.rule_checks)
        cause, grown = Cause.CHECK_ERROR if unchecked else said.reason, said.context_growth_tokens
        cause = Cause.TESTS_CHANGED if ending["changed_tests"] else cause
        decision.record(
            r.DispatchCompleted(
                **ending, final=True, reason=cause, detail=said.detail, context_growth_tokens=grown
            )
        )


def complete(decision: Decision, dispatch: Dispatch, cause: Cause, detail: str) -> None:
    """Complete a dispatch for another cause than its agent's word."""
    decision.record(
        r.DispatchCompleted(**fields(decision, dispatch), final=True, reason=cause, detail=detail)
    )


def fail(decision: Decision, dispatch: Dispatch, why: Reason, ending: Ending | None = None) -> None:
    """Fail this attempt. That ends the dispatch, unless it has retries left."""
    if child := children.rules_for(dispatch):
        child.close(decision, dispatch, why)
        return
    final = dispatch.attempt.number >= (dispatch.spec.attempt or 1) + dispatch.spec.retries
    ending = ending or fields(decision, dispatch)
    if dispatch.repair:
        _close_repair(decision, dispatch, ending, why)
        return
    decision.record(r.DispatchFailed(**ending, final=final, reason=why.code, detail=why.detail or None))


def fail_dependents(decision: Decision) -> None:
    """Fail each dispatch that has a predecessor which will never complete. Many take several steps."""
    fleet = decision.fleet
    while fleet.doomed:
        if (room := _FULL_STEP_RECEIPTS - len(decision.receipts)) <= 0:
            decision.due_or_wake(decision.now.steady + _NEXT_STEP_SECONDS)
            return
        # They are taken together, because finding a dictionary's first key passes over all its removed ones.
        for name in list(islice(fleet.doomed, room)):
            _fail_dependent(decision, fleet.dispatches[name])


def _fail_dependent(decision: Decision, dispatch: Dispatch) -> None:
    cause = next(each for each in dispatch.after if each.will_never_complete)
    fate = "failed" if cause.state == "failed" else "was cancelled"
    decision.record(
        r.DispatchFailed(
            **fields(decision, dispatch),
            final=True,
            reason=Cause.DEPENDENCY_FAILED,
            detail=f"it is after {(cause.dispatch_id or '').partition('@')[0]}, which {fate}",
            predecessor_id=cause.dispatch_id,
        )
    )


def cancel(decision: Decision, dispatch: Dispatch, detail: str) -> None:
    """Cancel a dispatch. If it has an agent, that is ended first, and then its work is committed."""
    terminal = decision.fleet.terminals.get(dispatch.terminal or "")
    if not terminal or terminal.gone:
        record_cancellation(decision, dispatch)
    elif not terminal.ending_for(Cause.CANCELLED):
        decision.end_agent(terminal, Cause.CANCELLED, detail)


def record_cancellation(decision: Decision, dispatch: Dispatch) -> None:
    if child := children.rules_for(dispatch):
        child.close(decision, dispatch, Reason(Cause.CANCELLED, "it was cancelled"))
    elif dispatch.repair:
        _close_repair(
            decision, dispatch, fields(decision, dispatch), Reason(Cause.CANCELLED, "it was cancelled")
        )
    else:
        decision.record(r.DispatchCancelled(**fields(decision, dispatch), final=True))


def _close_repair(
    decision: Decision, dispatch: Dispatch, ending: Ending, why: Reason | None, *, finished: bool = False
) -> None:
    """End a repair. It neither completes nor fails, so nothing counts it as work or queues it for landing."""
    assert dispatch.repair
    results = dispatch.checking.results if dispatch.checking and not ending["kept"] else []
    decision.record(
        r.RepairClosed(
            **ending,
            landing_id=dispatch.repair.landing_id,
            reason=why.code if why else None,
            detail=why.detail or None if why else None,
            checks=repair_work.checks(decision.state, dispatch),
            passed=passed_on_tree_alone(results),
            proposed=finished and why is not None,
        )
    )
