"""The trial of rotation against the CLI's own compaction: which sessions are in which arm."""

import hashlib

from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Arm
from vnxd.core.reasons import RotationCause

ENDS_A_CONTROL = frozenset(
    {
        RotationCause.MANUAL,
        RotationCause.MAX_AGE,
        RotationCause.LOOP,
        RotationCause.QUOTA,
        RotationCause.GOVERNANCE,
        RotationCause.CONTEXT_FULL,
    }
)
"""The causes for which even a control session is rotated. Compaction is no answer to any of them."""


def draw(state: State, terminal: Terminal) -> Arm | None:
    """Draw the arm of the session that the terminal is about to launch, if it takes part.

    The draw comes before the launch because Codex and Gemini are told then when to compact.
    """
    policy, control_pct = state.policy_of(terminal), state.policy.control_pct
    if not control_pct or not policy.rotates or policy.is_personal or terminal.parent_id:
        return None
    digest = hashlib.sha256(f"{state.seed} {state.fleet.seq}".encode()).digest()
    return "control" if int.from_bytes(digest[:6]) / 2**48 < control_pct / 100 else "rotated"


def needs_launch(state: State, terminal: Terminal) -> bool:
    """Return whether its next session needs a process of its own, since an arm lasts as long as one."""
    return bool(terminal.arm or draw(state, terminal))
