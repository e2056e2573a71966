"""What the merge queue, its repairs and the reviewers did."""

from collections import Counter, deque
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from vnxd.core.model.landing import LANDED_PREFIX
from vnxd.core.reasons import Cause
from vnxd.host import text
from vnxd.insight.report.events import Event

LATEST = 50
_WITHOUT_A_MERGE = (Cause.NO_CHANGES, Cause.MERGED_BY_HAND)


class Landed(Struct, frozen=True):
    timestamp: datetime
    dispatch_id: str
    title: str
    branch: str
    repairs: int


class Repairs(Struct, frozen=True):
    """The repairs that have ended."""

    mended: int
    not_mended: int


class Landing(Struct, frozen=True, kw_only=True):
    landed: int
    """Dispatches that the queue has merged. Not those that changed nothing, or were merged by hand."""
    waiting: int
    """Dispatches that are still in the queue as the ledger ends, held ones too."""
    check_runs: int
    flaky_runs: int
    repairs: Repairs
    latest: list[Landed]
    """The newest first."""


class Reviews(Struct, frozen=True):
    approved: int
    changes: int
    no_verdict: int


class _Queued(Struct):
    title: str
    repairs: int = 0


class Landings:
    WATCHES = (
        *("landing_queued", "landing_repair_requested", "landing_withdrawn", "landing_completed"),
        *("landing_checked", "dispatch_retried", "repair_closed", "review_closed"),
    )

    def __init__(self, since: float) -> None:
        self._since = since
        self._queued: dict[str, _Queued] = {}
        self._latest: deque[Landed] = deque(maxlen=LATEST)
        self._counts: Counter[str] = Counter()

    def see(self, event: Event, at: float) -> None:
        name, counts = event.dispatch_id or "", self._counts if at >= self._since else Counter()
        match event.event_type:
            case "landing_queued" if name:
                self._queued.setdefault(name, _Queued(event.title or ""))
            case "landing_repair_requested" if name in self._queued:
                self._queued[name].repairs += 1
            case "landing_withdrawn" | "dispatch_retried":
                self._queued.pop(name, None)
            case "landing_completed" if queued := self._queued.pop(name, None):
                if at >= self._since and event.reason not in _WITHOUT_A_MERGE:
                    counts["landed"] += 1
                    branch = LANDED_PREFIX + (event.base_branch or "")
                    self._latest.appendleft(
                        Landed(event.timestamp, name, queued.title, branch, queued.repairs)
                    )
            case "landing_checked":
                counts.update(check_runs=1, flaky_runs=event.flaky)
            case "repair_closed":
                counts["not_mended" if event.reason else "mended"] += 1
            case "review_closed":
                counts[f"verdict {event.verdict}"] += 1

    def landing(self) -> Landing:
        counts = self._counts
        return Landing(
            landed=counts["landed"],
            waiting=len(self._queued),
            check_runs=counts["check_runs"],
            flaky_runs=int(counts["flaky_runs"]),
            repairs=Repairs(counts["mended"], counts["not_mended"]),
            latest=[replace(each, title=text.one_line(each.title, 200)) for each in self._latest],
        )

    def reviews(self) -> Reviews:
        return Reviews(*(self._counts[f"verdict {each}"] for each in ("approve", "changes", None)))
