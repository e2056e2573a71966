"""The entries that are in a session's context, kept up to date from its events."""

import sys
from collections.abc import Container, Sequence
from typing import Literal

from msgspec import Struct

from vnxd.agents.transcripts import trace

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1500
_ENTRY_BYTES = 500
_VOCABULARY_FACTOR = 8
"""The memory that the agent's own text takes, per byte.

It is split into words when it is judged, and those take more room than the text.
"""
Kind = Literal["user", "agent", "thought", "summary", "harness", "reminder", "tool", "request"]


class Entry(Struct, gc=False):
    """A message, a reminder, or a call with its result. A `request` marks where usage was measured."""

    place: int
    kind: Kind
    text: str
    tokens: int
    """The estimated tokens of `text` or, for a request, its real size."""
    name: str = ""
    subject: str = ""
    todos: bool = False
    answer: str | None = None
    output_tokens: int = 0
    images: int = 0
    failed: bool = False
    effects: Sequence[trace.Effect] = ()

    @property
    def estimate(self) -> int:
        return 0 if self.kind == "request" else self.tokens + self.output_tokens + self.images * IMAGE_TOKENS

    @property
    def by_agent(self) -> bool:
        return self.kind in ("agent", "thought", "tool")


def estimate(text: str) -> int:
    return -(-len(text if text.isascii() else text.encode(errors="replace")) // BYTES_PER_TOKEN)


class Window:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.weight_bytes = 0
        """A rough upper bound on the memory that the entries take."""
        self._open: dict[str, Entry] = {}

    def take(self, event: trace.Event, place: int) -> None:
        match event:
            case trace.Said(role, text, images):
                self._add(Entry(place, role, text, estimate(text), images=images))
            case trace.Reminded(kind, text, todos):
                self._add(Entry(place, "reminder", "", estimate(text), kind, kind.partition("\n")[0], todos))
            case trace.Called(call_id, name, arguments, subject):
                self._open[call_id] = Entry(
                    place, "tool", arguments, estimate(name + arguments), name, subject
                )
                self._add(self._open[call_id])
            case trace.Returned():
                self._answer(event, place)
            case trace.Measured(tokens):
                if trace.plausible(tokens) is not None:
                    self._measure(event, place)
            case trace.Removed(places):
                self._remove(places)
            case trace.Compacted():
                kept = [each for each in self.entries if each.place in event.kept and each.kind != "request"]
                self.clear()
                self.entries = kept
                for each in event.carried:
                    self.take(each, place)
            case _:  # It was done outside any call, as by a command that was left running.
                self._add(Entry(place, "harness", "", 0, effects=[event]))

    def clear(self) -> None:
        self.entries, self.weight_bytes, self._open = [], 0, {}

    def _add(self, entry: Entry) -> None:
        self.entries.append(entry)
        size = sys.getsizeof(entry.text) * (_VOCABULARY_FACTOR if entry.by_agent else 1)
        self.weight_bytes += _ENTRY_BYTES + size + len(entry.name)

    def _answer(self, result: trace.Returned, place: int) -> None:
        if not (entry := self._open.pop(result.id, None)):
            self._add(entry := Entry(place, "tool", "", 0, subject="a result whose call is missing"))
        entry.answer, entry.output_tokens = result.answer, estimate(result.text)
        entry.images, entry.failed, entry.effects = result.images, result.failed, result.effects
        self.weight_bytes += sys.getsizeof(result.answer)

    def _measure(self, measured: trace.Measured, place: int) -> None:
        """Mark a request after the last entry that it held."""
        entries, at = self.entries, len(self.entries)
        if measured.response_place:
            while at and entries[at - 1].place >= measured.response_place:
                at -= 1
        elif measured.late:
            while at and entries[at - 1].by_agent and entries[at - 1].answer is None:
                at -= 1
        entries.insert(at, Entry(place, "request", "", measured.context_tokens))
        self.weight_bytes += _ENTRY_BYTES

    def _remove(self, places: Container[int]) -> None:
        """Remove entries, and forget the sizes of later requests, as those held what is now gone."""
        first = len(self.entries)
        if isinstance(places, range):  # It reaches to the present, so only the end need be searched.
            while first and self.entries[first - 1].place >= places.start:
                first -= 1
        else:
            first = next((at for at, each in enumerate(self.entries) if each.place in places), first)
        self.entries[first:] = [
            each for each in self.entries[first:] if each.place not in places and each.kind != "request"
        ]
