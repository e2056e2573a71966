"""A `vnxd rotate`."""

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    if not terminal.rotation_requested:
        return None
    return Need("forced", RotationCause.MANUAL, f"{terminal.rotation_requested_by or 'someone'} asked for it")
