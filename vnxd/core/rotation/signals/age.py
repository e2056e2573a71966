"""How long a session has been in use."""

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.notation import format_duration
from vnxd.core.reasons import RotationCause

QUIET_SECONDS = 600
"""A fleet that has had no work and made no model request for this long is left alone."""


def expires_at(state: State, terminal: Terminal) -> float | None:
    limit, session = state.policy_of(terminal).rotation.max_age_seconds, terminal.session
    return session.started_at + limit if limit and session and session.used else None


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    deadline = expires_at(state, terminal)
    if deadline is None or now < deadline or not terminal.session:
        return None
    # A session without token figures may be in use without anything showing it.
    if terminal.session.usage.total and _fleet_is_idle(state, deadline):
        return None
    return Need(
        "forced",
        RotationCause.MAX_AGE,
        f"the session is {format_duration(now - terminal.session.started_at)} old",
    )


def _fleet_is_idle(state: State, deadline: float) -> bool:
    """Return whether the fleet was idle at the deadline, and has had no work since."""
    fleet = state.fleet
    if deadline < fleet.spent_at + QUIET_SECONDS or (state.may_start_work and len(state.backlog)):
        return False
    return not any(each.dispatch_id for each in fleet.terminals.values())
