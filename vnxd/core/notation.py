"""Priorities, terminals, names, durations and token counts, as people write them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Every command imports this module, and few need msgspec.
    from vnxd.core.model.values import Lane, Priority


_PRIORITIES: dict[str, Priority] = {
    **dict.fromkeys(("p0", "0", "critical", "urgent", "high"), "P0"),
    **dict.fromkeys(("p1", "1", "normal", "medium"), "P1"),
    **dict.fromkeys(("p2", "2", "low"), "P2"),
    **dict.fromkeys(("p3", "3", "lowest"), "P3"),
}


def parse_priority(text: str) -> Priority:
    if priority := _PRIORITIES.get(text.strip().lower()):
        return priority
    raise ValueError(f"{text!r} is not a priority; use P0 (first) to P3, or high, normal or low")


def parse_terminal(text: str) -> str:
    if match := re.fullmatch(r"[Tt]?([0-9]{1,3})", text.strip()):
        return f"T{int(match[1])}"
    raise ValueError(f"{text!r} is not a terminal; write one like T2")


LANE_LETTERS: dict[Lane, str] = {"session": "T", "spawn": "S", "headless": "H"}
"""A terminal's name is its lane's letter and a number."""


def parse_any_terminal(text: str) -> str:
    """Parse a terminal's name, also S1 or H1, which exist only while they have a dispatch."""
    return text.upper() if re.fullmatch(r"[SsHh][1-9][0-9]{0,2}", text) else parse_terminal(text)


def terminal_order(name: str) -> tuple[int, int]:
    return list(LANE_LETTERS.values()).index(name[0]), int(name[1:])


def parse_name(text: str) -> str:
    """Parse a role or a type. A role may be typed as a command, so it is held to one plain word."""
    name = text.strip().removeprefix("/")
    if re.fullmatch(r"\w[\w.:-]{0,79}", name):
        return name
    raise ValueError(f"{text!r} is not a name; use one word of letters, digits, `-`, `_`, `.` or `:`")


def parse_branch(text: str) -> str:
    """Parse the name of a git branch. It becomes an argument of git, so it cannot look like a flag."""
    name = text.strip().removeprefix("refs/heads/")
    if not 0 < len(name) <= 250 or re.search(r"^[-./]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|[./]$", name):
        raise ValueError(f"{text[:60]!r} is not the name of a git branch")
    return name


_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*(ms|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"


def parse_duration(text: str) -> float:
    """Return the seconds in `90`, `90s`, `1h30m` or `2 hours`."""
    text = text.strip().lower()
    if re.fullmatch(r"\d{1,9}(\.\d+)?", text):
        return float(text)
    if len(text) > 60 or not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{text!r} is not a duration; write one like 90s, 10m or 1h30m")
    parts = re.findall(_PART, text)
    return sum(float(count) * _UNIT_SECONDS[unit if unit == "ms" else unit[0]] for count, unit in parts)


def parse_tokens(text: str) -> int:
    """Parse a count such as `2M`, `500k tokens` or `1,500,000`."""
    match = re.fullmatch(
        r"(\d{1,3}(?:[,_]\d{3}){1,4}|\d{1,15}(?:\.\d+)?) ?([kmb]?)(?: ?tokens)?", text.strip().lower()
    )
    if not match:
        raise ValueError(f"{text!r} is not a number of tokens; write one like 500k or 2M")
    return round(float(re.sub("[,_]", "", match[1])) * {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}[match[2]])


def format_duration(seconds: float) -> str:
    """Write a duration in its two largest units: `45s`, `9m 30s`, `2h 5m`."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes}m" if minutes else f"{hours}h"
    if minutes:
        return f"{minutes}m {rest}s" if rest else f"{minutes}m"
    return f"{rest}s"
