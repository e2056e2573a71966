"""What an agent is told of the merge that it is to resolve.

It goes before whatever a prompt's own template gives, so that a user's copy of one cannot leave it out.
"""

import re

from vnxd.core.effects import Deliver
from vnxd.core.receipts import Side
from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.ledger import words as ledger_words
from vnxd.ledger.index import Index
from vnxd.prompts.library import Library

QUOTED_CHARACTERS = 60_000
"""Of all the sides' tasks together. A task that is over its share is cut, and its file is named."""
_REPAIR_ID = re.compile(r"\.repair-\d+$")


def write_repair_task(delivery: Deliver, home: Home, library: Library) -> None:
    """Give a repair its instruction, where any dispatch has one."""
    if delivery.repair:
        path = home.instruction(delivery.dispatch_id or "")
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write(path, library.render("repair.md", repair=delivery.repair))


def introduction(delivery: Deliver, home: Home, library: Library) -> str:
    """Describe the merge, with the text of each task on each side, or return nothing if there is none."""
    if not (merge := delivery.merge):
        return ""
    share = QUOTED_CHARACTERS // max(1, sum(len(side.dispatch_ids) for side in merge.sides))
    sides = [(side, _tasks(side, home, library, share)) for side in merge.sides]
    said = library.render(
        "merge.md", order=delivery, merge=merge, sides=sides, refusal=delivery.merge_refusal
    )
    return f"{said}\n\n"


def _tasks(side: Side, home: Home, library: Library, limit: int) -> list[tuple[str, str]]:
    """Return the id and the text of each of the side's tasks that ran in this fleet, with its additions."""
    found = []
    for dispatch_id in side.dispatch_ids:
        path = home.instruction(dispatch_id)
        # An id may come from a commit's trailer, which anyone can write.
        if (
            "/" in dispatch_id
            or _REPAIR_ID.search(dispatch_id)
            or not (task := files.read_text(path).strip())
        ):
            continue
        with Index(home.ledger) as index:
            additions = ledger_words.of_dispatch(index, dispatch_id)
        whole = library.render("side_task.md", task=task, additions=additions)
        if len(whole) > limit:
            files.write(path := path.with_name("with-additions.md"), whole, durable=False)
            whole = f"{whole[:limit]}\n(Cut here. All of it is in {path})"
        found.append((dispatch_id, whole))
    return found
