"""Parsing TOML that people write, in time and memory that grow no faster than the text."""

import re
import tomllib
from typing import Any

MAX_KEY_PARTS = 32
"""The parser keeps every beginning of a dotted key, so one of 40 KB would take gigabytes."""

_STRING_OR_COMMENT = re.compile(
    r'''"""(?>(?:[^"\\]++|\\.|"(?!""))*)"{0,5}|"(?>(?:[^"\\\n]++|\\.)*)"?'''
    r"""|'''(?>(?:[^']++|'(?!''))*)'{0,5}|'[^'\n]*+'?|#[^\n]*""",
    re.S,
)
_KEY_OR_VALUE = re.compile(r"[^=,\[\]{}\n]+")


def loads(source: str) -> dict[str, Any]:
    """Parse a document, or raise ValueError."""
    bare = _STRING_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), source)
    for word in _KEY_OR_VALUE.finditer(bare):
        if word[0].count(".") >= MAX_KEY_PARTS:
            line = bare.count("\n", 0, word.start()) + 1
            raise ValueError(f"a key has more than {MAX_KEY_PARTS} dotted parts (at line {line})")
    try:
        return tomllib.loads(source)
    except RecursionError:
        raise ValueError("it is nested too deep") from None
