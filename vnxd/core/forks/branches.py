"""A fork's branch on its terminal: kept working while it has budget, then stopped and scored."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.effects import Removed, RemoveWorkspace
from vnxd.core.forks import budget
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Checking, Dispatch, Purpose, Terminal
from vnxd.core.model.readings import Reading
from vnxd.core.model.state import State
from vnxd.core.model.values import Reason, Reported
from vnxd.core.terminal import accounting

GRACE_SECONDS = 120
"""Past a budget of time, for a tool that is running to finish."""


def turn_ended(
    decision: Decision, terminal: Terminal, branch: Dispatch, reading: Reading, word: Reported | None
) -> None:
    """Alone, a branch is scored after each turn. In a round the others would disturb the timing."""
    plan, fork = budget.fork_of(decision.state, branch)
    gives_up = word in ("blocked", "failed")
    if plan.unit == "tokens" and accounting.unmeasured(reading):
        detail = "its log gives no token figures, so its budget would never be spent"
        decision.record(r.DispatchHeld(**decision.metered(terminal), reason="unmeasured", detail=detail))
    elif not fork.current_round or gives_up or budget.spent(decision.state, branch, decision.now.steady):
        _stop(decision, terminal)
    elif terminal.process is Process.READY and not reading.over:
        decision.record(r.ForkResumed(**decision.about(terminal), fork_id=branch.fork_id or ""))


def _stop(decision: Decision, terminal: Terminal) -> None:
    decision.record(r.DispatchChecking(**decision.about(terminal), reported=None))


def keep_to_budget(decision: Decision, terminal: Terminal) -> None:
    state, branch = decision.state, decision.state.dispatch(terminal)
    if not (branch and terminal.parent_id and terminal.checked_out) or terminal.process is not Process.READY:
        return
    if branch.state is DispatchState.DELIVERING:
        if _scored_unprompted(decision, terminal, branch):
            _stop(decision, terminal)
    elif branch.state is not DispatchState.RUNNING or not state.reading(terminal) or terminal.block:
        return
    elif _overrun(decision, branch):  # Its work still counts, but its chat is lost.
        _stop(decision, terminal)
        detail = "it did not end its turn when its budget was spent"
        decision.record(r.TerminalEnding(**decision.about(terminal), reason="overrun", detail=detail))
    elif terminal.rotation and _between_turns(state, terminal):
        # A handover is asked for by denying a tool, which an agent that only talks would never meet.
        decision.record(
            r.DispatchSuspended(**decision.metered(terminal), reason=terminal.rotation.reason.code)
        )


def _scored_unprompted(decision: Decision, terminal: Terminal, branch: Dispatch) -> bool:
    """The starting point is, and so is a branch that comes back to a terminal with nothing left to spend."""
    state = decision.state
    if not budget.fork_of(state, branch)[1].baseline:
        return True
    comes_back = branch.started_at is not None and not state.live(terminal).delivering(terminal)
    return comes_back and budget.spent(state, branch, decision.now.steady)


def _overrun(decision: Decision, branch: Dispatch) -> bool:
    """Whether it goes on calling tools through the denials."""
    state, now = decision.state, decision.now.steady
    if budget.fork_of(state, branch)[0].unit == "tokens":
        return budget.spent(state, branch, now, requests=-1)
    deadline = round(now + budget.left(state, branch, now), 3)
    return decision.due_or_wake(deadline) and decision.overdue_or_wake(deadline, GRACE_SECONDS)


def _between_turns(state: State, terminal: Terminal) -> bool:
    """Whether it is to be told to go on, and none of that can have reached it."""
    prompt = terminal.prompt
    if not prompt or prompt.purpose is not Purpose.MORE or prompt.ref <= state.started_seq:
        return False
    return not state.live(terminal).delivering(terminal)


def score(decision: Decision, terminal: Terminal, branch: Dispatch, checking: Checking) -> None:
    """Once all its checks have run. Work that fails one, or breaks a rule, has no score."""
    plan, fork = budget.fork_of(decision.state, branch)
    faults = [
        f"{each.check}: {each.detail}"
        for each in checking.results
        if isinstance(each, r.CheckFailed | r.GovernanceViolation)
        or (each.check == plan.metric and each.value is None)
    ]
    values = {each.check: each.value for each in checking.results}
    value = None if faults else values.get(plan.metric)
    decision.record(
        (r.ForkScored if fork.baseline else r.ForkBaseline)(
            **decision.about(terminal),
            detail="; ".join(faults) or None,
            fork_id=branch.fork_id or "",
            commit=checking.commit or "",
            value=value,
            best=budget.better(plan, value, fork.best),
        )
    )


def give_back(decision: Decision, terminal: Terminal) -> None:
    """Its worktree goes, so that the next branch finds nothing of this one's, not even what git ignores."""
    vacated = terminal.process in (Process.STOPPED, Process.DOWN) and not (
        terminal.dispatch_id or terminal.checked_out
    )
    if not terminal.parent_id or not vacated:
        return
    if (result := decision.run_job(RemoveWorkspace(terminal.name, terminal.launch))) is not None:
        trouble = result.detail if isinstance(result, Reason) else None
        left = result if isinstance(result, Removed) else Removed()
        decision.record(
            r.WorkspaceRemoved(
                terminal=terminal.name,
                detail=trouble,
                rescued_branch=left.rescued_branch,
                set_aside=left.set_aside,
            )
        )
