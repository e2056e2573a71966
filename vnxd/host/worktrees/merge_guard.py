"""Examining an agent's resolution of a merge, for conflict markers and for a side that it has thrown away.

Only trees are compared, so it is all the same how a change was lost: by `-X ours`, a reset or an edit.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vnxd.core.effects import Examined
from vnxd.core.receipts import Dropped, Merge
from vnxd.host import git, text
from vnxd.host.worktrees import lost_changes
from vnxd.host.worktrees.lost_changes import Hunk, Surroundings

NAMED_FILES = 100
_MARKER = re.compile(r"^(?:(?:<{7,}|>{7,}|\|{7,})(?: .*)?|={7,})\r?$", re.M)
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.M)
LOCK_FILE = re.compile(r"(\.lock|\.lockb|-lock\.\w+|(^|/)go\.sum)$")
"""A tool writes these again from the merged manifest, so neither side's lines need be in the result."""
_SUBMODULE, _LINK = "160000", "120000"


class File(NamedTuple):
    """A file in one tree. It has no `blob` if that tree lacks it."""

    path: str
    blob: str | None
    mode: str


class Change(NamedTuple):
    before: File
    after: File


def examine(directory: Path, merge: Merge, tree: str) -> Examined:
    """Compare `tree` with the merge as git left it, and with each of its sides."""
    return _Guard(directory, merge, tree).run()


