"""How long a session has been in use."""

from vnxd.core.model.fleet import Terminal
from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.notation import format_duration


def expires_at(state: State, terminal: Terminal) -> float | None:
    limit, session = state.policy.of(terminal.name).rotation.max_age_seconds, terminal.session
    return session.started_at + limit if limit and session and session.used else None


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    deadline = expires_at(state, terminal)
    if deadline is None or now < deadline or not terminal.session:
        return None
    return Need(
        "forced", "max_age", f"the session is {format_duration(now - terminal.session.started_at)} old"
    )
