"""The difference between two arms, where what was drawn is a session and what is measured is a dispatch.

A control session lives longer than a rotated one, and the more so the larger its tasks. So plain means would
set large tasks against small ones. Here only dispatches of one stratum are compared, and the strata are
added with Mantel and Haenszel's weights. The interval is the jackknife's, which leaves out one session at a
time, since the dispatches of a session are not independent.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from vnxd.insight.report.measures import FEW, rate_of, student_t

FEW_SESSIONS = 10
"""With fewer sessions than this in an arm, or fewer than `FEW` dispatches, there is no interval."""
_ROUNDING = 1e-9

Verdict = Literal["too_little", "no_clear_difference", "lower", "higher"]


class Sample(NamedTuple):
    session: int
    is_control: bool
    stratum: Hashable
    value: float


class Side(Struct, frozen=True):
    """One arm's `n` dispatches that had a like one in the other arm, and their weighted mean."""

    n: int = 0
    sessions: int = 0
    mean: float | None = None


class Contrast(Struct, frozen=True, kw_only=True):
    """The rotated arm's mean less the control's, with its 95% interval."""

    rotated: Side = Side()
    control: Side = Side()
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "too_little"


class _Tally(NamedTuple):
    n: int = 0
    total: float = 0.0

    def plus(self, n: int, total: float) -> "_Tally":
        return _Tally(self.n + n, self.total + total)


class _Weighted(NamedTuple):
    """A weight, and each arm's mean times that weight."""

    weight: float = 0.0
    rotated: float = 0.0
    control: float = 0.0

    @property
    def gap(self) -> float:
        return self.rotated - self.control


def contrast(samples: Iterable[Sample]) -> Contrast:
    strata: dict[Hashable, list[_Tally]] = defaultdict(lambda: [_Tally(), _Tally()])
    parts: dict[tuple[int, bool, Hashable], _Tally] = defaultdict(_Tally)
    for session, is_control, stratum, value in samples:
        strata[stratum][is_control] = strata[stratum][is_control].plus(1, value)
        parts[session, is_control, stratum] = parts[session, is_control, stratum].plus(1, value)
    compared = {name: _weighted(*arms) for name, arms in strata.items() if all(each.n for each in arms)}
    if not compared:
        return Contrast()
    whole = _Weighted(*map(math.fsum, zip(*compared.values(), strict=True)))
    # The weight and the weighted gap that are left without each session, for each arm.
    without: list[dict[int, tuple[float, float]]] = [{}, {}]
    for (session, is_control, stratum), part in parts.items():
        if before := compared.get(stratum):
            arms = list(strata[stratum])
            arms[is_control] = arms[is_control].plus(-part.n, -part.total)
            after = _weighted(*arms)
            weight, gap = without[is_control].get(session, (whole.weight, whole.gap))
            without[is_control][session] = weight + after.weight - before.weight, gap + after.gap - before.gap
    rotated, control = (
        Side(sum(strata[name][arm].n for name in compared), len(without[arm]), total / whole.weight)
        for arm, total in enumerate((whole.rotated, whole.control))
    )
    difference, sessions = whole.gap / whole.weight, min(rotated.sessions, control.sessions)
    if sessions < FEW_SESSIONS or min(rotated.n, control.n) < FEW:
        return Contrast(rotated=rotated, control=control, difference=difference)
    shifts = [gap / weight - difference for arm in without for weight, gap in arm.values()]
    half = student_t(sessions - 1) * math.sqrt(math.fsum(shift**2 for shift in shifts))
    return _judged(rotated, control, difference, half)


def _weighted(rotated: _Tally, control: _Tally) -> _Weighted:
    if not rotated.n or not control.n:
        return _Weighted()
    weight = rotated.n * control.n / (rotated.n + control.n)
    return _Weighted(weight, weight * rotated.total / rotated.n, weight * control.total / control.n)


def _judged(rotated: Side, control: Side, difference: float, half: float) -> Contrast:
    low, high = difference - half, difference + half
    verdict: Verdict = (
        "higher" if low > _ROUNDING else "lower" if high < -_ROUNDING else "no_clear_difference"
    )
    return Contrast(
        rotated=rotated, control=control, difference=difference, low=low, high=high, verdict=verdict
    )


def widened_for_a_share(found: Contrast) -> Contrast:
    """Make the interval of a difference of shares at least Newcombe's, which takes no account of sessions.

    Where nearly all outcomes are alike the jackknife sees little variance, and would claim too much.
    """
    if found.difference is None or found.high is None:
        return found
    reaches = []
    for side in (found.rotated, found.control):
        share = rate_of(round((side.mean or 0) * side.n), side.n)
        middle = share.share or 0
        reaches.append((middle - (share.low or 0), (share.high or 0) - middle))
    (rotated_down, rotated_up), (control_down, control_up) = reaches
    half = max(math.hypot(rotated_down, control_up), math.hypot(rotated_up, control_down))
    return _judged(found.rotated, found.control, found.difference, max(half, found.high - found.difference))
