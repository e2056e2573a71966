"""`vnxd usage` for a person."""

from typing import Any

import click

from vnxd.host.text import one_line
from vnxd.insight.usage import KINDS
from vnxd.ui import figures


def table(groups: list[dict[str, Any]], by: tuple[str, ...]) -> str:
    """Lay out the totals. It does without rich, whose import would double the time of a repeated run."""

    def cells(each: list[dict[str, Any]]) -> list[str]:
        costs = [group["cost_usd"] for group in each if group["cost_usd"] is not None]
        unpriced = sum(group["unpriced_tokens"] for group in each)
        cost = f"${sum(costs):,.2f}" + (f" + {figures.tokens(unpriced)} unpriced" if unpriced else "")
        counts = (figures.tokens(sum(group[kind] for group in each)) for kind in (*KINDS, "total_tokens"))
        return [*counts, cost if costs else "unknown"]

    lines = [
        [each.upper().replace("_", " ") for each in (*by, *KINDS, "total", "cost")],
        *([*(one_line(group[each] or "-", 200) for each in by), *cells([group])] for group in groups),
        ["all", *[""] * (len(by) - 1), *cells(groups)],
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    layout = "  ".join(f"{{:{'<' if at < len(by) else '>'}{width}}}" for at, width in enumerate(widths))
    heading, *rows, total = (layout.format(*line) for line in lines)
    return "\n".join([click.style(heading, dim=True), *rows, click.style(total, bold=True)])
