"""Saying how a dispatch's landing stands, for `vnxd show` and `vnxd wait`."""

from vnxd.core.lifecycle import LANDING, LandingState
from vnxd.core.model.landing import LANDED_PREFIX
from vnxd.host.text import one_line
from vnxd.ledger.reader import Row

_UNDER_WAY = {
    "queued": "It waits in the merge queue",
    "checking": "The merge queue is checking it",
    "repairing": "An agent is repairing its merge",
    "held": "Its landing is held",
}


def status(row: Row | None) -> Row:
    """Return what the last receipt of a landing says of it. With no receipt, every field is null."""
    row = row or {}
    state = LANDING.after_row(row) if row else None
    landed = state is LandingState.LANDED
    return {
        "landing": state.value if state and state is not LandingState.NONE else None,
        "landing_reason": row.get("reason"),
        "landing_detail": row.get("detail"),
        "landed_branch": LANDED_PREFIX + row["base_branch"] if landed else None,
        "landed_commit": row.get("commit") if landed else None,
    }


def sentences(name: str, facts: Row) -> list[str]:
    """Word a `status`, with what a person can do next. `merged` says whether the base has the work."""
    state, reason, detail = facts["landing"], facts.get("landing_reason"), facts.get("landing_detail")
    base = facts.get("base_branch")
    if state != LandingState.LANDED:
        said = _UNDER_WAY[state] + (f": {one_line(detail, 400)}" if detail else ".")
        if state != LandingState.HELD:
            return [said]
        purpose = "land it all the same" if reason == "unverified" else "try again"
        return [said, f"To {purpose}: vnxd land {name}"]
    if reason == "merged_by_hand":
        return [f"It was merged into {base} by hand." if facts.get("merged") else "It was merged by hand."]
    landed = f"It has landed on {facts['landed_branch']}"
    if facts.get("merged"):
        return [f"{landed}, and {base} has it."]
    return [f"{landed}.", *[f"To bring that into {base}: vnxd land --apply"] * (facts.get("merged") is False)]
