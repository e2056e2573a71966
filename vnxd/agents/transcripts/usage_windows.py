"""Reading a subscription's usage windows from what each CLI reports. A malformed one is left out."""

from collections.abc import Iterator
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from vnxd.core.model.readings import UsageWindow

T = TypeVar("T")
Windows = dict[str, UsageWindow]
_Figure = Annotated[float, Meta(ge=0, lt=1e11)]
_SECONDS = {"five_hour": 5 * 3600.0, "seven_day": 7 * 86400.0}


class _InStatusLine(Struct):
    used_percentage: _Figure
    resets_at: _Figure


class _InPrintMode(Struct, rename="camel"):
    utilization: _Figure
    resets_at: _Figure


class _InRefusal(Struct, rename="camel"):
    rate_limit_type: str
    resets_at: _Figure


class _InRollout(Struct):
    used_percent: _Figure
    resets_at: _Figure
    window_minutes: _Figure = 0


def _entries(table: object, shape: type[T]) -> Iterator[tuple[str, T]]:
    for name, entry in table.items() if isinstance(table, dict) else ():
        try:
            yield name, msgspec.convert(entry, shape)
        except msgspec.ValidationError:
            continue


def _claude(name: str, used_pct: float, resets_at: float) -> UsageWindow:
    return UsageWindow(name, used_pct, resets_at, _SECONDS.get(name))


def from_status_line(limits: object) -> Windows:
    entries = _entries(limits, _InStatusLine)
    return {name: _claude(name, each.used_percentage, each.resets_at) for name, each in entries}


def as_in_status_line(unified_windows: object) -> dict[str, dict[str, float]]:
    """Put the windows that Claude Code's print mode reports into the form of its status line."""
    return {
        name: {"used_percentage": round(each.utilization * 100, 4), "resets_at": each.resets_at}
        for name, each in _entries(unified_windows, _InPrintMode)
    }


def from_refusal(quota_limits: object) -> Windows:
    """Read the window that Claude Code's transcript names beside a refused request."""
    found = (each for _, each in _entries({"": quota_limits}, _InRefusal))
    return {each.rate_limit_type: _claude(each.rate_limit_type, 100, each.resets_at) for each in found}


def from_rollout(limits: object) -> Windows:
    """Read Codex's `primary` and `secondary`. One as long as a window of Claude Code's gets that name."""
    names, windows = {seconds: name for name, seconds in _SECONDS.items()}, {}
    for rank, each in _entries(limits, _InRollout):
        name = names.get(seconds := each.window_minutes * 60, rank)
        windows[name] = UsageWindow(name, each.used_percent, each.resets_at, seconds or None)
    return windows
