"""A session's figures and turns, read from the CLI's log a line at a time and never twice."""

import statistics
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from msgspec.structs import replace

from vnxd.agents.transcripts.calls import CallEnd
from vnxd.agents.transcripts.costs import CostTally
from vnxd.agents.transcripts.timeline import Stamps, Timeline
from vnxd.billing.request import RequestReader
from vnxd.core.model.readings import Compaction, Outcome, Remark, Turn
from vnxd.core.model.values import Usage
from vnxd.core.model.words import Typed, find_closed
from vnxd.core.terminal.opening import find_opening
from vnxd.host.files import Tail
from vnxd.host.records import decoder as decoder

NOWHERE = Path("/nonexistent/log")
_TIMED_RESPONSES = 200
_KEPT_CALL_ENDS = 200
_KEPT_REMARKS = 30
_KEPT_TYPED = 100


class Stamped(Protocol):
    timestamp: Any


S = TypeVar("S", bound=Stamped)


class HookRefusal(NamedTuple):
    """A hook of the user's refused a prompt that was submitted between these two times."""

    after: float
    at: float
    reason: str
    kept: bool
    """The prompt stays in the conversation."""


class Log(ABC):
    request_reader: type[RequestReader]
    tells_cache_lifetime = False

    def __init__(self, path: Path = NOWHERE, since: float = 0.0) -> None:
        """Spend before `since` belongs to an earlier life of a resumed session, and is not counted."""
        self.main = Tail(path)
        self.costs = CostTally()
        self.model: str | None = None
        self.window: int | None = None
        self.context_tokens: int | None = None
        self.first_context_tokens: int | None = None
        self.measured_at = 0.0
        self.cache_seconds: float | None = None
        """How long the prompt cache keeps the main thread after a request, if the log says."""
        self.compactions: tuple[Compaction, ...] = ()
        self.acknowledged: list[int] = []
        self.refusals: list[HookRefusal] = []
        self.words: set[str] = set()
        """The ids of the additions to a dispatch that the model has had since `compacted_at`."""
        self.dropped: frozenset[str] = frozenset()
        self.compacted_at = 0.0
        self.typed: tuple[Typed, ...] = ()
        self.swallowed = 0
        self.call_ends: deque[CallEnd] = deque(maxlen=_KEPT_CALL_ENDS)
        self.turns = 0
        self.steps = 0
        self.prompted_at = 0.0
        self.ended_at: float | None = None
        """When the latest turn ended. None while one is under way."""
        self.text = ""
        self._remarks: list[Remark] = []
        self._since = since
        self._others: dict[Path, Tail] = {}
        self._readers: dict[Path | None, RequestReader] = {}
        self._timeline: Timeline | None = None
        self._stamps: dict[Path | None, Stamps] = {}
        self._began_after = self._followed_at = 0.0
        self._timings: list[float] = []
        self._asked_at = 0.0
        self._compacted_at_byte = 0

    @abstractmethod
    def advance(self) -> None:
        """Take in the lines that have been added."""

    def follow(self, timeline: Timeline, began_after: float) -> None:
        """Give all times on a launch's timeline, so that they can be set beside those of its hooks."""
        self._timeline, self._began_after = timeline, self._followed_at or began_after
        self._followed_at = timeline.now()  # A subagent's log that is not there yet begins after this.

    def utc(self, at: float) -> float:
        return self._timeline.utc(at) if self._timeline else at

    def move(self, path: Path) -> None:
        """Read on at the same place in a log that has been moved, along with the logs in its directory."""
        old, self.main.path = self.main.path.parent, path
        for tail in self._others.values():
            if tail.path.is_relative_to(old):
                tail.path = path.parent / tail.path.relative_to(old)
        self._others = {tail.path: tail for tail in self._others.values()}

    @property
    def usage(self) -> Usage:
        return self.costs.usage

    @property
    def found(self) -> bool:
        return self.main.found

    @property
    def delegating(self) -> bool:
        """Whether a subagent is at work whose hooks cannot be told from the agent's own."""
        return False

    @property
    def bytes_read(self) -> int:
        return self.main.offset + sum(tail.offset for tail in self._others.values())

    @property
    def own_bytes(self) -> int:
        """The size of the main thread's log, since its last compaction."""
        return self.main.offset - self._compacted_at_byte

    @property
    def response_seconds(self) -> float | None:
        return round(statistics.median(self._timings), 3) if self._timings else None

    def remarks_before(self, last_message: str) -> tuple[Remark, ...]:
        """Return what the agent has said since vnxd's latest prompt, up to this message."""
        last = self._remarks[-1] if self._remarks else None
        logged = last and not last.then_asked and last.text.strip() == last_message.strip()
        return tuple(self._remarks[:-1] if logged else self._remarks)

    def sent_back(self) -> Turn | None:
        """Return the turn up to the agent's latest reply, if a hook has since had it call a tool."""
        ends = [at for at, each in enumerate(self._remarks) if each.ended_turn]
        if not ends or not any(each.then_worked for each in self._remarks[ends[0] :]):
            return None
        return Turn(Outcome.ANSWERED, self._remarks[ends[-1]].text, earlier=tuple(self._remarks[: ends[-1]]))

    def _end_reply(self) -> None:
        if self._remarks and not self._remarks[-1].then_worked:
            self._remarks[-1] = replace(self._remarks[-1], ended_turn=True)

    def _refuse_prompt(self, at: float, reason: str, *, kept: bool = False) -> None:
        after = max(self.measured_at, self.ended_at or 0)
        self.refusals = [*self.refusals[-7:], HookRefusal(after, at, reason.strip(), kept)]

    def _remark(self, text: str = "", *, calls_tool: bool = False) -> None:
        if text.strip():
            self._remarks = [*self._remarks[-_KEPT_REMARKS:], Remark(text)]
        if calls_tool and self._remarks:
            self._remarks[-1] = replace(self._remarks[-1], then_worked=True)

    def _rows(self, decode: Callable[[bytes], S | None], other: Path | None = None) -> Iterator[S]:
        """Yield the readable ones of `_lines`, with their times on the timeline."""
        if self._timeline:
            self._stamps.setdefault(other, Stamps(self._timeline, self._began_after)).begin_reading()
        for row in filter(None, map(decode, self._lines(other))):
            self._restamp(row, other)
            yield row

    def _restamp(self, row: Stamped, other: Path | None = None) -> None:
        if row.timestamp and (at := self._place(stamp := row.timestamp.timestamp(), other)) != stamp:
            row.timestamp = datetime.fromtimestamp(at, UTC)

    def _place(self, stamp: float, other: Path | None) -> float:
        return self._stamps[other].place(stamp) if other in self._stamps else stamp

    def _lines(self, other: Path | None = None) -> Iterator[bytes]:
        """Yield the new lines of the main log, or of another such as a subagent's, and count their spend."""
        if other and other not in self._others:
            self._others[other] = Tail(other)
        if other not in self._readers:
            self._readers[other] = self.request_reader()
        for line in (self._others[other] if other else self.main).lines():
            for request in self._readers[other].feed(line) or ():
                if self.tells_cache_lifetime and request.main and not other:
                    self.cache_seconds = request.cache_seconds or self.cache_seconds
                if not self._since or self._place(request.at, other) >= self._since:
                    self.costs.add(request if request.model else replace(request, model=self.model))
            yield line

    def _prompt(self, at: float, prompt: str) -> None:
        self.prompted_at, self.ended_at, self.text = at, None, ""
        self.words |= find_closed(prompt)
        if opening := find_opening(prompt):
            self.acknowledged = [*self.acknowledged[-7:], opening[0]]
            # What it said before it was asked for its result is its report, and must not be lost.
            report = self._remarks if opening[1].startswith("result ") else []
            self._remarks = [*report[:-1], *(Remark(each.text, then_asked=True) for each in report[-1:])]
            if opening[1].startswith("dispatch "):
                self._timings = []

    def _note_typed(self, prompt: str) -> None:
        """Keep a prompt that came from the keyboard, unless it is a paste of vnxd's."""
        if prompt.strip() and self.acknowledged and not find_opening(prompt):
            number = self.typed[-1].number + 1 if self.typed else 1
            self.typed = (*self.typed[-_KEPT_TYPED:], Typed(number, self.acknowledged[-1], prompt))

    def _measure(self, at: float, context_tokens: int | None) -> None:
        self.context_tokens = context_tokens
        self.first_context_tokens = self.first_context_tokens or context_tokens
        self.measured_at = at if context_tokens else self.measured_at

    def _time_response(self, at: float) -> None:
        self._timings = [*self._timings[-_TIMED_RESPONSES:], max(0.0, at - self._asked_at)]

    def _compact(self, at: float, compaction: Compaction) -> None:
        self.context_tokens, self.turns, self._compacted_at_byte = None, 0, self.main.offset
        self.words, self.compacted_at = set(), at
        if at >= self._since:
            self.compactions += (compaction,)
