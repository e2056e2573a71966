"""Following each rotation through the ledger, and how often, how quickly and how well they went."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from vnxd.core import reasons
from vnxd.insight.report.events import (
    ROTATION_ENDINGS,
    UNKNOWN,
    Coverage,
    Event,
    Named,
    Rereading,
    lane_of,
    lane_order,
)
from vnxd.insight.report.measures import Rate, Spread, rate, rate_of, spread
from vnxd.insight.report.work import Attempt


class Rotation(Struct, kw_only=True, gc=False):
    terminal: str
    provider: str
    """The provider of the session that was asked for the handover."""
    cause: str
    requested_at: float | None = None
    ended_at: float = 0
    ending: str = ""
    interrupted: bool = False
    context_pct: float | None = None
    old_session_id: str | None = None
    new_session_id: str | None = None
    replacing_seconds: float | None = None
    next_start_seconds: float | None = None
    source: str | None = None
    tokens: float | None = None
    oversized: bool | None = None
    repeated: bool = False
    valid_at_once: bool | None = None
    score: float | None = None
    coverage: Coverage | None = None
    rot_pct: float | None = None
    rereading: Rereading | None = None


class Rotations:
    WATCHES = (
        *(
            "terminal_launched",
            "terminal_stopped",
            "dispatch_started",
            "dispatch_continued",
            "dispatch_suspended",
        ),
        *("handover_requested", "handover_repeated", "handover_accepted", "validation_failed"),
        *("rereading_measured", *ROTATION_ENDINGS),
    )

    def __init__(self, since: float) -> None:
        self.ended: list[Rotation] = []
        self.under_way: dict[str, Rotation] = {}
        self._since = since
        self._idle: dict[str, Rotation] = {}
        self._latest: dict[str, Rotation] = {}
        """Each terminal's latest completed rotation."""
        self._providers: dict[str, str] = {}
        self._launched_at: dict[str, float] = {}
        self._seconds: dict[tuple[str, str], float] = defaultdict(float)

    def see(self, event: Event, at: float) -> None:
        if not (terminal := event.terminal):
            return
        match event.event_type:
            case "terminal_launched":
                self._stop(terminal, at)
                self._launched_at[terminal], self._providers[terminal] = at, event.provider or UNKNOWN
            case "terminal_stopped":
                self._stop(terminal, at)
            case "dispatch_started" | "dispatch_continued":
                before = self._idle.pop(terminal, None)
                if before and before.new_session_id == event.session_id:
                    before.next_start_seconds = max(0.0, at - before.ended_at)
            case "handover_requested" | "rotation_cancelled" if (
                event.reason in (*reasons.WITHOUT_SUCCESSOR, reasons.Cause.STOPPED)
                and terminal not in self.under_way
            ):
                pass  # Parking and draining take a handover, but replace no session for its context.
            case "handover_requested":
                asked = self.under_way[terminal] = self._begin(terminal, event)
                asked.requested_at, asked.context_pct = at, event.context_used_pct
            case "rereading_measured":
                if (latest := self._latest.get(terminal)) and latest.new_session_id == event.session_id:
                    latest.rereading = event.rereading
            case name if name in ROTATION_ENDINGS:
                rotation = self.under_way.pop(terminal, None)
                self._end(rotation or self._begin(terminal, event), event, at)
            case _ if event.rotation_id and (rotation := self.under_way.get(terminal)):
                _progress(rotation, event)

    def _begin(self, terminal: str, event: Event) -> Rotation:
        provider = self._providers.get(terminal) or event.provider or UNKNOWN
        return Rotation(terminal=terminal, provider=provider, cause=event.reason or UNKNOWN)

    def _end(self, rotation: Rotation, event: Event, at: float) -> None:
        if at < self._since:
            return
        rotation.ending, rotation.ended_at = event.event_type.removeprefix("rotation_"), at
        self.ended.append(rotation)
        if event.reason == reasons.Cause.VALIDATION_FAILED:
            rotation.valid_at_once = False
        if rotation.ending != "completed":
            return
        self._latest[rotation.terminal] = rotation
        rotation.old_session_id, rotation.new_session_id = event.previous_session_id, event.session_id
        rotation.replacing_seconds, rotation.score = event.duration_seconds, event.score
        rotation.source = event.handover_source or rotation.source
        rotation.coverage, rotation.rot_pct = event.handover_coverage, event.rot_pct
        if rotation.valid_at_once is None and event.score is not None:
            rotation.valid_at_once = True
        if not rotation.interrupted:
            self._idle[rotation.terminal] = rotation

    def _stop(self, terminal: str, at: float) -> None:
        if (launched_at := self._launched_at.pop(terminal, None)) is not None and at >= self._since:
            ran = max(0.0, at - max(launched_at, self._since))
            self._seconds[lane_of(terminal), self._providers[terminal]] += ran

    def running_seconds(self, until: float) -> dict[tuple[str, str], float]:
        """Return how long agents ran, by lane and provider. One that still runs counts up to `until`."""
        for terminal in list(self._launched_at):
            self._stop(terminal, until)
        return self._seconds


