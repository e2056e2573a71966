"""How long a conversation has run, in turns and in bytes. Only nudge mode looks at this."""

from vnxd.core.model.policy import NudgePolicy
from vnxd.core.model.readings import Reading
from vnxd.core.model.values import Reason, Tier


def tier(policy: NudgePolicy, reading: Reading) -> tuple[Tier, Reason] | None:
    tiers: tuple[tuple[Tier, int, int], ...] = (
        ("strong", policy.strong_turns, policy.strong_bytes),
        ("gentle", policy.gentle_turns, policy.gentle_bytes),
    )
    for name, turns, size in tiers:
        if reading.turns >= turns:
            return name, Reason("turns", f"the session has run for {reading.turns} turns")
        if reading.transcript_bytes >= size:
            return name, Reason("size", f"the transcript has reached {reading.transcript_bytes // 1000:,} KB")
    return None
