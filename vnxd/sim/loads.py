"""Loads for `vnxd simulate`: two made-up ones, one from real sessions, and the dispatches of a ledger."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import Any

from vnxd.core.model.values import ORCHESTRATOR

CODING_MEDIANS = {"small": 15_000, "medium": 30_000, "large": 55_000, "huge": 90_000}
CODING_SIGMA = 0.6
SECONDS_PER_TOKEN = {"light": 45 / 5500, "coding": 60 / 8000}
MEAN_TOKENS = {
    "light": 5500,
    "coding": sum(CODING_MEDIANS.values()) / len(CODING_MEDIANS) * math.exp(CODING_SIGMA**2 / 2),
}

# fmt: off
REAL_SESSIONS = (
    (1400, 104), (5000, 214), (7700, 212), (11200, 200), (14300, 340),
    (17700, 432), (22100, 450), (26300, 485), (32200, 674), (38100, 760),
    (45000, 702), (53500, 1004), (66400, 1199), (78500, 1450), (91800, 1800),
    (106200, 1923), (120900, 1589), (154400, 3089), (197300, 4788), (317500, 5969),
)
# fmt: on
"""The mean tokens and seconds of each twentieth of 474 real sessions, from `tests/bench/tuning.py`."""
FRESH_TOKENS, REAL_FRESH_TOKENS = 20_000, 33_000


@dataclass(frozen=True)
class Job:
    arrives_at: float
    tokens: int
    seconds: float
    type: str | None = None
    priority: str = "P1"


def synthetic(name: str, count: int, workers: int, utilisation: float | None, seed: int) -> list[Job]:
    """Make jobs whose Poisson arrivals keep the workers that busy. With None, all arrive at once."""
    rng, jobs, now = random.Random(seed), [], 0.0
    is_real = name == "real"
    seconds = (
        fmean(each for _, each in REAL_SESSIONS) if is_real else MEAN_TOKENS[name] * SECONDS_PER_TOKEN[name]
    )
    for _ in range(count):
        if utilisation:
            now += rng.expovariate(utilisation * workers / seconds)
        if is_real:
            jobs.append(Job(now, *rng.choice(REAL_SESSIONS)))
            continue
        kind = rng.choice(list(CODING_MEDIANS)) if name == "coding" else None
        size = (
            rng.lognormvariate(math.log(CODING_MEDIANS[kind]), CODING_SIGMA)
            if kind
            else rng.uniform(3000, 8000)
        )
        jobs.append(Job(now, round(size), size * SECONDS_PER_TOKEN[name], kind))
    return jobs


def recorded(rows: Iterable[dict[str, Any]]) -> list[Job]:
    """Make jobs of the completed dispatches whose growth is known. `rows` are oldest first."""
    specs: dict[str, dict[str, Any]] = {}
    found = []
    for row in rows:
        if row["event_type"] == "dispatch_queued":
            specs[row["dispatch_id"]] = row
        elif row["event_type"] == "dispatch_completed" and (spec := specs.pop(row["dispatch_id"], None)):
            found.append((datetime.fromisoformat(spec["timestamp"]).timestamp(), spec, row))
    found = [entry for entry in found if entry[2].get("context_growth_tokens") is not None]
    first = min((at for at, _, _ in found), default=0.0)
    return [
        Job(
            at - first,
            end["context_growth_tokens"],
            end["duration_seconds"],
            spec.get("type"),
            spec["priority"],
        )
        for at, spec, end in sorted(found, key=lambda entry: entry[1]["seq"])
    ]


def recorded_window(rows: Sequence[dict[str, Any]]) -> int | None:
    """Return the workers' context window, from the latest receipt that names one."""
    named = (row for row in reversed(rows) if "context_window" in row and row.get("terminal") != ORCHESTRATOR)
    return next((int(row["context_window"]) for row in named), None)
