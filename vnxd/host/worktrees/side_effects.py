"""Keeping what a check or the set-up writes in a worktree apart from the agent's changes.

`begin` stages the agent's work in an index of its own. `end` compares the worktree with that, and
also runs before any other step, in case the daemon was killed in between.
"""

import contextlib
import functools
import os
import shutil
from pathlib import Path

from vnxd.core.receipts import Kept
from vnxd.host import git
from vnxd.host.worktrees import inventory, protected, staging, under_review
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.set_aside import Folder, some_of

_INDEX = "vnxd-before"


def staged_work(directory: Path) -> Path:
    """Return the index that has the agent's work, from `begin` to `end`."""
    return git.directory_of(directory) / _INDEX


def _links(listed: Inventory) -> Path:
    """Return the directory with a hard link to each of the agent's ignored files, which no index has."""
    return Folder(listed.root, f".{listed.root.name}-before").path


def begin(listed: Inventory, *, setting_up: bool) -> None:
    end(listed)
    listed.record.foreign |= listed.stamps(listed.placeholders())
    for prefix in listed.repositories():
        directory = listed.root / prefix
        is_foreign = functools.partial(listed.is_foreign, prefix=prefix)
        staging.stage(directory, is_foreign, staging.copy_index(directory, staged_work(directory)))
    own = [path for path in listed.untracked(index=_INDEX) if not listed.is_foreign(path)]
    links = _links(listed)
    shutil.rmtree(links, ignore_errors=True)
    for path in listed.without_by_products(own):
        _link(listed.root / path, links / path)
    listed.record.before_command, listed.record.setting_up = own + listed.edited_clones(), setting_up
    listed.save()


def _link(source: Path, target: Path) -> None:
    with contextlib.suppress(OSError):  # The target exists, or the source is no file.
        if os.path.lexists(source):
            target.parent.mkdir(parents=True, exist_ok=True)
            os.link(source, target, follow_symlinks=False)


def end(listed: Inventory) -> None:
    """Undo the command's changes to the agent's work, and list its new files as foreign. Those stay."""
    protected.restore(listed)
    under_review.restore(listed)
    record = listed.record
    if record.before_command is None:
        return
    for prefix in listed.repositories():
        if staged_work(listed.root / prefix).exists():
            _undo(listed, prefix)
    own, links = set(record.before_command), _links(listed)
    for path in own:
        _link(links / path, listed.root / path)
    present = listed.fingerprints(path for path in listed.untracked(index=_INDEX) if path not in own)
    if record.setting_up and record.set_up is not None:
        written = (path for path, stamp in present.items() if record.foreign.get(path) != stamp)
        holding = {each for path in written for each in git.ancestry(path)}
        entries = {each.rstrip("/") for each in listed.untracked("--directory", index=_INDEX)}
        record.set_up = sorted({*record.set_up, *(entries & holding)})
    record.foreign |= present
    record.before_command = None
    listed.save()
    shutil.rmtree(links, ignore_errors=True)
    for prefix in listed.repositories():
        staged_work(listed.root / prefix).unlink(missing_ok=True)


def _undo(listed: Inventory, prefix: str) -> None:
    directory, index = listed.root / prefix, staged_work(listed.root / prefix)
    index.with_suffix(".lock").unlink(missing_ok=True)
    changed = git.paths(directory, "diff", "--name-only", "--no-renames", "--ignore-submodules", index=index)
    # A set-up may have narrowed a sparse checkout.
    hidden = (
        {each[2:] for each in git.paths(directory, "ls-files", "-t") if each[0] == "S"} if changed else ()
    )
    if not (changed := [path for path in changed if path not in hidden or (directory / path).exists()]):
        return
    branch, whole = listed.record.branch, [prefix + path for path in changed]
    folder = Folder(listed.root, branch or f"{listed.root.name}-setup")
    rewritten = [path for path in whole if os.path.lexists(listed.root / path)]
    if branch and not listed.record.setting_up:
        place = str(folder.next_place()) if rewritten else None
        folder.note(Kept(kind="check", path=some_of(whole), place=place))
    folder.take(rewritten)
    given = "".join(f"{path}\0" for path in changed)
    git.run(directory, "checkout-index", "--force", "-z", "--stdin", index=index, given=given)
    git.succeeds(directory, "update-index", "-q", "--refresh")


def forget_missing(listed: Inventory) -> bool:
    """Take the set-up's missing files out of the record, and return whether the set-up must run again."""
    gone = {path for path in listed.record.set_up or () if not os.path.lexists(listed.root / path)}
    if gone:
        listed.record.set_up = sorted(set(listed.record.set_up or ()) - gone)
    return any(not inventory.is_cache(listed.root / path) for path in gone)
