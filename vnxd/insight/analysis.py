"""Computes the figures of a session's rot, from events that may keep coming."""

import copy
from collections import Counter

from vnxd.agents.transcripts import trace
from vnxd.insight import waste
from vnxd.insight.calibration import Fit, Sample, Samples
from vnxd.insight.window import Entry, Window

STRETCH_BYTES = 120 * 2**20
"""The most that is judged at once, which is many times any model's window.

A log with more since its last compaction is judged a stretch at a time.
"""
_KEPT_OFFENDERS = 200


class Tally:
    """The verdicts on some entries, in estimated tokens."""

    def __init__(self) -> None:
        self.entries = self.estimate = self.stretches = 0
        self.samples = Samples()
        self.counts: Counter[waste.Key | tuple[waste.Key, str]] = Counter()
        self.tokens: Counter[waste.Key] = Counter()
        self.offenders: Counter[tuple[waste.Key, str]] = Counter()

    def add(self, entries: list[Entry], *, strict: bool) -> None:
        self.stretches += 1
        for entry in entries:
            if entry.kind == "request":
                self.samples.add(Sample(self.estimate, entry.tokens))
            elif size := entry.estimate:
                self.entries += 1
                self.estimate += size
        for key, entry, tokens in waste.judge(entries, strict=strict):
            offender = key, entry.subject
            self.counts[key] += 1
            self.counts[offender] += 1
            self.tokens[key] += tokens
            self.offenders[offender] += tokens
        self.offenders = Counter(dict(self.offenders.most_common(_KEPT_OFFENDERS)))
        self.counts = Counter({each: self.counts[each] for each in (*self.tokens, *self.offenders)})


class Figures:
    """A tally in real tokens. Each part is rounded down, so the parts never exceed the whole."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.fit: Fit = tally.samples.fit()
        self.total_tokens = self.scaled(tally.estimate) + self.fit.unlogged_tokens
        self.rot_tokens = sum(map(self.scaled, tally.tokens.values()))

    def scaled(self, estimate: int) -> int:
        return int(estimate * self.fit.scale)

    def pct(self, tokens: int) -> float:
        return round(100 * tokens / self.total_tokens, 1) if self.total_tokens else 0.0

    @property
    def rot_pct(self) -> float | None:
        return self.pct(self.rot_tokens) if self.total_tokens else None


class Analysis:
    def __init__(self, *, strict: bool = False) -> None:
        self._strict = strict
        self.window = Window()
        self.compactions = 0
        self._settled = Tally()

    def take(self, event: trace.Event, place: int) -> None:
        if isinstance(event, trace.Compacted):
            self.compactions += 1
            self._settled = Tally()
        elif self.window.weight_bytes > STRETCH_BYTES and not isinstance(event, trace.Returned):
            self._settled.add(self.window.entries, strict=self._strict)
            self.window.clear()
        self.window.take(event, place)

    def figures(self) -> Figures:
        tally = copy.deepcopy(self._settled)
        tally.add(self.window.entries, strict=self._strict)
        return Figures(tally)
