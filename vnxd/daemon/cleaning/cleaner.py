"""Going through all that could be removed, and removing each thing that nothing needs at that moment."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from vnxd.daemon.cleaning import branches, records, worktrees
from vnxd.daemon.cleaning.candidate import Candidate, InUse, walk
from vnxd.host import git, text
from vnxd.host.paths import Home
from vnxd.host.replies import CleanedItem

T = TypeVar("T")


class Standstill(Protocol):
    def __call__(self, act: Callable[[InUse], T], /) -> T:
        """Call `act` with what the fleet needs, and keep the fleet from needing more meanwhile."""


@dataclass
class Cleaner:
    home: Home
    standstill: Standstill
    keep_seconds: float
    """How long records are kept. 0 is for ever."""
    dry_run: bool = False
    scheduled: bool = False
    """Nobody has asked for it. Then only what is older than `keep_seconds` goes, and handovers do too."""

    def run(self) -> list[CleanedItem]:
        """Return what was removed and what was kept, but for the records and run files that were kept."""
        found, staying = [], set[str]()
        for each in self._candidates(staying):
            young = time.time() - each.changed_at < self.keep_seconds
            waits = young and (self.scheduled or each.kind == "record")
            item = CleanedItem(each.kind, each.name, 0, "it is recent") if waits else self._clean(each)
            if item.kept and each.kind == "branch":
                staying.add(each.name)
            if not (item.kept and each.kind in ("record", "run_files")):
                found.append(item)
        if not self.dry_run:
            _delete(self._trash)
        return found

    @property
    def _trash(self) -> Path:
        return self.home.path / "trash"

    def _candidates(self, staying: set[str]) -> Iterator[Candidate]:
        """Judge each thing just before its turn, so that `staying` has the kept branches when it is used."""
        home, has_git = self.home, git.find(self.home.root)
        if has_git:
            yield from branches.judge(home, self._in_use())
            yield from worktrees.idle(home, self._in_use())
            yield from worktrees.set_aside(home, staying)
        yield from records.run_files(home)
        if self.keep_seconds:
            yield from records.of_past_work(home, staying)
            yield from records.handovers(home) if self.scheduled else ()
            yield from branches.cleaned_refs(home.root) if has_git else ()

    def _in_use(self) -> InUse:
        return self.standstill(lambda in_use: in_use)

    def _clean(self, candidate: Candidate) -> CleanedItem:
        size, why = 0, candidate.why_kept
        if not why:
            size = sum(status.st_blocks * 512 for _, status in walk(candidate.paths))
            why = self.standstill(lambda in_use: candidate.needed(in_use) or self._remove(candidate))
        return CleanedItem(
            candidate.kind, text.visible(candidate.name), 0 if why else size, why and text.visible(why)
        )

    def _remove(self, candidate: Candidate) -> str | None:
        """Remove it, or say why not. Files are only moved, as the fleet stands still meanwhile."""
        if self.dry_run:
            return None
        try:
            if candidate.kind == "branch":
                return branches.delete(self.home.root, candidate)
            if candidate.tip:
                git.run(self.home.root, "update-ref", "-d", candidate.name, candidate.tip)
            self._trash.mkdir(mode=0o700, exist_ok=True)
            for path in filter(os.path.lexists, candidate.paths):
                if path.is_relative_to(self.home.path):
                    path.rename(Path(tempfile.mkdtemp(dir=self._trash), "it"))
                else:  # A worktree's entry in the repository.
                    _delete(path)
        except (git.GitError, OSError) as error:
            return text.one_line(str(error), 300)
        return None


def _delete(directory: Path) -> None:
    for path, _ in walk([directory]):  # Go makes its module cache read-only.
        if path.is_dir() and not path.is_symlink():
            path.chmod(0o700)
    shutil.rmtree(directory, ignore_errors=True)
