"""Each terminal's context over time."""

import operator
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from vnxd.insight.report.events import Outline

Point = tuple[float, float]
_SPECS = {"dispatch_queued", "dispatch_retried"}
"""Their terminal and provider are only those that they ask for."""


class Trace:
    """One terminal's context readings. They are arrays, as a long ledger has one on nearly every line."""

    def __init__(self) -> None:
        self.times = array("d")
        self.pcts = array("d")
        self.breaks: set[int] = set()
        """The readings that begin a session which no rotation led to."""
        self.thresholds: Counter[int] = Counter()
        self.providers: set[str] = set()
        self.session_id: str | None = None
        """That of the latest reading."""

    def thinned(self, start: float, end: float, columns: int) -> list[list[Point]]:
        """Return the unbroken runs of readings, with each column's first, lowest, highest and last only."""
        height = self.pcts.__getitem__
        runs: list[list[Point]] = []
        before = -1
        for _, indexes in self._columns(start, end, columns):
            for index in sorted(
                {indexes[0], min(indexes, key=height), max(indexes, key=height), indexes[-1]}
            ):
                if not runs or not self.breaks.isdisjoint(range(before + 1, index + 1)):
                    runs.append([])
                runs[-1].append((self.times[index], self.pcts[index]))
                before = index
        return runs

    def ranges(self, start: float, end: float, columns: int) -> Iterator[tuple[int, float, float, float]]:
        """Yield each column that has readings, with their lowest, mean and highest."""
        for number, indexes in self._columns(start, end, columns):
            if isinstance(indexes, range):
                pcts: Sequence[float] = self.pcts[indexes.start : indexes.stop]
            else:
                pcts = [self.pcts[index] for index in indexes]
            yield number, min(pcts), fmean(pcts), max(pcts)

    def _columns(self, start: float, end: float, columns: int) -> Sequence[tuple[int, Sequence[int]]]:
        """List the columns that have readings, each with the indexes of those."""
        if any(map(operator.gt, self.times, self.times[1:])):  # A clock was set back.
            scattered = defaultdict(list)
            for index, at in enumerate(self.times):
                scattered[column(at, start, end, columns)].append(index)
            return sorted(scattered.items())
        found, first = [], 0
        while first < len(self.times):
            number = column(self.times[first], start, end, columns)
            past = bisect_right(self.times, number, first, key=lambda at: column(at, start, end, columns))
            found.append((number, range(first, past)))
            first = past
        return found


def extend(traces: Mapping[str, Trace], events: list[Outline], times: list[float]) -> None:
    """Add each event's reading to its terminal's trace."""
    for event, at in zip(events, times, strict=True):
        if not event.terminal or event.event_type in _SPECS:
            continue
        trace = traces[event.terminal]
        if event.provider:
            trace.providers.add(event.provider)
        if (pct := event.context_used_pct) is None:
            continue
        if event.session_id != trace.session_id:
            trace.session_id = event.session_id
            if not event.rotation_id:
                trace.breaks.add(len(trace.times))
        trace.times.append(at)
        trace.pcts.append(pct)
        if event.rotate_at_tokens and event.context_tokens:
            trace.thresholds[round(pct * event.rotate_at_tokens / event.context_tokens)] += 1


def column(at: float, start: float, end: float, columns: int) -> int:
    return min(int(columns * (at - start) / (end - start or 1)), columns - 1)
