"""A fork's branch on its terminal: kept working while it has budget, then stopped and scored.

This module is the `ChildRules` of a branch.
"""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.effects import ForkNotice
from vnxd.core.forks import budget
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Checking, Dispatch
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Purpose, Terminal
from vnxd.core.model.values import Reported
from vnxd.core.reasons import Cause, Fate, Reason, aftermath

GRACE_SECONDS = 120
"""Past a budget of time, for a tool that is running to finish."""
ROTATION_REQUESTS = 5
"""About what a rotation costs. A branch with less left is not worth one."""


def notice(state: State, child: Dispatch) -> ForkNotice:
    plan, fork = budget.fork_of(state, child)
    check, begun = state.policy.checks.get(plan.metric), child.attempt.started
    return ForkNotice(
        fork_id=child.parent_id or "",
        command=check.command if check else plan.metric,
        goal=plan.goal,
        best=fork.best,
        own=fork.scores.get(child.id) if begun else None,
        try_different=plan.try_different and bool(fork.round) and not begun,
    )


def out_of_budget(state: State, child: Dispatch, now: float) -> bool:
    return bool(child.checking) or (child.state is DispatchState.RUNNING and budget.spent(state, child, now))


def worth_rotating(state: State, child: Dispatch, now: float) -> bool:
    return not budget.spent(state, child, now, ROTATION_REQUESTS)


def take_turn(decision: Decision, terminal: Terminal, child: Dispatch, word: Reported | None) -> bool:
    """Stop a trunk to be scored after each turn. A racing branch goes on, as scoring disturbs the others."""
    state, reading = decision.state, decision.state.reading(terminal)
    plan, fork = budget.fork_of(state, child)
    if not reading or (word == "blocked" and not fork.current_round):
        return False
    if plan.unit == "tokens" and reading.unmeasured:
        detail = "its log gives no token figures, so its budget would never be spent"
        decision.hold(terminal, Reason(Cause.UNMEASURED, detail))
    elif (
        not fork.current_round
        or word in ("blocked", "failed")
        or budget.spent(state, child, decision.now.steady)
    ):
        _stop(decision, terminal)
    elif terminal.ready and not reading.over:
        decision.record(r.ForkResumed(**decision.about(terminal), fork_id=child.parent_id or ""))
    return True


def judge(decision: Decision, terminal: Terminal, child: Dispatch, checking: Checking) -> None:
    """Record the branch's score. Work has none unless every check and rule has passed."""
    plan, fork = budget.fork_of(decision.state, child)
    faults = [
        f"{each.check}: {each.detail}"
        for each in checking.results
        if isinstance(each, r.CheckFailed | r.CheckError | r.ProtectedTestsFailed | r.GovernanceViolation)
        or (each.check == plan.metric and each.value is None)
    ]
    value = None if faults else {each.check: each.value for each in checking.results}.get(plan.metric)
    decision.record(
        (r.ForkScored if fork.baseline else r.ForkBaseline)(
            **decision.about(terminal),
            detail="; ".join(faults) or None,
            fork_id=child.parent_id or "",
            commit=checking.commit or "",
            value=value,
            best=budget.better(plan, value, fork.best),
        )
    )


def fate(state: State, child: Dispatch, ending: Reason) -> Fate:
    if aftermath(ending).agent_at_fault and budget.fork_of(state, child)[1].current_round:
        return Fate.FAILED  # It drops out of the race.
    if ending.code is Cause.WORKSPACE_ERROR:
        return Fate.HELD  # A fork can always open another terminal, so no breaker would stop it.
    return aftermath(ending).dispatch


def close(decision: Decision, child: Dispatch, reason: Reason) -> None:
    if reason.code is Cause.CANCELLED:
        reason = dismissal(decision.state, child) or reason
    decision.record(
        r.ForkBranchClosed(
            **decision.metered_dispatch(child),
            fork_id=child.parent_id or "",
            reason=reason.code,
            detail=reason.detail or None,
            branch=child.branch.name if child.branch else None,
            used=round(budget.used(decision.state, child, decision.now.steady), 3),
        )
    )


def dismissal(state: State, branch: Dispatch) -> Reason | None:
    """Say why its fork has no more use for a branch, if it has none."""
    fork = budget.fork_of(state, branch)[1]
    if fork.ending:
        return fork.ending
    if fork.current_round and branch.id in fork.current_round.branches:
        return branch.held
    if fork.current_round:
        return Reason(Cause.FORKED, f"round {fork.round} goes on from its work")
    return None if branch.id == fork.trunk else Reason(Cause.LOST, f"it lost round {fork.round}")


def keep_to_budget(decision: Decision, terminal: Terminal) -> None:
    """Stop a branch that has nothing to spend, or that goes on although its budget is spent."""
    state, branch = decision.state, decision.state.dispatch(terminal)
    if not (
        branch and isinstance(branch.spec, r.ForkBranchOpened) and terminal.checked_out and terminal.ready
    ):
        return
    if branch.state is DispatchState.DELIVERING:
        if _scored_unprompted(decision, terminal, branch):
            _stop(decision, terminal)
    elif branch.state is not DispatchState.RUNNING or not state.reading(terminal) or terminal.block:
        return
    elif _overrun(decision, branch):  # Its work still counts, but its chat is lost.
        _stop(decision, terminal)
        decision.end_agent(terminal, Cause.OVERRUN, "it did not end its turn when its budget was spent")
    elif terminal.rotation and _between_turns(state, terminal):
        # A handover is asked for by denying a tool, which an agent that only talks would never meet.
        decision.record(r.DispatchSuspended(**decision.metered(terminal), reason=terminal.rotation.need.code))


def _stop(decision: Decision, terminal: Terminal) -> None:
    decision.record(r.DispatchChecking(**decision.about(terminal), reported=None))


def _scored_unprompted(decision: Decision, terminal: Terminal, branch: Dispatch) -> bool:
    """Return whether to score it with no prompt: as the starting point, or as it has nothing left."""
    state = decision.state
    if not budget.fork_of(state, branch)[1].baseline:
        return True
    comes_back = branch.attempt.started and not state.live(terminal).delivering(terminal)
    return comes_back and budget.spent(state, branch, decision.now.steady)


def _overrun(decision: Decision, branch: Dispatch) -> bool:
    """Return whether it goes on calling tools through the denials."""
    state, now = decision.state, decision.now.steady
    if budget.fork_of(state, branch)[0].unit == "tokens":
        return budget.spent(state, branch, now, requests=-1)
    deadline = round(now + budget.left(state, branch, now), 3)
    return decision.due_or_wake(deadline) and decision.overdue_or_wake(deadline, GRACE_SECONDS)


def _between_turns(state: State, terminal: Terminal) -> bool:
    """Return whether it is to be told to go on, and none of that can have reached it."""
    prompt = terminal.prompt
    if not prompt or prompt.purpose is not Purpose.MORE or prompt.ref <= state.started_seq:
        return False
    return not state.live(terminal).delivering(terminal)
