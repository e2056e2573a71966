"""How long a session has been in use."""

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.notation import format_duration
from vnxd.core.reasons import RotationCause


def expires_at(state: State, terminal: Terminal) -> float | None:
    limit, session = state.policy_of(terminal).rotation.max_age_seconds, terminal.session
    return session.started_at + limit if limit and session and session.used else None


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    deadline = expires_at(state, terminal)
    if deadline is None or now < deadline or not terminal.session:
        return None
    return Need(
        "forced",
        RotationCause.MAX_AGE,
        f"the session is {format_duration(now - terminal.session.started_at)} old",
    )
