"""Whose each untracked file in a worktree is: the running dispatch's, the set-up's, or left from earlier.

Ignore rules cannot tell, as any dispatch may change them. So the files are listed when a dispatch
begins, and one is the dispatch's only if it is not on that list, or has been written since.
"""

import dataclasses
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from vnxd.host import files, git
from vnxd.host.worktrees import placeholders

_FILE = "vnxd-files.json"
Stamp = list[int]
"""A file's size and time of writing. Both survive a move and a copy."""


@dataclasses.dataclass
class Record:
    foreign: dict[str, Stamp] = dataclasses.field(default_factory=dict)
    """The untracked files that the dispatch has not written. A nested repository is one, ending in `/`."""
    set_up: list[str] | None = dataclasses.field(default_factory=list)
    """The files and directories that the set-up made. None if it ran before vnxd recorded that."""
    instructions: dict[str, Stamp] = dataclasses.field(default_factory=dict)
    """The copies of the user's `CLAUDE.local.md`."""
    restored: list[str] = dataclasses.field(default_factory=list)
    """The ignored files and directories that the dispatch got from the work that it builds on."""
    submodules: dict[str, str] = dataclasses.field(default_factory=dict)
    """The commit at which vnxd left each."""
    branch: str | None = None
    start: str | None = None
    """These two are set from a dispatch's checkout to its commit."""
    rescued: str | None = None
    """The branch that got work from between dispatches, until a dispatch's receipt has named it."""
    switching: bool = False
    """A checkout has begun and not finished, so no untracked file is anybody's work."""
    before_command: list[str] | None = None
    """The dispatch's own untracked files, while a check or the set-up runs."""
    setting_up: bool = False


class Inventory:
    def __init__(self, worktree: Path) -> None:
        self.root = worktree
        self.git_dir = git.directory_of(worktree)
        self._file = self.git_dir / _FILE
        stored = files.read_text(self._file)
        self.record = Record(**json.loads(stored)) if stored else self._reconstruct()
        if not stored:
            self.save()

    @staticmethod
    def exists(worktree: Path) -> bool:
        return (git.directory_of(worktree) / _FILE).exists()

    def save(self) -> None:
        files.write(self._file, json.dumps(vars(self.record)))  # It escapes names that are not UTF-8.

    def repositories(self, prefix: str = "") -> list[str]:
        """The path prefixes of the worktree itself, which is empty, and of each checked-out submodule."""
        inner = git.checked_out_submodules(self.root / prefix)
        return [prefix, *(each for path in inner for each in self.repositories(f"{prefix}{path}/"))]

    def untracked(self, *options: str, index: str = "index") -> list[str]:
        """The untracked paths, also in submodules. `index` names the file that says what is tracked."""
        found = []
        for prefix in self.repositories():
            path = git.directory_of(self.root / prefix) / index
            listing = git.paths(
                self.root / prefix, "ls-files", "--others", *options, index=path if path.exists() else None
            )
            found += [prefix + each for each in listing]
        return found

    def stamp(self, path: str) -> Stamp | None:
        return stamp(f"{self.root}/{path}")

    def stamps(self, paths: Iterable[str]) -> dict[str, Stamp]:
        return {path: found for path in paths if (found := self.stamp(path)) is not None}

    def is_foreign(self, path: str, prefix: str = "") -> bool:
        """Whether the dispatch has not written the file. `prefix` is the submodule that `path` is in."""
        path = prefix + path
        known = self.record.foreign.get(path)
        return path in self.record.instructions or (known is not None and self.stamp(path) in (known, None))

    def placeholders(self) -> set[str]:
        """Those of a sandbox, as far as git does not ignore them."""
        return placeholders.among(self.root, self.untracked("--exclude-standard"))

    def from_set_up(self, paths: Iterable[str]) -> set[str]:
        made = set(self.record.set_up or ())
        return {path for path in paths if made and not made.isdisjoint(git.ancestry(path))}

    def _reconstruct(self) -> Record:
        """The record of a worktree that has none, as an earlier release leaves it."""
        record = Record(set_up=None if (self.git_dir / "vnxd-setup").exists() else [])
        log = files.read_text(self.git_dir / "logs/HEAD")
        moves = re.findall(r"^\w+ (\w+) .* (\d+) \S+\tcheckout: moving from \S+ to (vnxd/\S+)$", log, re.M)
        if not moves or not files.read_text(self.git_dir / "HEAD").startswith("ref:"):
            record.foreign = self.stamps(self.untracked("--ignored", "--exclude-standard"))
            return record
        record.start, second, record.branch = moves[-1]
        # The log has the checkout's second. HEAD has its very moment, unless it has been written since.
        began = (self.git_dir / "HEAD").stat().st_mtime_ns
        began = began if began // 10**9 == int(second) else int(second) * 10**9
        older = (path for path in self.untracked() if (self.root / path).lstat().st_ctime_ns < began)
        record.foreign = self.stamps(path for path in older if not path.endswith("/"))
        return record


def stamp(path: str) -> Stamp | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return [] if path.endswith("/") else [status.st_size, status.st_mtime_ns]


def is_cache(directory: Path) -> bool:
    """Whether a tool has marked the directory as one that it can make again."""
    markers = ("CACHEDIR.TAG", "pyvenv.cfg")
    return directory.name == "__pycache__" or any(os.path.exists(directory / name) for name in markers)
