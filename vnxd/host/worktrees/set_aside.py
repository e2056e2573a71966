"""Moving what must leave a worktree, and is on no branch, to the home's `set-aside` directory."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import msgspec

from vnxd.core.receipts import Kept, Merge
from vnxd.host import files, git, text


class _Facts(msgspec.Struct):
    base_branch: str | None = None
    kept: list[Kept] = []
    merge: Merge | None = None
    """The merge that the branch's agent is to resolve, until its resolution has been accepted."""


class Folder:
    """Holds what is set aside for one branch, or for one change of a terminal's branch."""

    def __init__(self, worktree: Path, name: str) -> None:
        self._worktree = worktree
        self.root = worktree.parent.with_name("set-aside")
        self.path = self.root / name

    def take(self, paths: Iterable[str]) -> None:
        """Move these paths of the worktree into a new directory, so that nothing is overwritten."""
        target = self.next_place()
        for path in paths:
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self._worktree / path.rstrip("/"), target / path)
            with contextlib.suppress(OSError):
                for parent in git.ancestry(os.path.dirname(path.rstrip("/"))):
                    (self._worktree / parent).rmdir()

    def scratch(self, name: str) -> Path:
        """Return a free path on the worktree's file system, for work that is moved in once it is whole."""
        path = self.root / f".{self._worktree.name}-{name}"
        shutil.rmtree(path, ignore_errors=True)
        self.root.mkdir(exist_ok=True)
        return path

    def next_place(self) -> Path:
        return files.unused(self.path / "files")

    @property
    def place(self) -> str | None:
        """Return its path, if anything was moved to it."""
        return str(self.path) if (self.path / "files").exists() else None

    @property
    def facts(self) -> _Facts:
        return msgspec.json.decode(files.read_text(self.path / "facts.json") or "{}", type=_Facts)

    def _write(self, facts: _Facts) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        files.write(self.path / "facts.json", msgspec.json.encode(facts))

    def begin(self, base_branch: str | None) -> None:
        """Start the facts of a new branch, in place of those of a deleted one of its name."""
        self._write(_Facts(base_branch))

    def set_merge(self, merge: Merge | None) -> None:
        self._write(msgspec.structs.replace(self.facts, merge=merge))

    def forget(self, kind: str) -> None:
        """Drop the notes of one kind, which an earlier try may have left."""
        facts = self.facts
        if (rest := [each for each in facts.kept if each.kind != kind]) != facts.kept:
            self._write(msgspec.structs.replace(facts, kept=rest))

    def note(self, kept: Kept) -> None:
        """Remember what the branch lacks. It is noted before it is moved, so that a crash cannot hide it."""
        place = kept.place and text.visible(kept.place)
        facts, kept = self.facts, msgspec.structs.replace(kept, path=text.visible(kept.path), place=place)
        if kept not in facts.kept:
            facts.kept.append(kept)
            self._write(facts)


def some_of(paths: list[str]) -> str:
    return ", ".join(paths[:3]) + (f" and {len(paths) - 3} more" if paths[3:] else "")
