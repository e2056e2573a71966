"""A short digest of the files in a workspace, which is the same whenever they are."""

import contextlib
import hashlib
import heapq
import itertools
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from vnxd.host import files, git

_MOST_FILES = 20_000
_READ_FILES = 32
_READ_BYTES = 2**18
"""Only the newest files are read, if they are this small. Any other goes by its size and time."""


def of(directory: Path, essence: Callable[[str], str] = str) -> str:
    """Digest the last commit's tree and all that differs from it, or outside git the files themselves.

    `essence` takes out of a file's text whatever should not count as a change.
    """
    top, commit, listed = directory, "", [directory]
    if checkout := git.find(directory):
        with contextlib.suppress(git.GitError):  # There may be no commit yet.
            commit = git.run(directory, "rev-parse", "HEAD^{tree}")
        entries = git.paths(directory, "status", "--porcelain", "--no-renames", "--untracked-files=all")
        top, listed = checkout.top, [checkout.top / entry[3:] for entry in entries]
    contents: dict[Path, str] = {}
    small: dict[Path, int] = {}
    for path in itertools.islice(itertools.chain.from_iterable(map(_files, listed)), _MOST_FILES):
        try:
            found = path.lstat()
        except OSError:
            contents[path] = "gone"
            continue
        if not found.st_size and not found.st_mode & stat.S_IWUSR:
            continue  # A sandbox's placeholder, which lies there only while a command runs.
        contents[path] = f"{found.st_size} {found.st_mtime_ns}"
        if stat.S_ISREG(found.st_mode) and found.st_size <= _READ_BYTES:
            small[path] = found.st_mtime_ns
    for path in heapq.nlargest(_READ_FILES, small, key=small.__getitem__):
        contents[path] = essence(files.read_text(path))
    lines = sorted(f"{path.relative_to(top)}\0{content}" for path, content in contents.items())
    return hashlib.sha256(os.fsencode("\0".join([commit, *lines]))).hexdigest()[:12]


def _files(path: Path) -> Iterator[Path]:
    """Yield the path, or the files under it if it is a directory, as a submodule is."""
    if path.is_symlink() or not path.is_dir():
        yield path
        return
    for directory, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(directory, name) for name in sorted(names))
