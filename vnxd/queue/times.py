"""The time in `not_before`, as people write it."""

import contextlib
import re
from datetime import datetime, time, timedelta

from vnxd.core import notation


def parse_time(text: str, now: datetime | None = None) -> str:
    """Return a moment in ISO form with its offset, so that it means the same later and on any host.

    Without a zone it is local time. A time of day is the next such, and a duration counts from `now`.
    """
    with contextlib.suppress(ValueError, OverflowError, OSError):
        moment = _moment(text.strip(), now or datetime.now())  # noqa: DTZ005 - local, over a change of offset
        if 1970 < moment.year < 9999:
            return (moment if moment.tzinfo else moment.astimezone()).isoformat()
    raise ValueError(f"{text[:60]!r} is not a time; write one like 22:00, 2030-01-31 22:00 or 2h")


def _moment(text: str, now: datetime) -> datetime:
    if re.match(r"\d{4}-\d\d-\d\d", text):
        return datetime.fromisoformat(re.sub(r"(?<! ) *+(?:UTC|Z)$", "Z", text.upper()))
    if re.fullmatch(r"\d\d?:\d\d(?::\d\d)?", text):
        today = datetime.combine(now.date(), time.fromisoformat(text if text[2] == ":" else f"0{text}"))
        return today if today >= now.replace(second=0, microsecond=0) else today + timedelta(days=1)
    if not text[-1:].isalpha():
        raise ValueError("a bare number could be seconds, a year or a time of day")
    return now.astimezone() + timedelta(seconds=notation.parse_duration(re.sub(r"^(?:\+|in )", "", text)))
