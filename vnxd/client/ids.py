"""Finding the dispatch that the beginning of an id stands for."""

import contextlib
import os

from vnxd.client import shared_queue
from vnxd.core.errors import VnxdError
from vnxd.host.paths import Home
from vnxd.host.text import visible

NAMED = 8


def resolve(home: Home, given: str) -> str:
    """Return the one id that begins so. A whole id, and a name that begins none, come back as they are."""
    if not given or "/" in given or os.path.exists(home.dispatches / given):
        return given
    waiting = {path.stem for path in (*home.queue.glob("*.md"), *home.intake.glob("*/*.md"))}
    found = sorted({name for name in waiting if name.startswith(given)} | _recorded(home, given))
    if not found or given in found or _is_another_name(home, given):
        return given
    if found[1:]:
        more = f" and {len(found) - NAMED:,} more" if found[NAMED:] else ""
        raise VnxdError(visible(f"{given} could be {', '.join(found[:NAMED])}{more}; give more of the id"))
    return found[0]


def _recorded(home: Home, prefix: str) -> set[str]:
    """Return the ids that begin so. A reviewer, a repair or a fork's branch has no instruction of its own."""
    names = os.listdir(home.dispatches) if home.dispatches.is_dir() else []
    return {name for name in names if name.startswith(prefix) and home.instruction(name).exists()}


def _is_another_name(home: Home, given: str) -> bool:
    """Return whether this is the whole name of a refused file, or of a dispatch on another host."""
    if any(path.stem.rpartition(".")[0] == given for path in home.rejected.glob("*.reason")):
        return True
    with contextlib.suppress(VnxdError):
        return shared_queue.look_up(home, given) is not None
    return False
