"""What `vnxd tune` finds: the cost of each rotation threshold on sessions that really ran."""

import math
from collections.abc import Sequence
from statistics import fmean

import tomli_w
from msgspec import Struct

from vnxd.insight.report.measures import FEW
from vnxd.insight.thresholds import Suggestion
from vnxd.insight.tuning.log_threads import Sessions
from vnxd.insight.tuning.replay import Assumptions, Replay

THRESHOLDS = (80_000, 100_000, 130_000, 160_000, 200_000, 260_000, 320_000, 500_000, 750_000)
NEGLIGIBLE = 0.02
"""A share of the bill that the replay cannot tell from nothing."""
_HIGHEST_SHARE = 0.8
"""The highest threshold, as a share of the window. Above it a CLI compacts before there is a handover."""
_HARD_OVER_DUE = 75 / 65


class Estimate(Struct, frozen=True, kw_only=True):
    """The replay at one threshold."""

    threshold_tokens: int
    cost_usd: float
    ratio: float
    """`cost_usd` divided by what was really paid."""
    rotations: int
    n: int
    """The sessions that are rotated, in the replay or in fact. One and its real successors count as one."""
    ratio_where_rotated: float | None
    mean_context_tokens: int


class Tuning(Struct, frozen=True, kw_only=True):
    """What `vnxd tune --json` prints."""

    sessions: int
    requests: int
    sessions_from_receipts: int
    unpriced_sessions: int
    unpriced_models: list[str]
    empty_logs: int
    context_window: int | None
    assumptions: Assumptions
    paid_usd: float
    replayed_usd: float
    """The cost in a replay that adds no rotation and takes none away."""
    thresholds: list[Estimate]
    suggested_tokens: int | None
    quality: list[Suggestion]
    toml: str


def assume(found: Sessions, reread_tokens: int | None) -> Assumptions:
    """Take what a successor reads again from the user, else from enough real rotations, else the default."""
    if reread_tokens is None and len(found.rereads) >= FEW:
        reread_tokens = round(fmean(found.rereads))
    return Assumptions() if reread_tokens is None else Assumptions(reread_tokens=reread_tokens)


def tune(
    found: Sessions, assumed: Assumptions, quality: list[Suggestion], thresholds: Sequence[int] = ()
) -> Tuning:
    """Replay at each of the thresholds. With none given, try the usual ones that some session reaches."""
    paid_usd = found.side_usd + sum(each.paid_usd for each in found.threads)
    replayed = (Replay(each, None, assumed, found.prices).run() for each in found.threads)
    estimates = []
    for threshold in sorted(set(thresholds)) or _usual(found.window):
        estimates.append(_estimate(found, threshold, assumed, paid_usd))
        if not thresholds and not estimates[-1].rotations:
            break
    best = _best(estimates)
    return Tuning(
        sessions=found.count,
        requests=sum(len(each.steps) for each in found.threads),
        sessions_from_receipts=found.from_receipts,
        unpriced_sessions=found.unpriced,
        unpriced_models=sorted(found.unpriced_models),
        empty_logs=found.empty_logs,
        context_window=found.window,
        assumptions=assumed,
        paid_usd=round(paid_usd, 6),
        replayed_usd=round(found.side_usd + sum(each.cost_usd for each in replayed), 6),
        thresholds=estimates,
        suggested_tokens=best.threshold_tokens if best else None,
        quality=quality,
        toml=_toml(best, found.window, quality),
    )


def _usual(window: int | None) -> list[int]:
    fitting = [each for each in THRESHOLDS if not window or each <= _HIGHEST_SHARE * window]
    return fitting or [round(_HIGHEST_SHARE * (window or 0))]


def _estimate(found: Sessions, threshold: int, assumed: Assumptions, paid_usd: float) -> Estimate:
    outcomes = [(each, Replay(each, threshold, assumed, found.prices).run()) for each in found.threads]
    rotated = [
        (thread.paid_usd, outcome.cost_usd)
        for thread, outcome in outcomes
        if outcome.rotations or thread.was_rotated
    ]
    cost_usd = found.side_usd + sum(outcome.cost_usd for _, outcome in outcomes)
    paid_there = sum(paid for paid, _ in rotated)
    requests = sum(len(each.steps) for each in found.threads)
    return Estimate(
        threshold_tokens=threshold,
        cost_usd=round(cost_usd, 6),
        ratio=round(cost_usd / paid_usd, 4) if paid_usd else 1.0,
        rotations=sum(outcome.rotations for _, outcome in outcomes),
        n=len(rotated),
        ratio_where_rotated=round(sum(cost for _, cost in rotated) / paid_there, 4) if paid_there else None,
        mean_context_tokens=sum(outcome.context_tokens for _, outcome in outcomes) // requests,
    )


def _best(estimates: list[Estimate]) -> Estimate | None:
    """Return the highest threshold that saves nearly as much as any, since each handover loses something."""
    saving = [each for each in estimates if each.ratio <= 1 - NEGLIGIBLE]
    least = min((each.ratio for each in saving), default=0)
    return next((each for each in reversed(saving) if each.ratio <= least + NEGLIGIBLE / 2), None)


def _toml(best: Estimate | None, window: int | None, quality: list[Suggestion]) -> str:
    lines = ["[rotation]"]
    if not best:
        lines.append(f"# No threshold would have saved {NEGLIGIBLE:.0%}, so cost is no reason to change one.")
    else:
        tokens = best.threshold_tokens
        doubt = ", which is too few to rely on" * (best.n < FEW)
        lines.append(f"rotate_tokens = {tokens}  # {best.ratio:.2f} of what was paid; n={best.n}{doubt}")
        if window:
            due_pct = min(100, math.ceil(100 * tokens / window))
            hard_pct = max(due_pct, min(round(due_pct * _HARD_OVER_DUE), round(100 * _HIGHEST_SHARE)))
            lines += [f"rotate_pct = {due_pct}  # of {window:,} tokens", f"hard_pct = {hard_pct}"]
        else:
            lines.append("# That acts between dispatches. Give --window for the limit in mid-dispatch too.")
    if by_type := [each for each in quality if each.rotate_pct]:
        lines += ["", "[rotation.by_type]"]
        lines += [f"{tomli_w.dumps({it.type: it.rotate_pct}).strip()}  # {it.detail}" for it in by_type]
    return "\n".join(lines) + "\n"
