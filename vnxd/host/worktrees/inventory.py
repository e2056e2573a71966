"""Recording whose each untracked file in a worktree is: the dispatch's, the set-up's, or left from earlier.

Ignore rules cannot tell, as any dispatch may change them. So the files are listed when a dispatch
begins, and one is the dispatch's only if it is not on that list, or its content has changed since.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from vnxd.host import files, git
from vnxd.host.worktrees import placeholders, reflog

_FILE = "vnxd-files.json"
_COMPARED_BYTES = 64 * 2**20
"""A larger file is known by its stamp alone."""
_BY_PRODUCT = re.compile(
    r"(^|/)(node_modules|bower_components|site-packages|vendor|__pycache__|htmlcov|\.next|\.gradle"
    r"|\.[\w-]*cache|[^/]+\.egg-info)/|\.(py[co]|o|class|log|tsbuildinfo|coverage|DS_Store|\w*cache)$"
)
Stamp = list[int]
"""A file's size and time of writing. Both survive a move and a copy."""


@dataclasses.dataclass
class Record:
    foreign: dict[str, Stamp] = dataclasses.field(default_factory=dict)
    """The untracked files that the dispatch has not written, each with a digest after its stamp.

    A nested repository is one, ending in `/`.
    """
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
    merge_onto: str | None = None
    """The commit on which vnxd has laid out a merge for an agent."""
    merge_tree: str | None = None
    """The tree that it laid out. None while it does so, and once the merge is put away."""


class Inventory:
    def __init__(self, worktree: Path) -> None:
        self.root = worktree
        self.git_dir = git.directory_of(worktree)
        self._file = self.git_dir / _FILE
        stored = files.read_text(self._file)
        self.record = Record(**json.loads(stored or "{}"))
        if not stored:
            self.record = self._reconstruct()
            self.save()

    @staticmethod
    def exists(worktree: Path) -> bool:
        return (git.directory_of(worktree) / _FILE).exists()

    def save(self) -> None:
        files.write(self._file, json.dumps(vars(self.record)))  # It escapes names that are not UTF-8.

    def repositories(self, prefix: str = "") -> list[str]:
        """List the path prefixes of the worktree, which is empty, and of each checked-out submodule."""
        inner = git.checked_out_submodules(self.root / prefix)
        return [prefix, *(each for path in inner for each in self.repositories(f"{prefix}{path}/"))]

    def untracked(self, *options: str, index: str = "index") -> list[str]:
        """List the untracked paths, also in submodules. `index` names the file that says what is tracked."""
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

    def fingerprints(self, paths: Iterable[str]) -> dict[str, Stamp]:
        """Return each path's stamp and digest. A listed file is read again only if its stamp has changed."""
        known = self.record.foreign
        return {
            path: known[path] if now and known.get(path, [])[:2] == now else [*now, *self._digest(path)]
            for path, now in self.stamps(paths).items()
        }

    def _digest(self, path: str) -> list[int]:
        """Sum up a file, a link or the work in a repository as one number, or as none if it is unreadable."""
        place = self.root / path
        with contextlib.suppress(OSError, git.GitError):
            if path.endswith("/"):
                new = git.paths(place, "ls-files", "--others", "--exclude-standard")
                head, edits = git.run(place, "rev-parse", "HEAD"), git.run(place, "diff-index", "-p", "HEAD")
                content = ascii((head, edits, self.without_by_products(path + each for each in new))).encode()
            elif place.is_symlink():
                content = os.fsencode(os.readlink(place))
            elif place.is_file() and place.stat().st_size <= _COMPARED_BYTES:
                content = place.read_bytes()
            else:
                return []
            return [int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "big")]
        return []

    def is_foreign(self, path: str, prefix: str = "") -> bool:
        """Say whether the dispatch has not written the file. `prefix` is the submodule that `path` is in."""
        path = prefix + path
        known = self.record.foreign.get(path)
        if known is None or path.endswith("/") or path in self.record.instructions:
            return known is not None or path in self.record.instructions
        if (now := self.stamp(path)) in (None, known[:2]):
            return True
        # A stash, a rebase or a checkout writes a file again as it was.
        return bool(now and known[2:]) and known[2:] == self._digest(path)

    def edited_clones(self) -> list[str]:
        """List the repositories that the set-up made and in which the dispatch has changed something."""
        known = self.record.foreign
        clones = self.from_set_up(path for path in known if path.endswith("/") and known[path])
        return sorted(path for path in clones if self._digest(path) not in (known[path], []))

    def without_by_products(self, paths: Iterable[str]) -> list[str]:
        """Leave out caches, installed dependencies, compiled files and logs."""
        rest = [path for path in paths if not _BY_PRODUCT.search(path)]
        parents = {each for path in rest for each in git.ancestry(os.path.dirname(path))}
        caches = {each for each in parents if is_cache(self.root / each)}
        return [path for path in rest if caches.isdisjoint(git.ancestry(path))]

    def placeholders(self) -> set[str]:
        """List a sandbox's placeholders, as far as git does not ignore them."""
        return placeholders.among(self.root, self.untracked("--exclude-standard"))

    def from_set_up(self, paths: Iterable[str]) -> set[str]:
        made = set(self.record.set_up or ())
        return {path for path in paths if made and not made.isdisjoint(git.ancestry(path))}

    def _reconstruct(self) -> Record:
        """Return the record of a worktree that has none, as an earlier release leaves it."""
        record = Record(set_up=None if (self.git_dir / "vnxd-setup").exists() else [])
        log = files.read_text(self.git_dir / "logs/HEAD")
        moves = re.findall(r"^\w+ (\w+) .* (\d+) \S+\tcheckout: moving from \S+ to (vnxd/\S+)$", log, re.M)
        if head := git.commit_of(self.root, "HEAD"):
            reflog.mark(self.git_dir, head)
        if not moves or not files.read_text(self.git_dir / "HEAD").startswith("ref:"):
            record.foreign = self.fingerprints(self.untracked("--ignored", "--exclude-standard"))
            return record
        record.start, second, record.branch = moves[-1]
        # The log has the checkout's second. HEAD has its very moment, unless it has been written since.
        began = (self.git_dir / "HEAD").stat().st_mtime_ns
        began = began if began // 10**9 == int(second) else int(second) * 10**9
        older = (path for path in self.untracked() if (self.root / path).lstat().st_ctime_ns < began)
        record.foreign = self.fingerprints(path for path in older if not path.endswith("/"))
        return record


def stamp(path: str) -> Stamp | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return [] if path.endswith("/") else [status.st_size, status.st_mtime_ns]


def is_cache(directory: Path) -> bool:
    """Say whether a tool has marked the directory as one that it can make again."""
    markers = ("CACHEDIR.TAG", "pyvenv.cfg")
    return directory.name == "__pycache__" or any(os.path.exists(directory / name) for name in markers)
