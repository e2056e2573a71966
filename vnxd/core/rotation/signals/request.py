"""A person's `vnxd rotate`."""

from vnxd.core.model.fleet import Terminal
from vnxd.core.model.need import Need
from vnxd.core.model.state import State


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    return Need("forced", "manual", "a person asked for it") if terminal.rotation_requested else None
