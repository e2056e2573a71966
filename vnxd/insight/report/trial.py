"""The comparison of rotated sessions with those that `rotation.control_pct` left to compact."""

from collections.abc import Callable, Hashable

from msgspec import Struct

from vnxd.insight.report.contrast import Contrast, Sample, contrast, widened_for_a_share
from vnxd.insight.report.events import DISPATCH_ENDINGS, ROTATION_ENDINGS, Event, lane_of

PERIOD_DISPATCHES = 20
"""Only dispatches from one run of this many are compared, because a backlog's work changes as it goes."""
_LEAVES_TERMINAL = {"dispatch_held", "dispatch_requeued", *DISPATCH_ENDINGS}


class ArmCounts(Struct):
    sessions: int = 0
    dispatches: int = 0
    rotations: int = 0
    compactions: int = 0


class Comparison(Struct, frozen=True, kw_only=True):
    """The two arms, and their differences for a dispatch."""

    rotated: ArmCounts
    control: ArmCounts
    verified_share: Contrast
    score: Contrast
    cost_usd: Contrast
    tokens: Contrast
    seconds: Contrast


class _Draw(Struct, kw_only=True):
    number: int
    is_control: bool
    conditions: Hashable
    priced: bool = False
    """Whether the session has had a cost. An agent may report one only after the dispatch has ended."""


class _Dispatch(Struct, kw_only=True):
    """A dispatch, which stays in the arm of the session that began it, whichever others work on it."""

    kind: Hashable
    has_checks: bool
    draw: _Draw | None = None
    stratum: Hashable = None
    running_since: float | None = None
    at_rest: bool = False
    """It has ended, or it is held. Leaving the held ones out would flatter the arm that has more."""
    verified: bool | None = None
    score: float | None = None
    cost_usd: float = 0.0
    tokens: int = 0
    seconds: float = 0.0

    @property
    def priced(self) -> bool:
        return bool(self.cost_usd or (self.draw and self.draw.priced))


class Trial:
    """Follows the draws, and the dispatches that began in each drawn session."""

    WATCHES = frozenset({"dispatch_queued", "dispatch_retried", "terminal_launched", "dispatch_started"})
    """The receipts that it needs until `has_begun`. From then on it needs every one."""

    def __init__(self, since: float) -> None:
        self._since = since
        self._counts = (ArmCounts(), ArmCounts())
        self.has_begun, self._launches = False, 0
        self._draws: dict[str | None, _Draw] = {}
        self._latest: dict[str | None, _Dispatch | None] = {}
        self._rotating_since: dict[str | None, float] = {}
        """These three are by terminal. What one spends between dispatches counts for its latest."""
        self._open: dict[str | None, _Dispatch] = {}
        self._begun: list[_Dispatch] = []

    def see(self, event: Event, at: float) -> None:
        kind = event.event_type
        if kind in ("dispatch_queued", "dispatch_retried"):
            if not event.fork:  # Its branches do its work, and they take no part.
                self._open[event.dispatch_id] = _Dispatch(
                    kind=(event.type, event.terminal), has_checks=bool(event.checks)
                )
        elif kind == "terminal_launched":
            self._launch(event)
        elif self.has_begun:
            self._follow_terminal(event, at)
            self._follow_dispatch(event, at)
        elif kind == "dispatch_started":
            self._open.pop(event.dispatch_id, None)

    def _launch(self, event: Event) -> None:
        self._draws.pop(event.terminal, None)
        if event.arm:
            self.has_begun, self._launches = True, self._launches + 1
            conditions = (lane_of(event.terminal), event.provider, event.model, event.control_pct)
            self._draws[event.terminal] = _Draw(
                number=self._launches, is_control=event.arm == "control", conditions=conditions
            )

    def _follow_terminal(self, event: Event, at: float) -> None:
        kind, terminal = event.event_type, event.terminal
        if (draw := self._draws.get(terminal)) and at >= self._since:
            counts = self._counts[draw.is_control]
            counts.sessions += kind == "session_started"
            counts.rotations += kind == "rotation_started"
            counts.compactions += kind == "context_compacted"
            draw.priced |= bool(event.cost_usd)
        charged = self._open.get(event.dispatch_id) if event.dispatch_id else self._latest.get(terminal)
        if charged and event.token_usage:
            charged.tokens += event.token_usage.total
            charged.cost_usd += event.cost_usd or 0
        if kind == "handover_requested" and not event.dispatch_id:
            self._rotating_since[terminal] = at
        elif kind in ROTATION_ENDINGS:
            began = self._rotating_since.pop(terminal, at)
            if charged:
                charged.seconds += max(0.0, at - began)

    def _follow_dispatch(self, event: Event, at: float) -> None:
        kind, dispatch = event.event_type, self._open.get(event.dispatch_id)
        if kind in ("dispatch_started", "dispatch_continued"):
            if dispatch and not dispatch.draw:
                dispatch = self._begin(dispatch, event, at)
            self._latest[event.terminal] = dispatch
            if dispatch:
                dispatch.running_since, dispatch.at_rest = dispatch.running_since or at, False
        elif dispatch and kind in _LEAVES_TERMINAL:
            dispatch.seconds += max(0.0, at - (dispatch.running_since or at))
            dispatch.running_since, dispatch.verified, dispatch.score = None, event.verified, event.score
            dispatch.at_rest = kind == "dispatch_held" or (event.final and kind != "dispatch_superseded")
            if event.final:
                del self._open[event.dispatch_id]

    def _begin(self, dispatch: _Dispatch, event: Event, at: float) -> _Dispatch | None:
        """Put the dispatch in its session's arm, or drop it for good if it has none."""
        dispatch.draw = self._draws.get(event.terminal)
        if not dispatch.draw or at < self._since or event.event_type != "dispatch_started":
            del self._open[event.dispatch_id]
            return None
        dispatch.stratum = (dispatch.draw.conditions, dispatch.kind, len(self._begun) // PERIOD_DISPATCHES)
        self._counts[dispatch.draw.is_control].dispatches += 1
        self._begun.append(dispatch)
        return dispatch

    def comparison(self) -> Comparison | None:
        """Compare the arms, or return None if no session took part."""
        if not any(each.sessions or each.dispatches for each in self._counts):
            return None
        return Comparison(
            rotated=self._counts[False],
            control=self._counts[True],
            verified_share=widened_for_a_share(
                self._contrast(lambda it: bool(it.verified) if it.has_checks else None)
            ),
            score=self._contrast(lambda it: it.score),
            cost_usd=self._contrast(lambda it: it.cost_usd if it.priced else None),
            tokens=self._contrast(lambda it: it.tokens or None),
            seconds=self._contrast(lambda it: it.seconds),
        )

    def _contrast(self, measure: Callable[[_Dispatch], float | None]) -> Contrast:
        return contrast(
            Sample(each.draw.number, each.draw.is_control, each.stratum, value)
            for each in self._begun
            if each.draw and each.at_rest and (value := measure(each)) is not None
        )
