"""A reason to rotate a session, and how urgent it is."""

from msgspec import Struct

from vnxd.core.model.values import Urgency
from vnxd.core.reasons import RotationCause

RANK: dict[Urgency, int] = {"early": 0, "due": 1, "forced": 2, "hard": 3}


class Need(Struct, frozen=True):
    urgency: Urgency
    code: RotationCause
    detail: str

    @property
    def optional(self) -> bool:
        """Whether nothing is wrong with the session yet, so that it is no news if the rotation waits."""
        return self.code is RotationCause.IDLE

    @property
    def overrides_cooldown(self) -> bool:
        return RANK[self.urgency] >= RANK["forced"]
