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
ONGOING = (
    "terminal_down",
    "ask_opened",
    "terminal_waiting",
    "dispatch_held",
    "landing_stopped",
    "landing_held",
    "terminal_limited",
)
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
    "loop_detected",
    "terminal_crashed",
    "handover_fallback",
    "context_unknown",
    "context_compacted",
)
_CONCERNS = frozenset({*ONGOING, *PAST})
_ENDED_BY = {
    "terminal_reset": ("terminal_down",),
    "terminal_launched": ("terminal_down", "terminal_waiting", "terminal_limited"),
    "terminal_resumed": ("terminal_waiting", "terminal_limited"),
    "terminal_stopped": ("terminal_waiting", "terminal_limited"),
    "terminal_waiting": ("terminal_limited",),
    "terminal_limited": ("terminal_waiting",),
    **dict.fromkeys(
        ("dispatch_released", "review_closed", "repair_closed", "fork_branch_closed", *DISPATCH_ENDINGS),
        ("dispatch_held",),
    ),
    "dispatch_retried": ("dispatch_failed", "landing_held"),
    **dict.fromkeys(("ask_answered", "ask_closed"), ("ask_opened",)),
    **dict.fromkeys(
        (
            "landing_queued",
            "landing_repair_requested",
            "landing_repaired",
            "landing_completed",
            "landing_withdrawn",
        ),
        ("landing_held",),
    ),
    "landing_resumed": ("landing_stopped",),
}
_ONCE_A_DISPATCH = ("dispatch_failed", "loop_detected")


def _subject(event: Event) -> str | None:
    """Return what the event is about, so that a later one about the same can end it."""
    if event.event_type.startswith("terminal_"):
        return event.terminal
    if event.event_type.startswith("ask_"):
        return event.ask_id
    return event.dispatch_id or (event.base_branch and f"base:{event.base_branch}")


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
    WATCHES = frozenset({*_CONCERNS, *_ENDED_BY, "handover_accepted", "ask_parked"})

    def __init__(self, since: float) -> None:
        self._since = since
        self._counts: Counter[str] = Counter()
        self._latest: dict[str, deque[Event]] = defaultdict(lambda: deque(maxlen=EXAMPLES))
        self._unresolved: dict[str, dict[str | None, Event]] = defaultdict(dict)
        self._parked: dict[str | None, list[str | None]] = defaultdict(list)
        """The parked asks of each dispatch."""

    def see(self, event: Event, at: float) -> None:
        kind = event.event_type
        for ended in _ENDED_BY.get(kind, ()):
            if unresolved := self._unresolved[ended]:
                unresolved.pop(_subject(event), None)
        if self._parked or kind == "ask_parked":
            self._follow_parking(event)
        if kind == "handover_accepted" and event.rotation_id and event.handover_source == "fallback":
            kind = "handover_fallback"
        if kind not in _CONCERNS:
            return
        counts = at >= self._since and (event.final or kind != "dispatch_failed")
        counts &= event.arm != "control"  # Its compactions are meant.
        if kind in ONGOING or (kind in _ONCE_A_DISPATCH and counts):
            self._unresolved[kind][_subject(event)] = event
        elif counts:
            self._counts[kind] += 1
            self._latest[kind].append(event)

    def _follow_parking(self, event: Event) -> None:
        """Drop a dispatch's parked asks once it is released or ends, as no receipt closes them."""
        if event.event_type == "ask_parked":
            self._parked[event.dispatch_id].append(event.ask_id)
        elif "dispatch_held" in _ENDED_BY.get(event.event_type, ()):
            for ask_id in self._parked.pop(event.dispatch_id, ()):
                self._unresolved["ask_opened"].pop(ask_id, None)

    def concerns(self) -> list[Concern]:
        """List what needs attention, the most pressing first."""
        found, asks = [], self._unresolved["ask_opened"]
        parked = {name: set(ids) & asks.keys() for name, ids in self._parked.items()}
        at_terminals = asks.keys() - set().union(*parked.values())
        # What waits only for the answer to an ask is listed once, as that ask.
        asking: dict[str, set[str | None]] = {
            "terminal_waiting": {asks[each].terminal for each in at_terminals},
            "dispatch_held": {name for name, ids in parked.items() if ids},
        }
        for kind in (*ONGOING, *PAST):
            unresolved = [
                it for name, it in self._unresolved[kind].items() if name not in asking.get(kind, ())
            ]
            if count := len(unresolved) or self._counts[kind]:
                found.append(Concern(kind, count, _examples(unresolved or self._latest[kind])))
        return found


def _examples(events: Iterable[Event]) -> list[Example]:
    examples = []
    for event in reversed(list(events)[-EXAMPLES:]):
        said = event.text or event.detail or (event.reason or "").replace("_", " ")
        if event.event_type == "handover_accepted":
            said = said or "the agent gave none that could be used"
        about = event.source or (event.check if event.event_type == "check_error" else None)
        if event.reason == Cause.REPORTED_FAILED and event.detail:
            about = "the agent gave up"
        detail = text.one_line(": ".join(filter(None, (about, said))), _DETAIL_CHARACTERS)
        examples.append(Example(event.timestamp, event.terminal, event.dispatch_id, detail))
    return examples
