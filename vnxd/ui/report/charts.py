"""Where marks go, in percent of the plot, so that a chart fits any width without shrinking its text."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from vnxd.core.model.values import ORCHESTRATOR
from vnxd.insight.report import Report, Terminal
from vnxd.insight.report.rotations import Rotation
from vnxd.insight.report.timeline import Point, Trace, column
from vnxd.insight.report.work import ASSUMED_THRESHOLD_PCT
from vnxd.ui.report import words

COLUMNS = 400
SESSIONS = 80
"""With more on a terminal, its line is a blur, and ranges are drawn in its place."""
FAILURES = 20
"""With more on such a terminal, their marks would make every rotation look failed."""
DOTS = 800
_TICKS = 6
_STEPS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)


class Mark(Struct, frozen=True):
    x: float
    shape: str
    title: str


class Strip(Struct, frozen=True, kw_only=True):
    """One terminal's chart."""

    terminal: Terminal
    line: str
    area: str
    threshold_pct: int | None
    completed: int
    failed: int
    marks: list[Mark]
    crowded: bool
    bars: str


def place(value: float, low: float = 0, high: float = 1) -> float:
    return round(min(max(100 * (value - low) / (high - low), 0), 100), 2) if high != low else 50


def ticks(start: datetime, end: datetime) -> list[tuple[float, str]]:
    """Label the time axis with round local times, and the date in place of midnight."""
    span = (end - start).total_seconds()
    step = next(
        (each for each in _STEPS if span / each <= _most(each)), 86400 * math.ceil(span / 86400 / _TICKS)
    )
    # Without a zone, so that the steps stay on round times across a change of the clocks.
    first = start.astimezone().replace(tzinfo=None)
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
    skipped = math.ceil((first - midnight).total_seconds() / step)
    found = []
    for number in range(skipped, skipped + _TICKS + 1):
        tick = midnight + timedelta(seconds=number * step)
        x = place(tick.timestamp(), start.timestamp(), end.timestamp())
        form = "%H:%M:%S" if step < 60 else "%H:%M" if tick.hour or tick.minute else "%-d %b"
        if tick.timestamp() <= end.timestamp():
            found.append((x, tick.strftime(form)))
    return found


def _most(step: int) -> int:
    """Return how many labels fit a phone. Those with seconds are wider."""
    return _TICKS if step >= 60 else _TICKS - 2


def strips(report: Report) -> list[Strip]:
    start, end = report.statistics.start.timestamp(), report.statistics.end.timestamp()
    by_terminal = defaultdict(list)
    for rotation in report.rotations:
        if rotation.ending != "cancelled":
            by_terminal[rotation.terminal].append(rotation)
    found = []
    for terminal in report.statistics.terminals:
        trace, rotations = report.traces[terminal.name], by_terminal[terminal.name]
        crowded = len(rotations) + len(trace.breaks) > SESSIONS
        line, area = _ranges(trace, start, end) if crowded else _sawtooth(trace, start, end)
        failed = [each for each in rotations if each.ending == "failed"]
        marked = rotations if not crowded else failed if len(failed) <= FAILURES else []
        # The orchestrator has a threshold of its own, which the workers' default would misstate.
        assumed = None if terminal.name == ORCHESTRATOR else ASSUMED_THRESHOLD_PCT
        found.append(
            Strip(
                terminal=terminal,
                line=line,
                area=area,
                threshold_pct=terminal.threshold_pct or assumed,
                completed=len(rotations) - len(failed),
                failed=len(failed),
                marks=[_mark(each, start, end) for each in marked],
                crowded=crowded,
                bars=_bars(rotations, start, end) if crowded else "",
            )
        )
    return found


def _sawtooth(trace: Trace, start: float, end: float) -> tuple[str, str]:
    line = area = ""
    for run in trace.thinned(start, end, COLUMNS):
        points = list(dict.fromkeys((place(at, start, end), place(pct, 100, 0)) for at, pct in run))
        path = " ".join(f"{x:g},{y:g}" for x, y in points)
        line += f"M{path}h0"  # The step of nothing makes a lone reading a dot.
        area += f"M{path}V100H{points[0][0]:g}Z"
    return line, area


def _ranges(trace: Trace, start: float, end: float) -> tuple[str, str]:
    """Draw the mean and the range of the context in each column. A column is one percent wide."""
    line = area = ""
    before = None
    for x, *pcts in trace.ranges(start, end, 100):
        low, mean, high = (place(pct, 100, 0) for pct in pcts)
        line += f"{'L' if before == x - 1 else 'M'}{x + 0.5},{mean:g}h0"
        area += f"M{x},{high:g}h1V{low:g}h-1Z"
        before = x
    return line, area


def _bars(rotations: list[Rotation], start: float, end: float) -> str:
    """Draw the rotations as bars. They hang from the top of the plot, where the marks would be."""
    counts = Counter(column(each.ended_at, start, end, 100) for each in rotations)
    most = max(counts.values(), default=1)
    return "".join(f"M{x + 0.2},0h.6v{1 + 9 * count / most:.1f}h-.6Z" for x, count in counts.items())


def _mark(rotation: Rotation, start: float, end: float) -> Mark:
    when = words.moment(datetime.fromtimestamp(rotation.ended_at, UTC))
    full = "" if rotation.context_pct is None else f" at {words.pct(rotation.context_pct)}"
    shape = "failed" if rotation.ending == "failed" else "interrupting" if rotation.interrupted else "between"
    return Mark(
        place(rotation.ended_at, start, end), shape, f"{when}: {rotation.cause}{full}, {rotation.ending}"
    )


def score_floor(report: Report) -> float:
    """Return where the score axis begins. Scores mostly crowd near 1, so an empty lower half is left off."""
    bands = (band.score for band in report.statistics.quality.by_context)
    lows = [*(score for _, score in report.scores), *((each.mean or 0) - (each.sd or 0) for each in bands)]
    return 0.5 if min(lows, default=0) >= 0.5 else 0


def dots(scores: list[Point], floor: float) -> list[Point]:
    """Return the chart's dots, evenly spaced through the ledger if there are too many to draw."""
    kept = min(len(scores), DOTS)
    sample = (scores[number * len(scores) // kept] for number in range(kept))
    return [(place(pct, 0, 100), place(score, 1, floor)) for pct, score in sample]
