"""Statistics that carry their sample size. One that cannot be computed is None, never zero."""

import math
from collections.abc import Iterable
from statistics import NormalDist, StatisticsError, correlation, fmean

from msgspec import Struct

FEW = 20
"""With fewer samples than this, a figure is marked, and a difference gets no interval."""
_Z = NormalDist().inv_cdf(0.975)


class Spread(Struct, frozen=True):
    n: int
    mean: float | None = None
    sd: float | None = None
    median: float | None = None
    p90: float | None = None


class Rate(Struct, frozen=True):
    """A proportion, `count` of `n`, with Wilson's 95% interval."""

    n: int
    count: int
    share: float | None = None
    low: float | None = None
    high: float | None = None


class Difference(Struct, frozen=True):
    """A difference of means, with its 95% interval."""

    n: int
    mean: float | None = None
    low: float | None = None
    high: float | None = None


class Correlation(Struct, frozen=True):
    n: int
    r: float | None = None


def spread(values: Iterable[float | None]) -> Spread:
    known = sorted([value for value in values if value is not None])
    if not known:
        return Spread(0)
    n, mean = len(known), fmean(known)
    sd = math.dist(known, [mean] * n) / math.sqrt(n - 1) if n > 1 else None
    return Spread(n, mean, sd, _quantile(known, 0.5), _quantile(known, 0.9))


def _quantile(ordered: list[float], share: float) -> float:
    place = (len(ordered) - 1) * share
    lower, upper = ordered[math.floor(place)], ordered[math.ceil(place)]
    return lower + (upper - lower) * (place % 1)


def rate(outcomes: Iterable[bool | None]) -> Rate:
    known = [each for each in outcomes if each is not None]
    return rate_of(sum(known), len(known))


def rate_of(count: int, n: int) -> Rate:
    if not 0 <= count <= n or not n:
        return Rate(0, 0)
    centre = (count + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(count * (n - count) / n + _Z**2 / 4) / (n + _Z**2)
    return Rate(n, count, count / n, max(0.0, centre - half), min(1.0, centre + half))


def difference(first: Spread, second: Spread) -> Difference:
    """Return the second mean less the first, with an interval by Welch's method."""
    n = first.n + second.n
    if first.mean is None or second.mean is None:
        return Difference(n)
    gap = second.mean - first.mean
    if min(first.n, second.n) < FEW:
        return Difference(n, gap)
    one, other = ((each.sd or 0) ** 2 / each.n for each in (first, second))
    pooled = one**2 / (first.n - 1) + other**2 / (second.n - 1)
    half = student_t((one + other) ** 2 / pooled) * math.sqrt(one + other) if pooled else 0
    return Difference(n, gap, gap - half, gap + half)


def paired(pairs: Iterable[tuple[float, float]]) -> Difference:
    gaps = spread(second - first for first, second in pairs)
    if gaps.mean is None or gaps.sd is None or gaps.n < FEW:
        return Difference(gaps.n, gaps.mean)
    half = student_t(gaps.n - 1) * gaps.sd / math.sqrt(gaps.n)
    return Difference(gaps.n, gaps.mean, gaps.mean - half, gaps.mean + half)


def student_t(freedom: float) -> float:
    """Return Student's 97.5th percentile by Fisher's series, which is within 0.005 from ten samples up."""
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)


def pearson(points: list[tuple[float, float]]) -> Correlation:
    xs, ys = [x for x, _ in points], [y for _, y in points]
    # Rounding gives a constant series a tiny variance, and two points always lie on a line.
    if len(points) < 3 or min(xs) == max(xs) or min(ys) == max(ys):
        return Correlation(len(points))
    try:
        return Correlation(len(points), correlation(xs, ys))
    except StatisticsError:
        return Correlation(len(points))
