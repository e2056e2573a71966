"""Fitting the estimates for a window's entries to the sizes that its requests really had."""

from collections import deque
from itertools import accumulate, pairwise
from typing import NamedTuple

_SCALES = (0.5, 2.5)
"""The least and greatest factor from estimated to real tokens.

No tokeniser is further from four bytes a token, so a fit outside these is not about the text.
"""
_LEAST_GROWTH_TOKENS = 50


class Sample(NamedTuple):
    estimate: int
    """The estimated tokens of the entries that the request held."""
    context_tokens: int


class Fit(NamedTuple):
    scale: float = 1.0
    overhead_tokens: int | None = None
    unlogged_tokens: int = 0
    """Growth that no entry accounts for, such as reasoning that the log leaves out."""


class Samples:
    def __init__(self) -> None:
        self.first: Sample | None = None
        self.latest: deque[Sample] = deque(maxlen=1000)

    def add(self, sample: Sample) -> None:
        self.first = self.first or sample
        self.latest.append(sample)

    def fit(self) -> Fit:
        if not self.first:
            return Fit()
        last = self.latest[-1]
        scale = min(self._scale(), last.context_tokens / max(1, last.estimate))
        rest = last.context_tokens - int(last.estimate * scale)
        overhead = max(0, min(rest, self.first.context_tokens - int(self.first.estimate * scale)))
        return Fit(scale, overhead, rest - overhead)

    def _scale(self) -> float:
        """Return the median ratio of real to estimated growth, weighted so that large outputs decide it."""
        steps = [
            (b.estimate - a.estimate, b.context_tokens - a.context_tokens) for a, b in pairwise(self.latest)
        ]
        ratios = sorted(
            (real / size, size) for size, real in steps if size >= _LEAST_GROWTH_TOKENS and real > 0
        )
        weights = list(accumulate(size for _, size in ratios))
        median = next(
            (each[0] for each, sum_ in zip(ratios, weights, strict=True) if 2 * sum_ >= weights[-1]), 1
        )
        return min(max(median, _SCALES[0]), _SCALES[1])
