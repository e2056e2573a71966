"""When a usage limit ends, by the words of the CLI that met it. A time without a zone is local."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

_EPOCH = re.compile(r"limit reached\|(\d{10})\b", re.I)
_CLOCK = re.compile(
    r"(?:resets?|try again)(?: at)? "
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d{1,2})(?:st|nd|rd|th)?,?(?: \d{4},?| at)? )?"
    r"(?P<hour>\d{1,2})(?::(?P<minute>[0-5]\d))?\s?(?P<half>[ap]m)(?: \((?P<zone>[\w/+-]+)\))?",
    re.I,
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_LATE_RESET = timedelta(minutes=30)
"""A time that passed no longer ago than this is a late reset, and not tomorrow's."""


def reset_time(message: str, at_utc: float) -> float | None:
    """Read from a limit's message when it resets.

    `resets 3pm` is counted from when it was said, so reading it again never moves the deadline.
    """
    if epoch := _EPOCH.search(message):
        return float(epoch[1])
    clock = _CLOCK.search(message)
    if not clock:
        return None
    try:
        said = datetime.fromtimestamp(at_utc, ZoneInfo(clock["zone"]) if clock["zone"] else None)
        hour = int(clock["hour"]) % 12 + 12 * (clock["half"].lower() == "pm")
        reset = said.replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
        if clock["month"]:
            month = _MONTHS.index(clock["month"].lower()) + 1
            nearest_year = said.year + round((said.month - month) / 12)
            reset = reset.replace(year=nearest_year, month=month, day=int(clock["day"]))
        else:
            days = (reset + timedelta(days=offset) for offset in (-1, 0, 1))
            reset = next(each for each in days if each >= said - _LATE_RESET)
    except (KeyError, ValueError, OSError):
        return None
    return reset.timestamp()
