"""One thing that could be removed, and what the fleet still needs."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from vnxd.core.asks.inbox import open_asks
from vnxd.core.model.fleet import Fleet
from vnxd.host.replies import CleanedKind

InUse = dict[str, str]
"""Why each dispatch, branch, terminal and file is needed, by its id, name or path."""
LANDING = "landing"


@dataclass(frozen=True)
class Candidate:
    kind: CleanedKind
    name: str
    users: tuple[str, ...] = ()
    """It stays while any of these is `InUse`."""
    paths: tuple[Path, ...] = ()
    why_kept: str | None = None
    changed_at: float = 0.0
    tip: str | None = None
    """The commit at which a branch or a ref was judged."""
    squashed: bool = False

    def needed(self, in_use: InUse) -> str | None:
        return next((in_use[each] for each in self.users if each in in_use), None)


def in_use(fleet: Fleet) -> InUse:
    found: InUse = {}

    def note(why: str, *names: str | None) -> None:
        found.update(dict.fromkeys(filter(None, names), why))

    for each in fleet.dispatches.values():
        group = fleet.group_of(each)
        for before in (*each.after, *([group.last] if group and group.last else [])):
            note(f"{each.id} builds on it", before.dispatch_id, before.branch)
    queue = fleet.merge_queue
    moving = (each for target in queue.targets.values() if target.move for each in target.move.landings)
    for spec in (*queue.due, *moving, *(each.spec for each in queue.landings.values())):
        note("it is in the merge queue", spec.dispatch_id, spec.branch)
        note("the merge queue has work", LANDING)
    for each in fleet.dispatches.values():
        why = f"{each.id} is {each.state}"
        note(why, each.id, each.branch.name if each.branch else None, each.attempt.handover_path)
    for ask in open_asks(fleet, 0):
        note("it is still asked", ask.ask_id)
    for name, terminal in fleet.terminals.items():
        if out := terminal.checked_out:
            note(f"{name} has work to commit", name, out.branch, out.dispatch_id)
        if not terminal.gone or terminal.dispatch_id or terminal.parent_id:
            note(f"{name} is open", name, terminal.session.id if terminal.session else None)
        handovers = (each.handover_path for each in (terminal.rotation, terminal.session) if each)
        note(f"{name} goes on from it", terminal.undelivered_handover, *handovers)
    return found


def walk(paths: Iterable[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield these paths and all that is under them. No link is followed."""
    pending = list(paths)
    while pending:
        with contextlib.suppress(FileNotFoundError):
            path = pending.pop()
            yield path, path.lstat()
            pending += path.iterdir() if path.is_dir() and not path.is_symlink() else ()


def last_change(paths: Iterable[Path]) -> float:
    return max((status.st_mtime for _, status in walk(paths)), default=0.0)
