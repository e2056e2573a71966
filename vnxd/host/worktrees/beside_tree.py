"""Telling whether a check finds more in a worker's worktree than a fresh checkout of the work would have."""

import os
import re
from pathlib import Path

from vnxd.host import git
from vnxd.host.worktrees import inventory, side_effects
from vnxd.host.worktrees.inventory import Inventory

_CACHE = re.compile(r"(^|/)(__pycache__|\.[\w-]*cache)/|(^|/)\.(coverage|DS_Store|\w*cache)$")


def holds_only_the_work(worktree: Path) -> bool:
    """Say whether all but the staged work is a cache, or is as the set-up left it.

    Anything else could be what lets a check pass: an ignored module from an earlier dispatch, a package
    that an agent installed by hand, or an empty directory. Call it between `side_effects.begin` and `end`.
    """
    try:
        listed = Inventory(worktree)
        return listed.record.before_command is not None and not _other_files(listed)
    except git.GitError:
        return False


def _other_files(listed: Inventory) -> list[str]:
    index = side_effects.staged_work(listed.root).name
    paths = listed.untracked(index=index)
    occupied = {each for path in paths for each in git.ancestry(path)}
    empty = [
        each for each in listed.untracked("--directory", index=index) if each.rstrip("/") not in occupied
    ]
    others = {
        path for path in (*paths, *empty) if not _CACHE.search(path)
    } - listed.record.instructions.keys()
    set_up_at = inventory.stamp(f"{listed.git_dir}/vnxd-setup") or []
    stamps = listed.stamps(listed.from_set_up(others))
    others -= {path for path, stamp in stamps.items() if stamp[1:] <= set_up_at[1:]}
    parents = {each for path in others for each in git.ancestry(os.path.dirname(path))}
    caches = {each for each in parents if _is_build_cache(listed.root / each)}
    return [path for path in others - listed.placeholders() if caches.isdisjoint(git.ancestry(path))]


def _is_build_cache(directory: Path) -> bool:
    """Say whether it is a cache, other than a virtual environment, whose packages no check makes again."""
    return inventory.is_cache(directory) and not (directory / "pyvenv.cfg").exists()