class _Guard:
    def __init__(self, directory: Path, merge: Merge, tree: str) -> None:
        self._directory, self._merge, self._tree = directory, merge, tree
        self._texts: dict[str, str] = {}
        self._edits = self._changes(merge.commit, tree)
        self._new_lines: set[str] = set()
        for before, after in self._edits.values():
            earlier = self._lines(before)
            self._new_lines.update(lost_changes.without_disabled(self._lines(after) - earlier, earlier))
        self._new_words = set(lost_changes.tokens(self._new_lines))

    def run(self) -> Examined:
        dropped = (
            Dropped(side.name, _named(self._lost(number))) for number, side in enumerate(self._merge.sides)
        )
        return Examined(
            _named({*self._unresolved(), *self._unsettled_names()}),
            tuple(each for each in dropped if each.files),
        )

    def _changes(self, old: str, new: str) -> dict[str, Change]:
        """Return what differs between two trees, by its path in the first. Renamed files are followed."""
        fields = iter(
            git.paths(self._directory, "diff-tree", "-r", "-M", "--ignore-submodules=none", old, new)
        )
        found = {}
        for header in fields:
            old_mode, new_mode, old_blob, new_blob, status = header[1:].split()
            path = next(fields)
            before = File(path, old_blob if status != "A" else None, old_mode)
            new_path = next(fields) if status[0] == "R" else path
            found[path] = Change(before, File(new_path, new_blob if status != "D" else None, new_mode))
        return found

    def _text(self, file: File) -> str:
        if not file.blob or file.mode == _SUBMODULE:
            return ""
        if file.blob not in self._texts:
            content = git.run(self._directory, "cat-file", "blob", file.blob)
            self._texts[file.blob] = "\0" if "\0" in content else content
        return self._texts[file.blob]

    def _lines(self, file: File) -> set[str]:
        return set(lost_changes.significant(self._text(file).split("\n")))

    def _unresolved(self) -> Iterator[str]:
        """Yield the files with more markers than the sides have, as a heading's underline may be one."""
        versions = [self._changes(self._merge.commit, each) for each in self._merge.versions]
        for path, (merged, _) in {path: each for found in versions for path, each in found.items()}.items():
            result = self._edits[path].after if path in self._edits else merged
            left = self._markers(result)
            for version in versions:
                left -= self._markers(version[path].after if path in version else merged)
            if left & self._markers(merged):
                yield result.path

    def _unsettled_names(self) -> Iterator[str]:
        """Yield the files that are still where git put them for want of a name, which leaves no marker.

        That is `name~side` where a directory has the name, and both names where two sides renamed one file.
        """
        commits = [side.commit for side in self._merge.sides]
        base = git.run(self._directory, "merge-base", "--octopus", *commits)
        sides, present = [self._changes(base, each) for each in commits], self._paths(self._tree)
        stand_ins = {path for path in self._paths(self._merge.commit) & present if "~" in path}
        yield from stand_ins.difference(*map(self._paths, commits)) if stand_ins else ()
        for path in {path for side in sides for path in side}:
            names = {side[path].after.path for side in sides if path in side} - {path}
            if len(names & present) > 1 and names.isdisjoint(self._edits):
                yield from names

    def _paths(self, tree: str) -> set[str]:
        return set(git.paths(self._directory, "ls-tree", "-r", "--name-only", tree))

    def _markers(self, file: File) -> Counter[str]:
        """Count the markers by their character, since a merge that is made again has other labels."""
        return Counter(line[:8].strip() for line in _MARKER.findall(self._text(file)))

    def _lost(self, number: int) -> set[str]:
        """Return the files in which the change of the side with that number is lost.

        Sides that have merged the same branches have several merge bases. Seen from one of them, what
        came from another looks like the side's own change, so only a loss seen from all of them counts.
        """
        commits = [side.commit for side in self._merge.sides]
        others = (each for at, each in enumerate(commits) if at != number)
        bases = git.run(self._directory, "merge-base", "--all", commits[number], *others).split()
        return set.intersection(*(set(self._lost_since(base, number)) for base in bases))

    def _lost_since(self, base: str, number: int) -> Iterator[str]:
        commits = [side.commit for side in self._merge.sides]
        *sides, merged, result = (
            self._changes(base, each) for each in (*commits, self._merge.commit, self._tree)
        )
        for path, (before, after) in sides[number].items():
            if LOCK_FILE.search(path):
                continue
            versions = [each[path].after if path in each else before for each in (*sides, merged, result)]
            if not before.blob and path in self._edits:  # It is new, so only the merge shows where it went.
                versions[-1] = self._edits[path].after
            is_shared = sum(path in each for each in sides) > 1
            if (is_shared or versions[-1] != versions[-2]) and self._is_lost(before, versions, number):
                yield after.path

    def _is_lost(self, base: File, versions: list[File], number: int) -> bool:
        *sides, merged, result = versions
        side = sides[number]
        if side.blob == base.blob:  # It was renamed, or made executable.
            return result == base
        if result.blob == side.blob:
            return False
        if any(each.mode in (_SUBMODULE, _LINK) or self._text(each) == "\0" for each in (base, *versions)):
            return result.blob in (None, base.blob, *(each.blob for each in sides))
        if not self._lines(side) and not self._lines(base):  # Such as an empty `__init__.py`.
            return result.blob == base.blob
        if base.blob and not all(each.blob for each in sides):
            # Where one side deletes what another edits, git leaves the edited file, and no marker.
            versions = [*sides, merged._replace(blob=None), result] if result.blob else versions
        before, after = (Counter(lost_changes.significant(self._split(each))) for each in (base, result))
        around = Surroundings(self._new_lines.union(after - before), self._new_words)
        hunks = [self._hunks(base, each) for each in versions]
        regions = lost_changes.regions(self._split(base), hunks)
        return any(lost_changes.is_lost(region, number, around) for region in regions)

    def _split(self, file: File) -> list[str]:
        return self._text(file).split("\n") if file.blob else []

    def _hunks(self, base: File, version: File) -> list[Hunk]:
        if base.blob == version.blob:
            return []
        lines = self._split(version)
        if not base.blob or not version.blob:
            return [Hunk(0, len(self._split(base)), lines)]
        options = ("-U0", "--inter-hunk-context=0", "--histogram", "--text", "--no-ext-diff", "--no-textconv")
        patch = git.run(self._directory, "diff", "--no-color", *options, base.blob, version.blob)
        spans = (
            (_span(old_first, old_count), _span(first, count))
            for old_first, old_count, first, count in _HUNK.findall(patch)
        )
        return [Hunk(old.start, old.stop, lines[new]) for old, new in spans]


def _span(first: str, count: str) -> slice:
    """Read a range from a hunk's header. An empty one names the line before it."""
    length = int(count or 1)
    start = int(first) - bool(length)
    return slice(start, start + length)


def _named(paths: set[str]) -> tuple[str, ...]:
    return tuple(map(text.visible, sorted(paths)[:NAMED_FILES]))
