"""The fields that make a dispatch a fork: `metric`, `goal`, `budget` and `fork`."""

import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, Literal

from vnxd.core import errors, notation
from vnxd.core.receipts import ForkPlan

FIELDS = ("metric", "goal", "budget", "fork")
MAX_BRANCHES = 16
MAX_ROUNDS = 20
_GOALS = {
    word: goal
    for goal in ("max", "min")
    for word in (goal, *(goal + end for end in ("imum", "imize", "imise")))
}


def goal(text: str) -> str:
    if text.lower() not in _GOALS:
        raise ValueError(f"{text[:60]!r} is neither max nor min")
    return _GOALS[text.lower()]


def budget(text: str) -> str:
    _budget(text)
    return text


def _budget(text: str) -> tuple[float, Literal["tokens", "seconds"]]:
    """Parse a budget into its amount and unit.

    `2M` and `2m` look alike and a bare number could be either, so tokens are called by name.
    """
    counted = re.fullmatch(r"(.+?)(?<!\s)\s*+tokens?", text, re.I | re.S)
    try:
        if not counted and re.fullmatch(r"[\d.,_]+\s*[MKk]?", text):
            raise ValueError
        amount = notation.parse_tokens(counted[1]) if counted else notation.parse_duration(text)
    except ValueError:
        amount = 0
    if amount <= 0:
        raise ValueError(f"{text[:60]!r} is no budget; write one like `2M tokens` or `90m`")
    return amount, "tokens" if counted else "seconds"


def _percent(given: object) -> float:
    text = str(given).strip().removesuffix("%")
    if not re.fullmatch(r"\d{1,2}(\.\d+)?", text) or not float(text):
        raise ValueError(f"{str(given)[:60]!r} is not a percentage between 0 and 100")
    return float(text)


def _branches(given: object) -> int:
    if not re.fullmatch("[0-9]{1,2}", str(given).strip()) or not 1 <= int(str(given)) <= MAX_BRANCHES:
        raise ValueError(f"{str(given)[:60]!r} is not a whole number from 1 to {MAX_BRANCHES}")
    return int(str(given))


def _listed(given: object) -> list[str]:
    items = given if isinstance(given, list | tuple) else str(given).split(",")
    if len(items) > MAX_ROUNDS:
        raise ValueError(f"it lists more than {MAX_ROUNDS}")
    return [str(each).strip() for each in items if str(each).strip()]


def table(given: object, flag: Callable[[str], bool], provider: Callable[[str], str]) -> dict[str, Any]:
    """Parse the `fork` field. `true` stands for the defaults, and `false` for no fork points at all."""
    parsers: dict[str, Callable[[object], object]] = {
        "at": lambda each: sorted(set(map(_percent, _listed(each)))),
        "branches": _branches,
        "horizon_pct": _percent,
        "providers": lambda each: list(map(provider, _listed(each))),
        "try_different": lambda each: flag(str(each)),
    }
    if isinstance(given, str | bool) and str(given).isalpha():
        return {} if flag(str(given)) else {"at": []}
    if not isinstance(given, dict):
        raise ValueError("give a table, as in `fork: {at: [33, 66], branches: 4, horizon_pct: 6}`")
    found = {}
    for key, value in given.items():
        if (name := re.sub(r"[\s-]+", "_", str(key).strip().lower())) not in parsers:
            raise ValueError(f"unknown key `{str(key)[:60]}`; {errors.nearest(name, parsers)}")
        try:
            found[name] = parsers[name](value)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return found


def plan(own: Mapping[str, Any]) -> ForkPlan | None:
    if not own.keys() & set(FIELDS):
        return None
    if "metric" not in own:
        raise ValueError('a fork needs a `metric` to pick its best branch by; name a check of kind "metric"')
    if "budget" not in own:
        raise ValueError("a fork works until its `budget` is spent; give one like `2M tokens` or `90m`")
    for key in (key for key in ("terminal", "group", "timeout", "retries") if own.get(key)):
        raise ValueError(f"a fork takes no `{key}`: it runs on its own terminals until its budget ends")
    shape: dict[str, Any] = {
        key: tuple(each) if isinstance(each, list) else each for key, each in own.get("fork", {}).items()
    }
    amount, unit = _budget(own["budget"])
    made = ForkPlan(metric=own["metric"], goal=own.get("goal", "max"), budget=amount, unit=unit, **shape)
    for start, end in pairwise((*made.at, 100)):
        if start + made.branches * made.horizon_pct > end:
            raise ValueError(
                f"{made.branches} branches of {made.horizon_pct:g}% do not fit between {start:g}% "
                f"and {end:g}% of the budget; lower `horizon_pct` or `branches`"
            )
    return made
