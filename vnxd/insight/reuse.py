"""Finds the outputs that the agent never used again, going by the words that it wrote afterwards."""

import os
import re
from collections.abc import Iterator

from vnxd.insight.window import Entry

_ONLY_WORDS = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else 32 for byte in range(256)
)
_DISTINCTIVE = re.compile(rb"(?=.{4})(?:.*[\d_]|.+[A-Z])|.*[\x80-\xff].{5}")
"""Matches a name from code, a number, or a word in another script. One is enough to show a use."""
_PLAIN_WORDS = 3
_PLAIN_LETTERS = 5


def _words(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(_ONLY_WORDS).split()


def unused(entries: list[Entry], outputs: set[int], paths: dict[int, str]) -> Iterator[int]:
    """Yield those of `outputs` from which the agent took no new word, and whose file it left alone."""
    if not outputs:
        return
    ahead: set[bytes] = set()
    fresh: dict[int, set[bytes]] = {}
    last_named: dict[str, int] = {}
    names = {os.path.basename(paths[at]) for at in outputs if at in paths}
    for at, entry in enumerate(entries):
        if entry.by_agent and entry.text:
            if new := set(_words(entry.text)) - ahead:
                fresh[at] = new
                ahead |= new
            if names:
                last_named |= dict.fromkeys(
                    names.intersection(each.rstrip(".+-") for each in re.findall(r"[\w.+-]+", entry.text)), at
                )
    replies = _replies(entries)
    for at, entry in enumerate(entries):
        ahead.difference_update(fresh.pop(at, ()))
        if at not in outputs or at not in replies:
            continue
        if at in paths and last_named.get(os.path.basename(paths[at]), at) > at:
            continue
        words = _words(entry.answer or "")
        echoed = {word for word in _words(replies[at]) if _DISTINCTIVE.match(word)}
        if not (echoed and not echoed.isdisjoint(words)) and not _shows_use(ahead.intersection(words)):
            yield at


def _shows_use(words: set[bytes]) -> bool:
    return (
        any(map(_DISTINCTIVE.match, words))
        or sum(len(word) >= _PLAIN_LETTERS for word in words) >= _PLAIN_WORDS
    )


def _replies(entries: list[Entry]) -> dict[int, str]:
    """Map each call to what the agent said in its next response. One that it has not seen yet has none."""
    replies: dict[int, str] = {}
    measured = any(each.kind == "request" for each in entries)
    said, next_said, answered = "", None, False
    for at in reversed(range(len(entries))):
        entry = entries[at]
        if entry.kind == "tool" and next_said is not None:
            replies[at] = next_said
        if entry.kind in ("agent", "thought"):
            said = entry.text[:4000] + " " + said[:4000]
        answered |= entry.by_agent
        ends = entry.kind == "request" if measured else not at or entries[at - 1].place != entry.place
        if ends and answered:
            said, next_said, answered = "", said, False
    return replies
