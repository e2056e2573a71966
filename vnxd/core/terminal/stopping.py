"""Ending the agents for `vnxd stop --terminals`, and first taking their handovers for `--drain`."""

from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState, Phase
from vnxd.core.model.need import Need
from vnxd.core.model.readings import Activity
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, RotationCause
from vnxd.core.rotation import handover

_NEED = Need("forced", RotationCause.DRAIN, "vnxd is being stopped")


def end_agent(decision: Decision, terminal: Terminal) -> None:
    stopping = decision.state.stopping
    if not (stopping and stopping.end_terminals and terminal.alive):
        return
    if not (stopping.drain and _awaits_handover(decision, terminal)):
        detail = f"{stopping.actor} ran `vnxd stop --{'drain' if stopping.drain else 'terminals'}`"
        decision.end_agent(terminal, Cause.STOPPED, detail, stopping.actor)


def _awaits_handover(decision: Decision, terminal: Terminal) -> bool:
    """Ask for a handover that is worth having, and return whether it may still come.

    A request in mid-turn reaches the model only with its next tool call. So the agent gets the handover's
    timeout twice: once to end the call that it is in, and once to write.
    """
    state, rotation = decision.state, terminal.rotation
    if terminal.block:
        return False
    if rotation and rotation.replacing:
        return not rotation.paused  # It has its own deadline, and to end it now would count as a failure.
    if not terminal.ready or not _has_something_to_hand_over(decision, terminal):
        return False
    if rotation:
        seconds = 2 * state.policy_of(terminal).handover_timeout_seconds
        return rotation.phase is Phase.ASKING and not decision.overdue_or_wake(rotation.requested_at, seconds)
    if reading := state.reading(terminal):
        if reading.over:
            return False
        mid_turn = bool(terminal.dispatch_id) or reading.activity is Activity.BUSY
        handover.ask(decision, terminal, _NEED, mid_turn=mid_turn)
    return True


def _has_something_to_hand_over(decision: Decision, terminal: Terminal) -> bool:
    """Return whether the session holds unfinished work, or a person's conversation."""
    session = terminal.session
    if dispatch := decision.state.dispatch(terminal):
        being_asked = dispatch.state is DispatchState.SUSPENDED and terminal.rotation is not None
        return not dispatch.review and (dispatch.state is DispatchState.RUNNING or being_asked)
    if not session or not decision.state.policy_of(terminal).is_personal:
        return False
    reading = decision.state.reading(terminal)
    at_work = reading is not None and reading.activity is Activity.BUSY
    return bool(session.used or session.handover_path or terminal.rotation or at_work)
