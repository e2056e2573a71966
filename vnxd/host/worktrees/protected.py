"""Finding what a dispatch did to protected paths, and giving a check those paths as they were.

The dispatch's versions are moved out of the worktree while the check runs. A journal in the git directory
lists them, so that `restore` can bring them back after a crash at any point.
"""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from vnxd.host import files, git
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.set_aside import Folder

Change = Literal["changed", "removed", "added"]
_JOURNAL = "vnxd-protected.json"
_USUAL = (
    "tests/**",
    "test/**",
    "spec/**",
    "__tests__",
    "testdata",
    "test_*.py",
    "*_test.py",
    "*_test.go",
    "*.test.*",
    "*.spec.*",
    "src/test/**",
    "jest.config.*",
    "vitest.config.*",
)
PYTEST_FILES = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
"""A new one of these can deselect or fake any test, so they are worth protecting before they exist."""


def pathspecs(patterns: Iterable[str]) -> list[str]:
    """Spell patterns for git. As in `.gitignore`, one without a slash matches at any depth."""
    specs = []
    for pattern in patterns:
        magic, glob = ":(glob,exclude)" if pattern[0] == "!" else ":(glob)", pattern.removeprefix("!")
        glob = glob.rstrip("/")
        glob = glob.removeprefix("./").lstrip("/") if "/" in glob else f"**/{glob}"
        specs += [magic + glob, f"{magic}{glob}/**"]
    return specs


def matching(directory: Path, patterns: Iterable[str]) -> list[str]:
    """List the tracked files that the patterns match."""
    return git.paths(directory, "ls-files", "--", *pathspecs(patterns))


def propose(root: Path) -> list[str]:
    """Propose the patterns that cover a project's tests, or none if git has no tests there."""
    patterns, covered = [], set[str]()
    for pattern in _USUAL if git.commit_of(root, "HEAD") else ():
        if found := set(matching(root, [pattern])) - covered:
            patterns.append(pattern)
            covered |= found
    return [*patterns, *PYTEST_FILES] if any(path.endswith(".py") for path in covered) else patterns


def changes(
    listed: Inventory, staged: Path, directory: Path, patterns: Sequence[str], commit: str
) -> dict[str, Change]:
    """Return each protected path in which the work differs from the commit. `staged` is an index of the work.

    The patterns are relative to `directory`, and the paths to the top of the worktree.
    """
    specs, found = pathspecs(patterns), dict[str, Change]()
    options = ("--cached", "--name-status", "--no-renames", "--ignore-submodules")
    words = git.paths(directory, "diff-index", *options, commit, "--", *specs, index=staged)
    for status, path in zip(words[::2], words[1::2], strict=True):
        found[path] = "added" if status == "A" else "removed" if status == "D" else "changed"
    # A file that git ignores is on no branch, but the check would still find it.
    ignored = git.paths(directory, "ls-files", "--others", "--full-name", "--", *specs, index=staged)
    for path in listed.without_by_products(set(ignored).intersection(listed.record.before_command or ())):
        found.setdefault(path, "added")
    return found


def rewritten(directory: Path, patterns: Sequence[str], base: str, commit: str) -> list[str]:
    """List the protected files that a commit changes or removes, and the test runner's files that it adds."""
    options = ("-r", "--name-status", "--no-renames", "--ignore-submodules")
    words = git.paths(directory, "diff-tree", *options, base, commit, "--", *pathspecs(patterns))
    changed = zip(words[::2], words[1::2], strict=True)
    return [path for status, path in changed if status != "A" or os.path.basename(path) in PYTEST_FILES]


def swap(listed: Inventory, found: dict[str, Change], commit: str) -> None:
    """Put these paths as they are in the commit, until `restore`."""
    restore(listed)
    root, shelf = listed.root, _shelf(listed)
    written = [path for path, change in found.items() if change != "added"]
    in_the_way = set(filter(None, (_occupant(root, path) for path in found)))
    moved = sorted(path for path in in_the_way if in_the_way.isdisjoint(git.ancestry(os.path.dirname(path))))
    shutil.rmtree(shelf, ignore_errors=True)
    shelf.mkdir(parents=True)
    _write_journal(listed, moved, [])
    for number, path in enumerate(moved):
        (root / path).rename(shelf / str(number))
    _write_journal(listed, moved, written)
    index = listed.git_dir / "vnxd-protected"
    index.with_suffix(".lock").unlink(missing_ok=True)
    git.run(root, "read-tree", commit, index=index)
    given = "".join(f"{path}\0" for path in written)
    git.run(root, "checkout-index", "--force", "-z", "--stdin", index=index, given=given)
    index.unlink()
    for number, path in enumerate(moved):
        _mark_newer(root / path, _written_at(shelf / str(number)))


def is_swapped(listed: Inventory) -> bool:
    return (listed.git_dir / _JOURNAL).exists()


def restore(listed: Inventory) -> None:
    """Bring the dispatch's versions back, if `swap` has moved them out."""
    if not is_swapped(listed):
        return
    root, shelf = listed.root, _shelf(listed)
    moved, written = json.loads(files.read_text(listed.git_dir / _JOURNAL))
    written_at = {path: _written_at(root / path) for path in moved}
    for path in written:
        _remove(root / path)
        with contextlib.suppress(OSError):
            for parent in git.ancestry(os.path.dirname(path)):
                (root / parent).rmdir()
    _write_journal(listed, moved, [])
    for number, path in enumerate(moved):
        if os.path.lexists(kept := shelf / str(number)):
            _remove(root / path)
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            _mark_newer(kept, written_at[path])
            kept.rename(root / path)
    (listed.git_dir / _JOURNAL).unlink()
    shutil.rmtree(shelf, ignore_errors=True)


def _shelf(listed: Inventory) -> Path:
    return Folder(listed.root, f".{listed.root.name}-protected").path


def _write_journal(listed: Inventory, moved: list[str], written: list[str]) -> None:
    """Record the paths that go to the shelf, and those at which `restore` may delete what it finds."""
    files.write(listed.git_dir / _JOURNAL, json.dumps([moved, written]))


def _occupant(root: Path, path: str) -> str | None:
    """Return what takes up the path: itself, or a file or link that stands in place of a directory."""
    for each in _downwards(path):
        place = root / each
        if not os.path.lexists(place):
            return None
        if place.is_symlink() or not place.is_dir():
            return each
    return path


def _downwards(path: str) -> Iterator[str]:
    return reversed(list(git.ancestry(path)))


def _remove(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    elif os.path.lexists(place):
        place.unlink()


def _written_at(place: Path) -> float:
    return place.lstat().st_mtime if os.path.lexists(place) else 0.0


def _mark_newer(place: Path, than: float) -> None:
    """Date a file after the version that it replaces, or a tool would run what it compiled from that.

    Python compares whole seconds, and `make` and cargo rebuild only for a newer source.
    """
    if than and place.is_file() and not place.is_symlink():
        moment = max(time.time(), int(than) + 1)
        os.utime(place, (moment, moment))
