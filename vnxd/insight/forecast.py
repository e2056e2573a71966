"""Forecasts how many requests a session has left, from the sizes of its latest ones."""

import math
import statistics
from itertools import pairwise

_REQUESTS = 20
_USUAL_GROWTH_TOKENS = 1100
"""What a request adds in a usual real session."""
_SESSIONS_VARY = 0.2
"""How far the lasting growth of sessions differs from the usual, as a deviation of its logarithm."""
_RANGE_FACTOR = 2.5


def growth(sizes: list[int]) -> float | None:
    """Estimate the tokens that each further request will add, or None if the context has not grown.

    A burst of reading says little about what follows. So the mean so far is drawn towards the usual
    growth, the more the fewer and the more uneven its steps are. Even steps are taken as they are.
    """
    steps = [max(0, after - before) for before, after in pairwise(sizes[-_REQUESTS - 1 :])]
    if not any(steps):
        return None
    mean = statistics.fmean(steps)
    unevenness = statistics.variance(steps) / mean**2 if len(steps) > 1 else 1
    doubt = unevenness / len(steps)
    return mean * math.pow(_USUAL_GROWTH_TOKENS / mean, doubt / (doubt + _SESSIONS_VARY**2))


def turns(tokens_left: int, rate: float | None) -> int | None:
    return 0 if tokens_left <= 0 else math.ceil(tokens_left / rate) if rate else None


def likely_range(forecast: int | None) -> tuple[int, int] | None:
    """Return the fewest and the most turns to expect. `docs/measurements.md` says how often that holds."""
    if not forecast:
        return None if forecast is None else (0, 0)
    return max(1, math.floor(forecast / _RANGE_FACTOR)), math.ceil(forecast * _RANGE_FACTOR)
