"""Committing what lies in a worktree, with its submodules and nested repositories."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path

from vnxd.core.receipts import Kept
from vnxd.host import awake, git
from vnxd.host.worktrees import placeholders, side_effects, staging
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.reflog import Reflog
from vnxd.host.worktrees.set_aside import Folder, some_of
from vnxd.host.worktrees.submodules import Submodules
from vnxd.host.writers import is_being_written

STALE_LOCK_SECONDS = 2.0
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Saver:
    """Saves one piece of work. `branch` is where it is going, and `folder` takes what cannot go there."""

    def __init__(self, listed: Inventory, project: Path, branch: str, folder: Folder, message: str) -> None:
        self._listed, self._root, self._submodules = listed, listed.root, Submodules(listed, project)
        self._project, self._branch, self._folder, self._message = project, branch, folder, message

    def drop_foreign_commits(self, tip: str | None) -> str | None:
        """Take foreign files out of the commits at HEAD and at the branch's tip, and return the new tip."""
        listed, start = self._listed, self._listed.record.start
        if not start:
            return tip
        head, cleaned = git.run(self._root, "rev-parse", "HEAD"), dict[str | None, str]()
        for commit in {head, tip or head}:
            if paths := staging.foreign_in_commits(self._root, listed.is_foreign, start, commit):
                if unexpected := [path for path in paths if path not in listed.record.instructions]:
                    self._folder.note(Kept(kind="foreign", path=some_of(unexpected)))
                cleaned[commit] = staging.rewrite_without(self._root, paths, start, commit)
        if head in cleaned:
            git.run(self._root, "update-ref", "--no-deref", "HEAD", cleaned[head])
        return cleaned.get(tip, tip)

    def settle(self) -> None:
        """Clear away what a killed git, check or sandbox has left."""
        listed = self._listed
        for prefix in listed.repositories():
            unlock(git.directory_of(self._root / prefix) / "index.lock")
        placeholders.remove_config_lock(listed.git_dir.parents[1])
        if not git.commit_of(self._root, "HEAD"):  # It is on an orphan branch, or its branch was deleted.
            last = Reflog(self._root).visited[-1:] or [git.run(self._project, "rev-parse", "HEAD")]
            git.run(self._root, "update-ref", "--no-deref", "HEAD", *last)
        side_effects.end(listed)
        listed.record.foreign |= listed.fingerprints(
            listed.untracked() if listed.record.switching else listed.placeholders()
        )

    def stage(self, prefix: str = "") -> None:
        """Stage the agent's changes. Those in a submodule are committed there, and staged as its pointer."""
        directory, is_foreign = self._root / prefix, functools.partial(self._listed.is_foreign, prefix=prefix)
        staging.stage(directory, is_foreign)
        staging.unstage_foreign(directory, is_foreign, "HEAD")
        for name, pointer in git.checked_out_submodules(directory).items():
            head = self.save(f"{prefix}{name}/")
            if head != pointer and self._submodules.has_moved(prefix + name, head, pointer):
                staging.point(directory, name, pointer := head)
            if kept := self._submodules.keep(prefix + name, pointer, self._branch):
                self._folder.note(kept)

    def save(self, prefix: str = "", merged: Sequence[str] = ()) -> str:
        """Commit the agent's changes onto a detached HEAD, so that no branch moves, and return that.

        `merged` are the commit's further parents.
        """
        directory = self._root / prefix
        self.stage(prefix)
        head = staging.commit_index(directory, self._message, merged)
        for marker, operation in _OPERATIONS.items():
            if (git.directory_of(directory) / marker).exists() and not git.succeeds(
                directory, operation, "--quit"
            ):
                git.succeeds(directory, "am", "--quit")
        return head

    def set_aside_the_rest(self) -> None:
        """Move out the work that `save` could not commit, and name its place."""
        listed, folder = self._listed, self._folder
        for prefix in listed.repositories():
            for path in staging.nested_repositories(self._root / prefix):
                if (self._root / prefix / path).is_dir():
                    place, name = folder.next_place() / prefix / path, prefix + path.removesuffix("/.git")
                    folder.note(Kept(kind="history", path=name, place=str(place)))
                folder.take([prefix + path])
        strays, shown = self._submodules.stray_files(), listed.untracked("--exclude-standard")
        worktrees = [path[:-1] for path in shown if path.endswith("/") and not listed.is_foreign(path)]
        if clones := [path[:-1] for path in listed.edited_clones()]:
            listed.record.set_up = sorted({*(listed.record.set_up or ()), *clones})  # So that it runs again.
            listed.save()
        for path in (*strays, *worktrees, *clones):
            place = folder.next_place() / path
            folder.note(Kept(kind="files", path=path, place=str(place)))
            folder.take([path])
            if path in worktrees:
                git.succeeds(place, "worktree", "repair")
            elif path in strays:
                (self._root / path).mkdir(parents=True)


def unlock(lock: Path) -> None:
    """Remove the lock of a git command that was killed, once it is clear that none is running."""
    deadline = awake.now() + STALE_LOCK_SECONDS
    while lock.exists() and awake.now() < deadline:
        time.sleep(STALE_LOCK_SECONDS / 40)
    if lock.exists() and not is_being_written(lock):
        lock.unlink(missing_ok=True)
