"""The rule checks that a session has failed."""

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    violated = terminal.session.forcing_violation if terminal.session else None
    return Need("forced", RotationCause.GOVERNANCE, violated) if violated else None
