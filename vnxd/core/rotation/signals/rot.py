"""How much of a session's conversation is dead weight. It counts only if `signals.rot_pct` is set."""

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause
from vnxd.core.rotation.signals import context


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    limit = state.policy.signals.rot_pct
    reading = state.reading(terminal) if limit else None
    if not limit or not reading or reading.rot_pct is None or reading.rot_pct < limit:
        return None
    if not (terminal.session and terminal.session.used and context.gauge(state, terminal).above_floor):
        return None
    return Need(
        "early",
        RotationCause.ROT,
        f"{reading.rot_pct:g}% of its conversation is dead weight; the limit is {limit:g}%",
    )
