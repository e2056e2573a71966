"""What a person typed in their session, which goes from each handover to the next word for word."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import msgspec

from vnxd.agents.transcripts.recollection import TYPED_MARK, Recollection
from vnxd.host import files
from vnxd.prompts.library import Library

PASTED_CHARACTERS = 40_000
_SHORT_CHARACTERS = 4000
_FRAME_CHARACTERS = 40


def hand_over(handover: Path, found: Recollection, library: Library, *, confined: bool) -> str:
    """Store all that was typed beside a handover, and return the part of the handover that gives it."""
    if not (said := gather(found, handover.parent)):
        return ""
    store, whole = handover.with_suffix(".typed.json"), handover.with_suffix(".typed.md")
    files.write(store, msgspec.json.encode(said))
    messages = [(number, number, each) for number, each in enumerate(said, 1)]
    files.write(whole, library.render("typed_messages.md", messages=messages) + "\n")
    return f"{TYPED_MARK}: {store.name} -->\n{render(said, str(whole), library, confined=confined)}"


def handover_of(store: Path) -> Path:
    return store.with_suffix("").with_suffix(".md")


def gather(found: Recollection, handovers: Path) -> list[str]:
    """List what was typed in a session, after what its own handover brought from the sessions before it."""
    stored = files.read_text(handovers / found.inherited_store) if found.inherited_store else ""
    try:
        inherited = msgspec.json.decode(stored, type=list[str])
    except msgspec.DecodeError:  # The store was removed or damaged, which must not stop a rotation.
        inherited = []
    return [*inherited, *found.earlier_requests, *found.requests]


def render(said: list[str], path: str, library: Library, *, confined: bool) -> str:
    """Give the messages that fit, each whole, and say that the others are in `path`."""
    messages = list(_messages(said))
    cut = any(words is None for _, _, words in messages)
    return library.render("typed.md", messages=messages, cut=cut, path=path, confined=confined)


def _messages(said: list[str]) -> Iterator[tuple[int, int, str | None]]:
    """Yield `(number, number, text)` for each message that fits, and `(first, last, None)` for each gap.

    The latest is chosen first, then the short ones, so that a pasted log pushes out no instruction.
    """
    room, chosen, latest = PASTED_CHARACTERS, set(), len(said) - 1
    for at in sorted(
        range(len(said)), key=lambda at: (at < latest and len(said[at]) > _SHORT_CHARACTERS, -at)
    ):
        if len(said[at]) <= room:
            room -= len(said[at]) + _FRAME_CHARACTERS
            chosen.add(at)
    for fits, run in groupby(range(len(said)), chosen.__contains__):
        places = list(run)
        if fits:
            yield from ((at + 1, at + 1, said[at]) for at in places)
        else:
            yield places[0] + 1, places[-1] + 1, None
