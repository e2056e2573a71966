"""What a failed turn means."""

import re

from vnxd.agents.transcripts.resets import reset_time
from vnxd.core.model.readings import Outcome, Turn

_TOO_LONG = re.compile(r"too long|context (?:limit|window)", re.I)


def failed_turn(error: str, message: str, at_utc: float, reported_reset_utc: float | None) -> Turn:
    if error in ("rate_limit", "billing_error"):
        return Turn(Outcome.USAGE_LIMIT, message, reported_reset_utc or reset_time(message, at_utc))
    if "auth" in error:
        return Turn(Outcome.LOGIN, message)
    return Turn(Outcome.CONTEXT_FULL if _TOO_LONG.search(message) else Outcome.API_ERROR, message)