def _progress(rotation: Rotation, event: Event) -> None:
    match event.event_type:
        case "dispatch_suspended":
            rotation.interrupted = True
        case "handover_repeated":
            rotation.repeated = True
        case "handover_accepted":
            rotation.source, rotation.tokens = event.handover_source, event.handover_tokens
            rotation.oversized = event.oversized
        case "validation_failed":
            rotation.valid_at_once = False


class Handovers(Struct, frozen=True, kw_only=True):
    """Statistics of the handovers of completed and failed rotations. Nobody read that of a cancelled one."""

    sources: dict[str, int]
    fallback: Rate
    repeated: Rate
    oversized: Rate
    tokens: Spread
    valid_at_once: Rate
    validation_score: Spread
    files_named: Rate
    todos_named: Rate
    rot_pct: Spread
    reread_tokens: Spread
    """What each successor read again that its predecessor had read."""
    reread_usd: Spread
    reread_share: float | None
    """The share of all that those successors read which was read again."""


class Group(Struct, frozen=True, kw_only=True):
    name: str
    completed: int
    failed: int
    cancelled: int
    interrupting: int
    attempts: int
    running_seconds: float
    seconds_between: float | None
    per_100_attempts: float | None
    duration_seconds: Spread
    replacing_seconds: Spread
    handovers: Handovers


class Cause(Struct, frozen=True):
    reason: str
    rate: Rate
    context_pct: Spread


class Summary(Struct, frozen=True, kw_only=True):
    all: Group
    by_lane: list[Group]
    by_provider: list[Group]
    causes: list[Cause]
    under_way: int


def summarise(rotations: Rotations, attempts: list[Attempt], until: float) -> Summary:
    running, ended = rotations.running_seconds(until), rotations.ended
    tried = Counter((each.lane, each.provider) for each in attempts)
    places = [(lane_of(each.terminal), each.provider) for each in ended]
    known = {*running, *tried, *places}

    def group(name: str, keys: set[tuple[str, str]]) -> Group:
        own = [each for each, place in zip(ended, places, strict=True) if place in keys]
        return _group(name, own, sum(tried[key] for key in keys), sum(running.get(key, 0) for key in keys))

    done = [each for each in ended if each.ending == "completed"]
    return Summary(
        all=group("all", known),
        by_lane=[
            group(lane, {key for key in known if key[0] == lane})
            for lane in sorted({lane for lane, _ in known}, key=lane_order)
        ],
        by_provider=[
            group(provider, {key for key in known if key[1] == provider})
            for provider in sorted({provider for _, provider in known})
        ],
        causes=[
            Cause(cause, rate_of(count, len(done)), spread(r.context_pct for r in done if r.cause == cause))
            for cause, count in Counter(each.cause for each in done).most_common()
        ],
        under_way=len(rotations.under_way),
    )


def _group(name: str, rotations: list[Rotation], attempts: int, seconds: float) -> Group:
    endings = Counter(each.ending for each in rotations)
    done = [each for each in rotations if each.ending == "completed"]
    return Group(
        name=name,
        completed=len(done),
        failed=endings["failed"],
        cancelled=endings["cancelled"],
        interrupting=sum(each.interrupted for each in done),
        attempts=attempts,
        running_seconds=seconds,
        seconds_between=seconds / len(done) if done and seconds else None,
        per_100_attempts=100 * len(done) / attempts if attempts else None,
        duration_seconds=spread(max(0.0, r.ended_at - r.requested_at) for r in done if r.requested_at),
        replacing_seconds=spread(each.replacing_seconds for each in done),
        handovers=_handovers([each for each in rotations if each.ending != "cancelled"]),
    )


def _handovers(rotations: list[Rotation]) -> Handovers:
    sources = Counter(each.source for each in rotations if each.source)
    covered = [each.coverage for each in rotations if each.coverage]
    reread = [each.rereading for each in rotations if each.rereading]
    all_read = sum(each.all_read_tokens for each in reread)
    return Handovers(
        sources=dict(sources.most_common()),
        fallback=rate_of(sources["fallback"], sources.total()),
        repeated=rate(each.repeated for each in rotations),
        oversized=rate(each.oversized for each in rotations),
        tokens=spread(each.tokens for each in rotations),
        valid_at_once=rate(each.valid_at_once for each in rotations),
        validation_score=spread(each.score for each in rotations),
        files_named=_pooled(each.files for each in covered),
        todos_named=_pooled(each.todos for each in covered),
        rot_pct=spread(each.rot_pct for each in rotations),
        reread_tokens=spread(each.tokens for each in reread),
        reread_usd=spread(each.usd for each in reread),
        reread_share=sum(each.tokens for each in reread) / all_read if all_read else None,
    )


def _pooled(counts: Iterable[Named | None]) -> Rate:
    known = [each for each in counts if each]
    return rate_of(sum(each.covered for each in known), sum(each.total for each in known))
