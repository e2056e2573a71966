"""A fork's tree as lines of text, for `show` and the report."""

from collections.abc import Iterator
from typing import Any

from vnxd.core.notation import format_duration
from vnxd.host.text import one_line
from vnxd.ui import figures


def _score(value: float | None) -> str:
    return "no score" if value is None else f"{value:.10g}"


def headline(tree: dict[str, Any]) -> str:
    budget = (
        f"{figures.tokens(int(tree['budget']))} tokens"
        if tree["unit"] == "tokens"
        else format_duration(tree["budget"])
    )
    best = f", best {_score(tree['best']['value'])}" if tree["best"] else ""
    spent = figures.spend({"total": tree["total_tokens"]}, tree["cost_usd"], tree["unpriced"]) or "nothing"
    start = f"{_score(tree['baseline'])} at the start"
    return one_line(f"{tree['goal']} {tree['metric']}: {start}{best} · budget {budget}, spent {spent}", 300)


def lines(tree: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    """Yield the tree's lines, each with whether the work went on from it.

    A round hangs from the branch that it forked.
    """
    for depth, stage in enumerate(tree["rounds"]):
        indent = "   " * min(max(0, depth - 1), 6)
        # The branch that goes on comes last, so that the next round is drawn right under it.
        branches = sorted(stage["branches"], key=lambda each: each["dispatch_id"] == stage["winner"])
        for branch in branches:
            won = branch["dispatch_id"] == stage["winner"]
            twig = "" if not depth else "└─ " if branch is branches[-1] else "├─ "
            yield f"{indent}{twig}{_branch(tree, branch, won)}", won or branch["alone"]
    for each in tree["skipped"]:
        yield one_line(f"Round {each['round']} was skipped: {each['detail']}", 200), False


def _branch(tree: dict[str, Any], branch: dict[str, Any], won: bool) -> str:
    raced = branch["tokens"] is not None
    tokens = branch["tokens"] if raced else branch["total_tokens"]
    value = branch["value"] if raced else branch["best_value"]
    parts = [
        _score(value) if value is not None or raced or branch["closed"] else "no score yet",
        f"{figures.tokens(tokens)} tokens",
        branch["provider"],
        branch["detail"],
        won
        and f"won, and reached {_score(branch['best_value'])} in {figures.tokens(branch['total_tokens'])}",
        tree["best"] and tree["best"]["dispatch_id"] == branch["dispatch_id"] and "the best result",
        not branch["closed"] and "open",
    ]
    return (
        f"{one_line(branch['dispatch_id'], 170)}  {one_line(' · '.join(part for part in parts if part), 200)}"
    )
