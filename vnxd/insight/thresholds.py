"""Proposing `rotation.by_type` thresholds from the scores in a ledger."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean, variance

from msgspec import Struct

from vnxd.ledger.reader import Row

LEAST_EACH_SIDE = 15
LEAST_DROP = 0.05
LEAST_T = 3.0
"""The least Welch's t for a suggestion. It is high because a dozen thresholds are tried for each type."""
_CANDIDATES = range(25, 91, 5)


class Suggestion(Struct, frozen=True, kw_only=True):
    type: str
    samples: int
    rotate_pct: int | None = None
    samples_above: int | None = None
    mean_below: float | None = None
    mean_above: float | None = None
    detail: str


def suggest(rows: Iterable[Row]) -> list[Suggestion]:
    """Suggest a rotation threshold for each type of dispatch.

    A dispatch counts at the context it ended with, and only if one session did all of it.
    """
    scored: dict[str, list[tuple[float, float]]] = defaultdict(list)
    split = set()
    for row in rows:
        if row["event_type"] == "dispatch_continued":
            split.add((row["dispatch_id"], row["attempt"]))
        elif (
            "final" in row and row.get("score") is not None and row.get("type") and "context_used_pct" in row
        ):
            whole = (row["dispatch_id"], row["attempt"]) not in split
            scored[row["type"]] += [(row["context_used_pct"], row["score"])] * whole
    return [_for_type(kind, samples) for kind, samples in sorted(scored.items())]


def _for_type(kind: str, samples: list[tuple[float, float]]) -> Suggestion:
    splits = []
    for pct in _CANDIDATES:
        below, above = ([score for at, score in samples if (at >= pct) is side] for side in (False, True))
        if min(len(below), len(above)) >= LEAST_EACH_SIDE:
            drop = fmean(below) - fmean(above)
            spread = math.sqrt(variance(below) / len(below) + variance(above) / len(above))
            splits.append((drop / max(spread, 1e-9), drop, pct, below, above))
    if not splits:
        detail = f"too few scores: it takes {LEAST_EACH_SIDE} on each side of a threshold"
        return Suggestion(type=kind, samples=len(samples), detail=detail)
    t, drop, pct, below, above = max(splits)
    if t < LEAST_T or drop < LEAST_DROP:
        return Suggestion(type=kind, samples=len(samples), detail="no clear fall in score at any threshold")
    return Suggestion(
        type=kind,
        samples=len(samples),
        rotate_pct=pct,
        samples_above=len(above),
        mean_below=round(fmean(below), 3),
        mean_above=round(fmean(above), 3),
        detail=f"mean score {fmean(below):.2f} below {pct}% (n={len(below)}), "
        f"{fmean(above):.2f} above (n={len(above)})",
    )
