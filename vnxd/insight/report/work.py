"""Following each dispatch through the ledger, to its attempts and its ending."""

from collections import Counter

from msgspec import Struct

from vnxd.core.lifecycle import DispatchState
from vnxd.core.reasons import WITHOUT_SUCCESSOR
from vnxd.insight.report.events import DISPATCH_ENDINGS, UNKNOWN, Event, lane_of

ASSUMED_THRESHOLD_PCT = 65


class Attempt(Struct, frozen=True, kw_only=True, gc=False):
    """An attempt that completed or failed on a terminal. A cancelled one says nothing about the agent."""

    lane: str
    provider: str
    session_id: str | None
    completed: bool
    score: float | None
    context_pct: float | None
    above: bool | None
    threshold_assumed: bool
    whole: bool
    """Whether one session did all of it, so that its final context is that of the session which was scored.
    """
    interrupted: bool
    violated: bool | None
    """Whether it broke a rule, or None if no rule check gave a verdict."""


class _Running(Struct):
    session_id: str | None = None
    whole: bool = True
    interrupted: bool = False
    suspended_at: float | None = None
    violated: bool | None = None


class Work:
    WATCHES = (
        *(
            "dispatch_queued",
            "dispatch_retried",
            "dispatch_started",
            "dispatch_suspended",
            "dispatch_continued",
        ),
        *("check_passed", "governance_violation", *DISPATCH_ENDINGS),
    )

    def __init__(self, since: float) -> None:
        self.attempts: list[Attempt] = []
        self.endings: Counter[str] = Counter()
        self.open: dict[str, str | None] = {}
        """The type of each dispatch that has not ended."""
        self.resume_seconds: list[float] = []
        self.never_resumed = 0
        self._since = since
        self._running: dict[str, _Running] = {}
        self._ended: dict[str, str] = {}

    @property
    def still_suspended(self) -> int:
        return sum(each.suspended_at is not None for each in self._running.values())

    def see(self, event: Event, at: float) -> None:
        if not (name := event.dispatch_id):
            return
        running = self._running.get(name)
        match event.event_type:
            case "dispatch_queued" | "dispatch_retried":
                self.open[name] = event.type
                earlier = self._ended.pop(name, None)
                if earlier and event.event_type == "dispatch_retried":
                    self.endings[earlier] -= 1
            case "dispatch_started":
                self._running[name] = _Running(event.session_id)
            case "dispatch_suspended" if running and event.reason not in WITHOUT_SUCCESSOR:
                running.interrupted = True
                running.suspended_at = running.suspended_at or at
            case "dispatch_continued" if running:
                running.whole &= event.session_id == running.session_id
                if running.suspended_at is not None and at >= self._since:
                    self.resume_seconds.append(max(0.0, at - running.suspended_at))
                running.suspended_at = None
            case "check_passed" if running and event.kind == "rule":
                running.violated = bool(running.violated)
            case "governance_violation" if running:
                running.violated = True
            case kind if ending := DISPATCH_ENDINGS.get(kind):
                self._end(name, ending, event, at)

    def _end(self, name: str, ending: DispatchState, event: Event, at: float) -> None:
        running = self._running.pop(name, None) or _Running(event.session_id)
        if ending is DispatchState.SUPERSEDED:  # Another host's ledger has how it ends.
            self.open.pop(name, None)
            return
        if event.final:
            self.open.pop(name, None)
        if at < self._since:
            return
        if event.final:
            self.endings[ending] += 1
            self._ended[name] = ending
        self.never_resumed += running.suspended_at is not None
        if ending is DispatchState.CANCELLED or not event.terminal:
            return
        above, assumed = None, False
        if event.rotate_at_tokens is not None and event.context_tokens is not None:
            above = event.context_tokens >= event.rotate_at_tokens
        elif event.context_used_pct is not None:
            above, assumed = event.context_used_pct >= ASSUMED_THRESHOLD_PCT, True
        self.attempts.append(
            Attempt(
                lane=lane_of(event.terminal),
                provider=event.provider or UNKNOWN,
                session_id=event.session_id,
                completed=ending is DispatchState.COMPLETED,
                score=event.score,
                context_pct=event.context_used_pct,
                above=above,
                threshold_assumed=assumed,
                whole=running.whole and event.session_id in (None, running.session_id),
                interrupted=running.interrupted,
                violated=running.violated,
            )
        )
