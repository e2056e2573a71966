"""Bringing values from outside within what a ledger line can hold."""

import math
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

MAX_LINE_BYTES = 2**19
MAX_DEPTH = 100
"""The deepest nesting that a line may have.

A parser's own limit depends on its caller's stack, so one read of a deep line says nothing of the next.
"""
MAX_NUMBER = 1e300


def may_be_too_deep(line: bytes) -> bool:
    return line.count(b"{") + line.count(b"[") > MAX_DEPTH


def fit(value: Any, characters: int = MAX_LINE_BYTES, nan: float | None = None, depth: int = 1) -> Any:
    """Copy a value with lone surrogates spelt out, numbers clamped, and long text and deep nesting cut."""

    def inner(each: Any) -> Any:
        return fit(each, characters, nan, depth + 1)

    match value:
        case str():
            text = value if len(value) <= characters else value[:characters] + "…"
            return text.encode(errors="backslashreplace").decode()
        case float() if math.isnan(value):
            return nan
        case int() | float() if abs(value) > MAX_NUMBER:
            return type(value)(MAX_NUMBER if value > 0 else -MAX_NUMBER)
        case dict() | list() | tuple() if depth > MAX_DEPTH:
            return "…"
        case dict():
            return {inner(key): inner(each) for key, each in value.items()}
        case list():
            return list(map(inner, value))
        case tuple():
            return tuple(map(inner, value))
        case Struct():
            return replace(value, **{name: inner(each) for name, each in asdict(value).items()})
    return value
