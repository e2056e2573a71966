"""Redraws the diagrams in the page that is named, from the lifecycles' tables."""

import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from vnxd.core import lifecycle, receipts

MOST_ARROWS = 3
"""A receipt that may follow more states than this gets one arrow, from a box that lists them."""
_EVENT_TYPES = {kind: name for name, kind in receipts.TYPES.items()}


def diagram(table: lifecycle.Lifecycle[Any]) -> str:
    arrows: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
    for edge in table.edges:
        states = tuple(state for state in type(edge.target) if state in edge.sources) or ("new",)
        label = _EVENT_TYPES[edge.receipt].removeprefix(f"{table.name}_")
        label += " if {}={}".format(*edge.only_if).lower() if edge.only_if else ""
        for source in [states] if len(states) > MOST_ARROWS else [(state,) for state in states]:
            arrows[source, edge.target].append(label)
    boxes = {source: f"any{at}" for at, source in enumerate(dict.fromkeys(s for s, _ in arrows if s[1:]))}
    lines = [f"{box}[any of: {', '.join(source)}]" for source, box in boxes.items()]
    for (source, target), events in arrows.items():
        lines.append(f"{boxes.get(source, source[0])} -->|{', '.join(events)}| {target}")
    lines += [f"style {box} fill:none,stroke-dasharray:4" for box in boxes.values()]
    body = "".join(f"  {line}\n" for line in lines)
    return f"```mermaid\n---\ntitle: A {table.name}\n---\nflowchart TD\n{body}```"


def redrawn(page: str) -> str:
    diagrams = map(diagram, (lifecycle.PROCESS, lifecycle.DISPATCH, lifecycle.ROTATION, lifecycle.LANDING))
    return re.sub(r"```mermaid\n.*```(?=\n\n## Hooks)", "\n\n".join(diagrams), page, flags=re.S)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(redrawn(path.read_text()))
