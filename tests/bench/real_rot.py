"""Measures `vnxd rot` on real logs: its share, how well it forecasts, and a sample of its entries to label.

Usage: python -m tests.bench.real_rot DIRECTORY... [--sample SEED]
"""

import argparse
import itertools
import random
from collections import Counter, defaultdict
from pathlib import Path

from vnxd.agents.transcripts import trace
from vnxd.agents.transcripts.source import NoTranscript, Source
from vnxd.insight import forecast, waste
from vnxd.insight.analysis import Analysis

THRESHOLD_TOKENS = 130_000
SAMPLE = 100


class Log:
    """The entries of one log's last context, and the sizes of its requests between compactions."""

    def __init__(self, path):
        source, analysis = Source(path), Analysis()
        self.path, self.cli, self.stretches = path, source.tracer.name, [[]]
        for event in source:
            analysis.take(event, source.tracer.place)
            if isinstance(event, trace.Measured):
                self.stretches[-1].append(event.context_tokens)
            elif isinstance(event, trace.Compacted):
                self.stretches.append([])
        self.entries, self.figures = analysis.window.entries, analysis.figures()

    def rot(self, strict=False):
        for key, entry, tokens in waste.judge(self.entries, strict=strict):
            yield key, entry, self.figures.scaled(tokens)

    def forecasts(self):
        """Yield the true turns to the threshold, and the forecasts, at each request before it is reached."""
        for sizes in self.stretches:
            end = next((at for at, size in enumerate(sizes) if size >= THRESHOLD_TOKENS), 0)
            for at in range(1, end):
                left, latest = THRESHOLD_TOKENS - sizes[at], sizes[max(0, at - 20) : at + 1]
                if (mean := (latest[-1] - latest[0]) / (len(latest) - 1)) > 0:
                    yield end - at, forecast.turns(left, forecast.growth(latest)), forecast.turns(left, mean)


def read(directories):
    for path in sorted(itertools.chain.from_iterable(each.rglob("*.json*") for each in directories)):
        try:
            yield Log(path)
        except NoTranscript as error:
            print(error)


def summarise(logs):
    sums = defaultdict(Counter)
    for log in logs:
        forecasts = list(log.forecasts())
        for its in (sums[log.cli], sums["all"]):
            its.update(logs=1, tokens=log.figures.total_tokens, reaching=bool(forecasts))
            its.update(rot=sum(each[2] for each in log.rot()), strict=sum(each[2] for each in log.rot(True)))
            for true, turns, by_mean in forecasts:
                fewest, most = forecast.likely_range(turns)
                its.update(forecasts=1, in_range=fewest <= true <= most, near=0.5 <= true / turns <= 2)
                its.update(near_by_mean=0.5 <= true / by_mean <= 2)
    for cli, its in sorted(sums.items()):
        shares = [f"{key} {its[key] / max(1, its['tokens']):.1%}" for key in ("rot", "strict")]
        shares += [f"{its['forecasts']:,} forecasts in {its['reaching']} logs"]
        shares += [
            f"{key} {its[key] / max(1, its['forecasts']):.0%}" for key in ("near_by_mean", "near", "in_range")
        ]
        print(f"{cli}: {its['logs']} logs, {', '.join(shares)}")


def draw(logs, seed):
    """Draw entries with replacement, each as often as it has tokens reported."""
    found = [(log, *each) for log in logs for each in log.rot()]
    return random.Random(seed).choices(found, [each[-1] for each in found], k=SAMPLE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, metavar="SEED")
    given = parser.parse_args()
    if given.sample is None:
        summarise(read(given.directories))
    else:
        for log, key, entry, tokens in draw(read(given.directories), given.sample):
            print(f"{log.path}, record {entry.place}: {tokens} tokens of {key}, {entry.subject[:120]!r}")
