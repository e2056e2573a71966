"""A dispatch on its terminal, from the agent's acknowledgement to the end."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings, workspace
from vnxd.core.forks import budget
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Dispatch, Purpose, Terminal
from vnxd.core.model.readings import Activity, Reading
from vnxd.core.model.state import State
from vnxd.core.model.values import Reason
from vnxd.core.notation import format_duration
from vnxd.core.terminal.spending import DAILY, PER_DISPATCH

_CRASHES = ("agent_exited", "stalled", "unresponsive", "start_timeout", "launch_failed")
_NOT_ITS_FAULT = ("stopped", "restart", "retired", "workspace_error", "usage_limit", "failover", DAILY)


def acknowledge(decision: Decision, terminal: Terminal) -> None:
    state = decision.state
    dispatch, reading = state.dispatch(terminal), state.reading(terminal)
    if not (dispatch and reading and terminal.prompted(Purpose.DISPATCH)):
        return
    if dispatch.state is DispatchState.RUNNING or not state.acknowledged(terminal):
        return
    fields = decision.about(terminal, provider=terminal.provider, model=reading.model)
    if terminal.session and not terminal.session.transcript_path:
        fields["transcript_path"] = reading.transcript_path
    if dispatch.started_at is None:
        decision.record(r.DispatchStarted(**fields, lane=dispatch.spec.lane))
    else:
        decision.record(r.DispatchContinued(**fields, handover_path=dispatch.handover_path))


def freshen(decision: Decision, terminal: Terminal) -> None:
    """A dispatch that asks for it, and every retry, starts in a session that has seen nothing else."""
    dispatch, session = decision.state.dispatch(terminal), terminal.session
    if (
        not dispatch
        or not session
        or terminal.process is not Process.READY
        or dispatch.started_at is not None
    ):
        return
    if (dispatch.spec.fresh or dispatch.attempt > 1) and (session.used or session.handover_path):
        decision.record(r.TerminalEnding(**decision.about(terminal), reason="fresh"))


def leave_background_behind(decision: Decision, terminal: Terminal) -> None:
    """Replace a session whose earlier dispatch left commands running, before its worktree changes hands.

    What they wrote there would otherwise go onto the next dispatch's branch. A group shares its session.
    """
    state = decision.state
    reading, dispatch = state.reading(terminal), state.dispatch(terminal)
    if not (reading and reading.background and dispatch) or terminal.process is not Process.READY:
        return
    group = state.fleet.groups.get(dispatch.spec.group or "")
    if workspace.unprepared(state, terminal) and not (group and group.last):
        detail = f"earlier work left this running: {', '.join(reading.background)}"
        decision.record(r.TerminalEnding(**decision.about(terminal), reason="fresh", detail=detail))


def growth(dispatch: Dispatch, reading: Reading) -> int | None:
    """The context that this attempt has taken so far, over all its sessions."""
    start, now = dispatch.start_context_tokens or reading.first_context_tokens, reading.context_tokens
    if dispatch.growth_tokens is None or not start or not now or now < start:
        return None
    return dispatch.growth_tokens + now - start


def pass_on_failures(decision: Decision) -> None:
    """A dispatch whose predecessor will never complete fails with it."""
    fleet = decision.fleet
    while fleet.doomed:
        dispatch = fleet.dispatches[fleet.doomed[0]]
        cause = next(each for each in dispatch.after if each.state in ("failed", "cancelled"))
        fate = "failed" if cause.state == "failed" else "was cancelled"
        fields = decision.ending(dispatch, predecessor_id=cause.dispatch_id)
        detail = f"it is after {(cause.dispatch_id or '').partition('@')[0]}, which {fate}"
        decision.record(r.DispatchFailed(**fields, reason="dependency_failed", detail=detail))


def time_out(decision: Decision, terminal: Terminal) -> None:
    dispatch = decision.state.dispatch(terminal)
    if not dispatch or dispatch.state is not DispatchState.RUNNING or dispatch.started_at is None:
        return
    limit = dispatch.spec.timeout_seconds
    if not limit or terminal.block or terminal.process is not Process.READY:
        return
    # Without a reading it may have finished in time while the daemon was away.
    if decision.state.reading(terminal) and decision.due_or_wake(
        dispatch.started_at + dispatch.blocked_seconds + limit
    ):
        detail = f"it ran past its timeout of {format_duration(limit)}"
        decision.record(r.TerminalEnding(**decision.about(terminal), reason="timeout", detail=detail))


def follow_clear(decision: Decision, terminal: Terminal) -> None:
    """A person cleared the session under a dispatch, so a person decides whether it goes on."""
    dispatch, reading = decision.state.dispatch(terminal), decision.state.reading(terminal)
    if not dispatch or terminal.rotation or terminal.process is not Process.READY:
        return
    stranded = dispatch.state is DispatchState.SUSPENDED and not terminal.prompted(Purpose.DISPATCH)
    cleared = reading is not None and reading.activity is Activity.CLEARED
    if stranded or (dispatch.state is DispatchState.RUNNING and (cleared or not terminal.prompt)):
        detail = "a person cleared the session before it was finished"
        decision.record(r.DispatchHeld(**decision.metered(terminal), reason="session_cleared", detail=detail))


def in_round(state: State, dispatch: Dispatch) -> bool:
    return bool(dispatch.fork_id and budget.fork_of(state, dispatch)[1].current_round)


def release(decision: Decision, terminal: Terminal, dispatch: Dispatch, ending: Reason) -> None:
    """Decide the fate of a dispatch whose agent process is gone."""
    reading = decision.state.process_reading(terminal)
    in_delivery = dispatch.state is not DispatchState.RUNNING and terminal.prompted(Purpose.DISPATCH)
    if terminal.worktree and not (terminal.checked_out or (dispatch.branch and dispatch.branch.commit)):
        in_delivery = False  # Nothing is pasted before the branch is checked out.
    unknown = in_delivery and (ending.code == "delivery_unknown" or not reading or reading.blind)
    interrupted = ending.code not in _NOT_ITS_FAULT
    fields = decision.metered(terminal)
    if ending.code == "cancelled":
        endings.cancelled(decision, dispatch)
    elif ending.code == "timeout" or (ending.code in _CRASHES and in_round(decision.state, dispatch)):
        endings.fail(decision, dispatch, ending)
    elif ending.code == PER_DISPATCH or (dispatch.fork_id and ending.code == "workspace_error"):
        # A fork has no end of terminals, so their breakers would not stop a branch from trying again.
        decision.record(r.DispatchHeld(**fields, reason=ending.code, detail=ending.detail))
    elif unknown:
        detail = f"nothing shows whether {terminal.name} received it"
        decision.record(r.DispatchHeld(**fields, reason="delivery_unknown", detail=detail))
    elif interrupted and dispatch.interruptions >= decision.state.policy.limits.interruptions:
        detail = f"it lost its agent {dispatch.interruptions + 1} times, last by {ending.code}"
        decision.record(r.DispatchHeld(**fields, reason="interrupted_too_often", detail=detail))
    else:
        decision.record(
            r.DispatchRequeued(
                **fields, reason=ending.code, detail=ending.detail or None, interrupted=interrupted
            )
        )
