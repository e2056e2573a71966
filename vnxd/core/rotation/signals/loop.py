"""A session that goes on repeating itself after it was told."""

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    dispatch, session = state.dispatch(terminal), terminal.session
    loop = dispatch.attempt.loop if dispatch and state.policy.loop_repeats else None
    if loop and loop.step == "rotate" and session and session.id == loop.session_id:
        return Need("hard", RotationCause.LOOP, loop.detail)
    return None
