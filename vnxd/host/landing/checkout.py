"""The queue's own worktree, in which each check finds one commit's files, the dependencies, and no more."""

import fnmatch
import glob
import os
import re
from pathlib import Path

from vnxd.core.reasons import Reason
from vnxd.host import files, git
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.set_aside import Folder
from vnxd.host.worktrees.submodules import Submodules
from vnxd.host.worktrees.worktree import Worktree

_MANIFESTS = (
    "*.lock",
    "*-lock.*",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements*",
    "environment.y*ml",
    "go.mod",
    "Cargo.toml",
    "Gemfile",
    "pom.xml",
    "build.gradle*",
    ".gitmodules",
)
"""Files that name a project's dependencies. When one changes, the set-up runs again."""


class QueueCheckout:
    def __init__(self, path: Path, repository: Path) -> None:
        self.worktree = Worktree(path, repository)
        self._path, self._repository = path, repository

    @property
    def exists(self) -> bool:
        return (self._path / ".git").is_file() and (git.directory_of(self._path) / "index").exists()

    @property
    def _set_up_files(self) -> Path:
        """The file that lists what the set-up made and git does not ignore."""
        return git.directory_of(self._path) / "vnxd-setup-files"

    def switch(self, commit: str) -> Reason | None:
        """Check out the commit, and undo whatever an earlier check changed or left. Ignored files stay."""
        # Only a killed git can have left this lock.
        (git.directory_of(self._path) / "index.lock").unlink(missing_ok=True)
        changed = git.paths(self._path, "diff-index", "--name-only", commit, "--")
        git.run(self._path, "checkout", "--quiet", "--force", "--detach", commit, "--")
        kept = filter(None, files.read_text(self._set_up_files).split("\0"))
        patterns = ("--exclude=/" + re.sub(r"([*?\[\\ ])", r"\\\1", each) for each in kept)
        git.run(self._path, "clean", "--quiet", "--force", "--force", "-d", *patterns)
        self._forget_what_was_built_from(changed)
        return self._switch_submodules()

    def _forget_what_was_built_from(self, changed: list[str]) -> None:
        for path in (self._path / each for each in changed):
            # Python trusts a cached module whose source has the same size and was written in the same second.
            if path.suffix == ".py":
                for cached in (path.parent / "__pycache__").glob(f"{glob.escape(path.stem)}.*.pyc"):
                    cached.unlink(missing_ok=True)
            if any(
                fnmatch.fnmatch(name, each) for name in (path.name, path.parent.name) for each in _MANIFESTS
            ):
                self.worktree.set_up_stamp.unlink(missing_ok=True)

    def _switch_submodules(self) -> Reason | None:
        if not (self._path / ".gitmodules").exists():
            return None
        trouble = Submodules(Inventory(self._path), self._repository).follow(
            Folder(self._path, self._path.name)
        )
        restore = "git reset --quiet --hard && git clean --quiet --force -d"
        git.run(self._path, "submodule", "--quiet", "foreach", "--recursive", restore)
        return trouble

    def note_set_up(self, command: str) -> None:
        """Keep what the set-up has made from now on, and undo its changes to the commit's files."""
        made = git.paths(self._path, "ls-files", "--others", "--exclude-standard", "--directory")
        files.write(self._set_up_files, os.fsencode("\0".join(made)), durable=False)
        git.run(self._path, "reset", "--quiet", "--hard")
        files.write(self.worktree.set_up_stamp, command, durable=False)
