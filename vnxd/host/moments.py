"""Reading a moment in the past as people write it."""

from datetime import UTC, datetime, timedelta

from vnxd.core.notation import parse_duration


def parse_moment(text: str) -> datetime:
    """Parse a date, or a duration before now.

    A date is tried first, since 20261224 is also a number of seconds.
    """
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        pass
    try:
        return (datetime.now(UTC) - timedelta(seconds=parse_duration(text))).astimezone()
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is neither a duration nor a date; write one like 12h, 2026-12-24 or 2026-12-24T18:00"
        ) from None
