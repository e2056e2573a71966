"""Finding the dispatch that the beginning of an id stands for."""

import contextlib
import os

from vnxd.client import shared_queue
from vnxd.core import notation
from vnxd.core.errors import VnxdError
from vnxd.host.paths import Home
from vnxd.host.text import visible
from vnxd.ledger.index import Index

NAMED = 8


def resolve(home: Home, given: str) -> str:
    """Return the one id that begins so. A whole id, and a name that begins none, come back as they are."""
    if not given or "/" in given or os.path.exists(home.dispatches / given):
        return given
    waiting = {path.stem for path in (*home.queue.glob("*.md"), *home.intake.glob("*/*.md"))}
    with Index(home.ledger) as index:
        recorded = index.ids_beginning(given, NAMED + 1)
    found = sorted({*recorded, *(name for name in waiting if name.startswith(given))})
    if not found or given in found or _is_another_name(home, given):
        return given
    if found[1:]:
        more = " or others" if found[NAMED:] else ""
        raise VnxdError(visible(f"{given} could be {', '.join(found[:NAMED])}{more}; give more of the id"))
    return found[0]


def resolve_unless_terminal(home: Home, given: str) -> str:
    """Do as `resolve` does, for a command that also takes a terminal. `T1` never begins the id `T10-fix`."""
    with contextlib.suppress(ValueError):
        notation.parse_any_terminal(given)
        return given
    return resolve(home, given)


def _is_another_name(home: Home, given: str) -> bool:
    """Return whether this is the whole name of a refused file, or of a dispatch on another host."""
    if any(path.stem.rpartition(".")[0] == given for path in home.rejected.glob("*.reason")):
        return True
    with contextlib.suppress(VnxdError):
        return shared_queue.look_up(home, given) is not None
    return False
