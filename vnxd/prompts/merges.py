"""What an agent is told of the merge that it is to resolve.

It goes before whatever a prompt's own template gives, so that a user's copy of one cannot leave it out.
"""

from vnxd.core.effects import Deliver
from vnxd.core.receipts import Side
from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.prompts.library import Library

QUOTED_CHARACTERS = 60_000
"""Of all the sides' tasks together. A task that is over its share is cut, and its file is named."""


def introduction(delivery: Deliver, home: Home, library: Library) -> str:
    """Describe the merge, with the text of each task on each side, or return nothing if there is none."""
    if not (merge := delivery.merge):
        return ""
    share = QUOTED_CHARACTERS // max(1, sum(len(side.dispatch_ids) for side in merge.sides))
    sides = [(side, _tasks(side, home, share)) for side in merge.sides]
    said = library.render(
        "merge.md", order=delivery, merge=merge, sides=sides, refusal=delivery.merge_refusal
    )
    return f"{said}\n\n"


def _tasks(side: Side, home: Home, limit: int) -> list[tuple[str, str]]:
    """Return the id and text of each of the side's tasks that ran in this fleet."""
    found = []
    for dispatch_id in side.dispatch_ids:
        path = home.instruction(dispatch_id)
        # The id may come from a commit's trailer, which anyone can write.
        if path.parent.parent == home.dispatches and (task := files.read_text(path).strip()):
            rest = f"\n(The rest is in {path})" if len(task) > limit else ""
            found.append((dispatch_id, task[:limit] + rest))
    return found
