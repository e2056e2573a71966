"""The rule checks that a session has failed."""

from vnxd.core.model.fleet import Terminal
from vnxd.core.model.need import Need
from vnxd.core.model.state import State


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    violated = terminal.session.violated if terminal.session else None
    return Need("forced", "governance", violated.detail) if violated else None
