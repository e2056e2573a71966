"""A dispatch while its agent has it: its start, its timeout, and the loss of its session or process."""

from typing import assert_never

from vnxd.core import children
from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings, workspace
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.readings import Activity, Reading
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Purpose, Terminal
from vnxd.core.notation import format_duration
from vnxd.core.reasons import Cause, Fate, Reason, aftermath


def acknowledge(decision: Decision, terminal: Terminal) -> None:
    """Record that the agent has taken the dispatch's prompt."""
    state = decision.state
    dispatch, reading = state.dispatch(terminal), state.reading(terminal)
    if not (dispatch and reading and terminal.session and terminal.prompted(Purpose.DISPATCH)):
        return
    if dispatch.state is DispatchState.RUNNING or not state.acknowledged(terminal):
        return
    fields, provider, model = decision.about(terminal), terminal.provider, reading.model
    log = None if terminal.session.transcript_path else reading.transcript_path
    if dispatch.attempt.started:
        path = dispatch.attempt.handover_path
        decision.record(
            r.DispatchContinued(
                **fields, provider=provider, model=model, transcript_path=log, handover_path=path
            )
        )
    else:
        lane = dispatch.spec.lane
        decision.record(
            r.DispatchStarted(**fields, provider=provider, model=model, transcript_path=log, lane=lane)
        )


def require_fresh_session(decision: Decision, terminal: Terminal) -> None:
    """Replace a used session before a retry, or before a dispatch that asks for a fresh one."""
    dispatch, session = decision.state.dispatch(terminal), terminal.session
    if not dispatch or not session or not terminal.ready or dispatch.attempt.started:
        return
    if (dispatch.spec.fresh or dispatch.attempt.number > 1) and (session.used or session.handover_path):
        decision.end_agent(terminal, Cause.FRESH)


def leave_background_behind(decision: Decision, terminal: Terminal) -> None:
    """Replace a session whose earlier dispatch left commands running, before its worktree changes hands.

    What they wrote there would otherwise go onto the next dispatch's branch. A group shares its session.
    """
    state = decision.state
    reading, dispatch = state.reading(terminal), state.dispatch(terminal)
    if not (reading and reading.background and dispatch and terminal.ready):
        return
    group = state.fleet.group_of(dispatch)
    if workspace.unprepared(state, terminal) and not (group and group.last):
        decision.end_agent(
            terminal, Cause.FRESH, f"earlier work left this running: {', '.join(reading.background)}"
        )


def growth(dispatch: Dispatch, reading: Reading) -> int | None:
    """Return the context that this attempt has taken so far, over all its sessions."""
    attempt = dispatch.attempt
    start, now = attempt.start_context_tokens or reading.first_context_tokens, reading.context_tokens
    if attempt.growth_tokens is None or not start or not now or now < start:
        return None
    return attempt.growth_tokens + now - start


def time_out(decision: Decision, terminal: Terminal) -> None:
    """End the agent of a dispatch that has run past its timeout."""
    dispatch = decision.state.dispatch(terminal)
    if not dispatch or dispatch.state is not DispatchState.RUNNING or dispatch.attempt.started_at is None:
        return
    limit = dispatch.spec.timeout_seconds
    # Without a reading it may have finished in time while the daemon was away.
    if not limit or terminal.block or not terminal.ready or not decision.state.reading(terminal):
        return
    if decision.due_or_wake(dispatch.attempt.started_at + dispatch.attempt.blocked_seconds + limit):
        decision.end_agent(terminal, Cause.TIMEOUT, f"it ran past its timeout of {format_duration(limit)}")


def follow_clear(decision: Decision, terminal: Terminal) -> None:
    """Hold a dispatch whose session was cleared or switched, so that a person decides whether it goes on."""
    dispatch, reading = decision.state.dispatch(terminal), decision.state.reading(terminal)
    if not dispatch or terminal.rotation or not terminal.ready:
        return
    unwanted = dispatch.state is DispatchState.SUSPENDED and not terminal.prompted(Purpose.DISPATCH)
    cleared = reading is not None and reading.activity is Activity.CLEARED
    if unwanted or (dispatch.state is DispatchState.RUNNING and (cleared or not terminal.prompt)):
        detail = "its session was cleared, or another was resumed, before it was finished"
        decision.hold(terminal, Reason(Cause.SESSION_CLEARED, detail))


def lose_agent(decision: Decision, terminal: Terminal, dispatch: Dispatch, ending: Reason) -> None:
    """Take a dispatch off a terminal whose process is gone, as `reasons.AGENT_ENDS` says."""
    state, child, lost = decision.state, children.rules_for(dispatch), dispatch.attempt.interruptions + 1
    match fate := child.fate(state, dispatch, ending) if child else aftermath(ending).dispatch:
        case Fate.CANCELLED:
            endings.record_cancellation(decision, dispatch)
        case Fate.FAILED:
            endings.fail(decision, dispatch, ending)
        case _ if dispatch.unanswered:
            names = ", ".join(ask.id for ask in dispatch.unanswered)
            decision.hold(terminal, Reason(Cause.UNANSWERED, f"nobody answered {names} in time"))
        case Fate.HELD if terminal.parking_since and ending.code is Cause.UNANSWERED:
            decision.requeue(terminal, Reason(ending.code, "it got its answer while it was being parked"))
        case Fate.HELD:
            decision.hold(terminal, ending)
        case _ if _may_have_been_delivered(state, terminal, dispatch, ending):
            detail = f"nothing shows whether {terminal.name} received it"
            decision.hold(terminal, Reason(Cause.DELIVERY_UNKNOWN, detail))
        case Fate.INTERRUPTED if lost > state.policy.limits.interruptions:
            detail = f"it lost its agent {lost} times, last by {ending.code}"
            decision.hold(terminal, Reason(Cause.INTERRUPTED_TOO_OFTEN, detail))
        case Fate.INTERRUPTED | Fate.REQUEUED | Fate.STAYS:
            decision.requeue(terminal, ending, interrupted=fate is Fate.INTERRUPTED)
        case _:
            assert_never(fate)


def _may_have_been_delivered(state: State, terminal: Terminal, dispatch: Dispatch, ending: Reason) -> bool:
    """Return whether the agent may have run the dispatch without acknowledging it."""
    if dispatch.review:
        return False  # It does no harm to review twice.
    if dispatch.state is DispatchState.RUNNING or not terminal.prompted(Purpose.DISPATCH):
        return False
    if terminal.worktree and not (terminal.checked_out or (dispatch.branch and dispatch.branch.commit)):
        return False  # Nothing is pasted before the branch is checked out.
    reading = state.process_reading(terminal)
    return ending.code is Cause.DELIVERY_UNKNOWN or not reading or reading.blind
