"""A session's log as events that are the same for every CLI: what entered the context, and what was done."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

KILLED = (-1, 129, 130, 137, 143)
"""As it dies, a CLI may report such an exit status for the command that was running."""
_REMEMBERED = 50_000
_MOST_TOKENS = 10**9


class Said(Struct, gc=False):
    role: Literal["user", "agent", "thought", "summary", "harness"]
    text: str
    images: int = 0


class Reminded(Struct, gc=False):
    """The CLI put words into the context, which a later reminder of the same kind outdates."""

    kind: str
    text: str
    todos: bool = False


class Called(Struct, gc=False):
    id: str
    name: str
    arguments: str
    subject: str


class Read(Struct, gc=False):
    path: str
    first_line: int | None
    """None if the lines that were shown cannot be placed."""
    numbered: bool = False
    whole: bool = False
    """All of the file was asked for, though the CLI may have cut it."""

    @property
    def start(self) -> int:
        """The number of its first line. A tool may take 0 for the first."""
        return max(1, self.first_line or 1)


class Edit(NamedTuple):
    old: str
    new: str


class Wrote(Struct, gc=False):
    tool: str
    path: str
    edits: Sequence[Edit] = ()
    """The pieces that it replaced, if the call says."""
    whole: bool = False
    """It replaced or deleted all of the file."""


class Ran(Struct, gc=False):
    command: str
    directory: str
    status: int


class Planned(Struct, gc=False):
    open_todos: list[str]
    listed: bool = True
    """The call shows the whole list, and not just one change to it."""


class Delegated(Struct, gc=False):
    """A subagent ran, and may have changed anything."""


Effect = Read | Wrote | Ran | Planned | Delegated


class Returned(Struct, gc=False):
    id: str
    text: str
    answer: str
    """The text without what the CLI wraps around it."""
    effects: Sequence[Effect] = ()
    failed: bool = False
    cut_off: bool = False
    images: int = 0


class Measured(Struct, gc=False):
    """A request was made with all that has come so far."""

    context_tokens: int
    late: bool = False
    """The figure is logged after the response, and does not count that response."""
    response_place: int | None = None
    """Where that response begins, if the results of its calls may have come since."""


class Removed(Struct):
    """The messages at these places were taken back, as by a rewind."""

    places: Container[int]


class Compacted(Struct):
    """Nothing is left but the messages at the `kept` places, and those `carried` over as copies."""

    trigger: str | None = None
    tokens_before: int | None = None
    kept: Container[int] = ()
    carried: "Sequence[Event]" = ()


Event = Said | Reminded | Called | Returned | Measured | Removed | Compacted | Effect


class Limits(NamedTuple):
    window: int
    compacts_at: int


class Tracer(ABC):
    """Reads one log from its start, a record at a time, in bounded memory."""

    name: str

    def __init__(self) -> None:
        self.place = 0
        """Which message the latest events belong to."""
        self.directory = ""
        self.model: str | None = None
        self.window: int | None = None
        """The model's, if the log says."""

    @staticmethod
    @abstractmethod
    def recognises(record: dict[str, Any]) -> bool:
        """Return whether only this kind of log has such a record."""

    @abstractmethod
    def feed(self, record: bytes) -> Iterable[Event] | None:
        """Return a record's events, or None if it is cut or odd."""

    @staticmethod
    def limits(model: str, window: int | None, context_tokens: int) -> Limits | None:
        """Return the model's limits, or None unless it is this CLI's.

        `window` is the log's own word, if it has one.
        """
        return None


def remember(memory: dict[Any, Any], key: object, value: object) -> None:
    """Store a value, and forget the oldest when there are too many.

    A log has no end, but nothing in it refers to what lies tens of thousands of records back.
    """
    memory[key] = value
    if len(memory) > _REMEMBERED:
        for old in list(itertools.islice(memory, _REMEMBERED // 2)):
            del memory[old]


def plausible(tokens: int | None) -> int | None:
    """Return the size, or None if no context has such a size."""
    return tokens if tokens is not None and 0 <= tokens <= _MOST_TOKENS else None


def reminder_kind(text: str) -> str:
    """Name a reminder that the log does not: by its opening words, without the figures that vary."""
    words = text.removeprefix("<system-reminder>")[:200].split()[:6]
    return " ".join(word for word in words if not any(map(str.isdigit, word)) or "/" in word) or "reminder"
