"""The statistics of `vnxd report`, from one pass over the ledger."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from vnxd.host import forked
from vnxd.insight.forks import Tree
from vnxd.insight.report import events, quality, rotations
from vnxd.insight.report.attention import Concern
from vnxd.insight.report.first_pass import FirstPass
from vnxd.insight.report.landing import Landing, Reviews
from vnxd.insight.report.quality import Completion, Quality, Violations
from vnxd.insight.report.spend import Cost
from vnxd.insight.report.tally import Tally
from vnxd.insight.report.timeline import Point, Trace
from vnxd.insight.report.trial import Comparison
from vnxd.ledger import reader
from vnxd.ledger.chain import Progress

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


def of_ledger(path: Path, since: datetime | None, progress: Progress | None = None) -> Report | None:
    """Build the report of a ledger, or return None if it has no receipt to report.

    Those before `since` only tell how things stood then. Another process makes the first pass.
    """

    def sifting() -> Iterator[reader.Block | FirstPass]:
        for block in reader.blocks(path):
            yield block._replace(lines=first.sift(block.lines))
        yield first

    cut = since.timestamp() if since else -math.inf
    first, seen = FirstPass(cut), Tally(cut)
    for each in forked.stream(sifting):
        if isinstance(each, FirstPass):
            first = each
            continue
        seen.read(each.lines)
        if progress:
            progress(each.end, each.ledger_size)
    return _report(first, seen, since)


def _report(first: FirstPass, seen: Tally, since: datetime | None) -> Report | None:
    first.discount(seen.damaged)
    if not first.count:
        return None
    work, rotated, traces = seen.work, seen.rotated, first.traces
    summary = rotations.summarise(rotated, work.attempts, first.end)
    around = quality.neighbours(work.attempts, rotated.ended)
    providers = {each.name for each in summary.by_provider}.union(*(t.providers for t in traces.values()))
    endings = work.endings
    statistics = Statistics(
        since=since,
        start=datetime.fromtimestamp(first.start, UTC),
        end=datetime.fromtimestamp(first.end, UTC),
        receipts=first.count,
        unreadable_receipts=len(seen.damaged),
        providers=sorted(providers),
        simulated=SIMULATED in providers,
        attention=seen.attention.concerns(),
        dispatches=Dispatches(endings["completed"], endings["failed"], endings["cancelled"], len(work.open)),
        landing=seen.landings.landing(),
        reviews=seen.landings.reviews(),
        terminals=[_terminal(name, traces[name]) for name in sorted(traces, key=_order)],
        quality=quality.quality(work.attempts, around),
        completion=quality.completion(work, around),
        violations=quality.violations(work.attempts, seen.rules),
        rotations=summary,
        trial=seen.trial.comparison(),
        cost=seen.spend.cost(),
        forks=[tree for name, tree in seen.forks.trees.items() if name in seen.mentioned_forks],
    )
    return Report(statistics, traces, rotated.ended, quality.scatter(work.attempts))


def _order(terminal: str) -> tuple[int, int, str]:
    return events.lane_order(events.lane_of(terminal)), len(terminal), terminal


def _terminal(name: str, trace: Trace) -> Terminal:
    threshold = next((pct for pct, _ in trace.thresholds.most_common(1)), None)
    return Terminal(name, sorted(trace.providers), len(trace.pcts), max(trace.pcts, default=None), threshold)
