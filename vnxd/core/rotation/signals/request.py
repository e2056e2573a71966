"""A person's `vnxd rotate`."""

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    return (
        Need("forced", RotationCause.MANUAL, "a person asked for it") if terminal.rotation_requested else None
    )
