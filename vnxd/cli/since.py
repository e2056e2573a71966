"""The `--since` option."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import click

from vnxd.cli.options import F, Parsed
from vnxd.core.notation import parse_duration


def since_option(description: str) -> Callable[[F], F]:
    return click.option("--since", type=Parsed("when", moment), help=description)


def moment(text: str) -> datetime:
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
