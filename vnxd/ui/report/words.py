"""Figures as the report writes them. Times are in the local zone."""

from datetime import datetime

from vnxd.core.notation import format_duration
from vnxd.insight.report.spend import Amount
from vnxd.ui import figures


def number(value: float) -> str:
    return f"{value:,.0f}"


def count(value: int, one: str, many: str = "") -> str:
    return f"{value:,} {one if value == 1 else many or one + 's'}"


def score(value: float) -> str:
    return f"{value:.2f}"


def signed(value: float) -> str:
    """Format a number with its sign.

    It has three places where two would round to nothing, so that an interval shows which side of zero it
    ends.
    """
    return f"{value:+.{2 if abs(value) >= 0.005 else 3}f}".replace("-", "−") if abs(value) > 1e-9 else "0.00"


def pct(value: float) -> str:
    return f"{value:.0f}%"


def share(value: float) -> str:
    """Format a share, never rounded to all or none."""
    if 0 < value < 0.01:
        return "<1%"
    return ">99%" if 0.99 < value < 1 - 1e-9 else pct(100 * value)


def duration(seconds: float) -> str:
    if seconds >= 2 * 86400:
        return f"{seconds / 86400:,.1f} days"
    return f"{seconds:.1f}s" if seconds < 10 else format_duration(seconds)


def tokens(value: float) -> str:
    return f"{value / 1e9:,.1f}B" if value >= 1e9 else figures.tokens(round(value))


def dollars(value: float) -> str:
    return figures.dollars(value) if value else "$0.00"


def cost(amount: Amount) -> str:
    if amount.cost_usd is None:
        return "unknown" if amount.n else "no data"
    places = 2 if amount.cost_usd < 1000 else 0
    return ("≥\xa0" if amount.unpriced_tokens else "") + f"${amount.cost_usd:,.{places}f}"


def moment(when: datetime) -> str:
    return f"{when.astimezone():%-d %b %H:%M}"


def period(start: datetime, end: datetime) -> str:
    start, end = start.astimezone(), end.astimezone()
    if f"{start:%F %R}" == f"{end:%F %R}":
        return f"{end:%-d %b %Y, %H:%M %Z}"
    day = "" if start.date() == end.date() else f"{end:%-d %b %Y}, "
    return f"{start:%-d %b %Y, %H:%M} to {day}{end:%H:%M %Z}"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))
