"""The statistics of `vnxd report`, from one pass over the ledger."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from vnxd.insight.forks import Forks, Tree
from vnxd.insight.report import events, quality, rotations
from vnxd.insight.report.attention import Attention, Concern
from vnxd.insight.report.landing import Landing, Landings, Reviews
from vnxd.insight.report.quality import Completion, Quality, Rule, Violations
from vnxd.insight.report.spend import Cost, Spend
from vnxd.insight.report.timeline import Point, Trace
from vnxd.insight.report.trial import Comparison, Trial
from vnxd.insight.report.work import Work
from vnxd.ledger.reader import Row

SIMULATED = "demo"


class Dispatches(Struct, frozen=True):
    completed: int
    failed: int
    cancelled: int
    open: int


class Terminal(Struct, frozen=True):
    name: str
    providers: list[str]
    readings: int
    peak_pct: float | None
    threshold_pct: int | None
    """The rotation threshold that was in force most often, if the receipts say."""


class Statistics(Struct, frozen=True, kw_only=True):
    """What `vnxd report --json` prints."""

    since: datetime | None
    start: datetime
    end: datetime
    receipts: int
    unreadable_receipts: int
    providers: list[str]
    simulated: bool
    attention: list[Concern]
    dispatches: Dispatches
    landing: Landing
    reviews: Reviews
    terminals: list[Terminal]
    quality: Quality
    completion: Completion
    violations: Violations
    rotations: rotations.Summary
    trial: Comparison | None
    cost: Cost
    forks: list[Tree]


class Report(Struct, frozen=True):
    """The statistics, and the single observations that charts are drawn from."""

    statistics: Statistics
    traces: dict[str, Trace]
    rotations: list[rotations.Rotation]
    scores: list[Point]


def gather(rows: Iterable[Row], since: datetime | None = None) -> Report | None:
    """Build the report from a ledger's rows, or return None if there is no receipt to report.

    Those before `since` only tell how things stood then.
    """
    cut = since.timestamp() if since else -math.inf
    work, rotated, attention, spend = Work(cut), rotations.Rotations(cut), Attention(cut), Spend()
    traces: dict[str, Trace] = defaultdict(Trace)
    rules: dict[str, Rule] = {}
    forks, mentioned, landings = Forks(), set[str](), Landings(cut)
    trial = Trial(cut)
    start, end, count, unreadable = math.inf, -math.inf, 0, 0
    for row in rows:
        if not (event := events.read(row)):
            unreadable += 1
            continue
        at = event.timestamp.timestamp()
        work.see(event, at)
        rotated.see(event, at)
        attention.see(event, at)
        landings.see(event, at)
        trial.see(event, at)
        with contextlib.suppress(LookupError, TypeError):  # A damaged receipt costs its part of a tree.
            forks.take(row)
        if at < cut:
            continue
        if event.event_type.startswith("fork_"):
            mentioned.add(str(row.get("fork_id") or event.dispatch_id))
        start, end, count = min(start, at), max(end, at), count + 1
        spend.see(event, row, work.open.get(event.dispatch_id or ""))
        # A spec's terminal and provider are only those that it asks for.
        if event.terminal and event.event_type not in ("dispatch_queued", "dispatch_retried"):
            traces[event.terminal].see(event, at)
        if event.event_type == "governance_violation":
            quality.count_violation(rules, event)
    if not count:
        return None
    summary = rotations.summarise(rotated, work.attempts, end)
    around = quality.neighbours(work.attempts, rotated.ended)
    providers = {each.name for each in summary.by_provider}.union(*(t.providers for t in traces.values()))
    endings = work.endings
    statistics = Statistics(
        since=since,
        start=datetime.fromtimestamp(start, UTC),
        end=datetime.fromtimestamp(end, UTC),
        receipts=count,
        unreadable_receipts=unreadable,
        providers=sorted(providers),
        simulated=SIMULATED in providers,
        attention=attention.concerns(),
        dispatches=Dispatches(endings["completed"], endings["failed"], endings["cancelled"], len(work.open)),
        landing=landings.landing(),
        reviews=landings.reviews(),
        terminals=[_terminal(name, traces[name]) for name in sorted(traces, key=_order)],
        quality=quality.quality(work.attempts, around),
        completion=quality.completion(work, around),
        violations=quality.violations(work.attempts, rules),
        rotations=summary,
        trial=trial.comparison(),
        cost=spend.cost(),
        forks=[tree for name, tree in forks.trees.items() if name in mentioned],
    )
    return Report(statistics, traces, rotated.ended, quality.scatter(work.attempts))


def _order(terminal: str) -> tuple[int, int, str]:
    return events.lane_order(events.lane_of(terminal)), len(terminal), terminal


def _terminal(name: str, trace: Trace) -> Terminal:
    threshold = next((pct for pct, _ in trace.thresholds.most_common(1)), None)
    return Terminal(name, sorted(trace.providers), len(trace.pcts), max(trace.pcts, default=None), threshold)
