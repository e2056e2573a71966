"""What a signal returns."""

from msgspec import Struct

from vnxd.core.model.values import Urgency

RANK: dict[Urgency, int] = {"early": 0, "due": 1, "forced": 2, "hard": 3}


class Need(Struct, frozen=True):
    """A reason to rotate a session."""

    urgency: Urgency
    code: str
    detail: str

    @property
    def optional(self) -> bool:
        """Nothing is wrong with the session yet, so it is no news if this has to wait."""
        return self.code == "idle"

    @property
    def overrides_cooldown(self) -> bool:
        return RANK[self.urgency] >= RANK["forced"]
