"""How long a conversation has run, in turns and in bytes. Only nudge mode looks at this."""

from typing import NamedTuple

from vnxd.core.model.policy import NudgePolicy
from vnxd.core.model.readings import Reading
from vnxd.core.model.values import Tier
from vnxd.core.reasons import RotationCause


class Nudge(NamedTuple):
    tier: Tier
    cause: RotationCause
    detail: str


def nudge(policy: NudgePolicy, reading: Reading) -> Nudge | None:
    tiers: tuple[tuple[Tier, int, int], ...] = (
        ("strong", policy.strong_turns, policy.strong_bytes),
        ("gentle", policy.gentle_turns, policy.gentle_bytes),
    )
    for tier, turns, size in tiers:
        if reading.turns >= turns:
            return Nudge(tier, RotationCause.TURNS, f"the session has run for {reading.turns} turns")
        if reading.transcript_bytes >= size:
            return Nudge(
                tier,
                RotationCause.SIZE,
                f"the transcript has reached {reading.transcript_bytes // 1000:,} KB",
            )
    return None
