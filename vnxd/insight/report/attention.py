"""Finds the events in the ledger that a person should look at."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from vnxd.core.reasons import Cause
from vnxd.host import text
from vnxd.insight.report.events import DISPATCH_ENDINGS, Event

EXAMPLES = 2
_DETAIL_CHARACTERS = 180
ONGOING = ("terminal_down", "terminal_waiting", "dispatch_held", "terminal_limited")
"""The events that count only if they still hold at the ledger's end, however long ago they began."""
PAST = (
    "ledger_damage_accepted",
    "budget_exceeded",
    "dispatch_failed",
    "rotation_failed",
    "governance_violation",
    "dispatch_rejected",
    "check_error",
    "protected_tests_failed",
    "terminal_crashed",
    "handover_fallback",
    "context_unknown",
    "context_compacted",
)
_ENDED_BY = {
    "terminal_reset": ("terminal_down",),
    "terminal_launched": ("terminal_down", "terminal_waiting", "terminal_limited"),
    "terminal_resumed": ("terminal_waiting", "terminal_limited"),
    "terminal_stopped": ("terminal_waiting", "terminal_limited"),
    "terminal_waiting": ("terminal_limited",),
    "terminal_limited": ("terminal_waiting",),
    **dict.fromkeys(("dispatch_released", "review_closed", *DISPATCH_ENDINGS), ("dispatch_held",)),
    "dispatch_retried": ("dispatch_failed",),
}


class Example(Struct, frozen=True):
    timestamp: datetime
    terminal: str | None
    dispatch_id: str | None
    detail: str


class Concern(Struct, frozen=True):
    kind: str
    count: int
    latest: list[Example]


class Attention:
    def __init__(self, since: float) -> None:
        self._since = since
        self._counts: Counter[str] = Counter()
        self._latest: dict[str, deque[Event]] = defaultdict(lambda: deque(maxlen=EXAMPLES))
        self._unresolved: dict[str, dict[str | None, Event]] = defaultdict(dict)

    def see(self, event: Event, at: float) -> None:
        kind = event.event_type
        subject = event.terminal if kind.startswith("terminal_") else event.dispatch_id
        for ended in _ENDED_BY.get(kind, ()):
            self._unresolved[ended].pop(subject, None)
        if kind == "handover_accepted" and event.rotation_id and event.handover_source == "fallback":
            kind = "handover_fallback"
        if kind in ONGOING or (kind == "dispatch_failed" and event.final and at >= self._since):
            self._unresolved[kind][subject] = event
        elif kind in PAST and kind != "dispatch_failed" and at >= self._since:
            self._counts[kind] += 1
            self._latest[kind].append(event)

    def concerns(self) -> list[Concern]:
        """List what needs attention, the most pressing first."""
        found = []
        for kind in (*ONGOING, *PAST):
            unresolved = self._unresolved[kind].values()
            if count := len(unresolved) or self._counts[kind]:
                found.append(Concern(kind, count, _examples(unresolved or self._latest[kind])))
        return found


def _examples(events: Iterable[Event]) -> list[Example]:
    examples = []
    for event in reversed(list(events)[-EXAMPLES:]):
        said = event.detail or (event.reason or "").replace("_", " ")
        if event.event_type == "handover_accepted":
            said = said or "the agent gave none that could be used"
        about = event.source or (event.check if event.event_type == "check_error" else None)
        if event.reason == Cause.REPORTED_FAILED and event.detail:
            about = "the agent gave up"
        detail = text.one_line(": ".join(filter(None, (about, said))), _DETAIL_CHARACTERS)
        examples.append(Example(event.timestamp, event.terminal, event.dispatch_id, detail))
    return examples
