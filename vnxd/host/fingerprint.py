"""A short digest of the files in a workspace, which is the same whenever they are."""

import contextlib
import hashlib
import itertools
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from vnxd.host import files, git

_MOST_FILES = 20_000
_READ_FILE_BYTES = 2**18
_READ_BYTES = 2**22
"""Past either limit a file goes by its size and time."""


def of(directory: Path, essence: Callable[[str], str] = str) -> str:
    """Digest the last commit's tree and all that differs from it, or outside git the files themselves.

    `essence` takes out of a file's text whatever should not count as a change.
    """
    digest, allowance = hashlib.sha256(), _READ_BYTES
    paths: Iterator[Path]
    if checkout := git.find(directory):
        with contextlib.suppress(git.GitError):  # There may be no commit yet.
            digest.update(git.run(directory, "rev-parse", "HEAD^{tree}").encode())
        listed = git.paths(directory, "status", "--porcelain", "--no-renames", "--untracked-files=all")
        paths = (path for entry in listed for path in _files(checkout.top / entry[3:]))
    else:
        paths = _files(directory)
    for path in sorted(itertools.islice(paths, _MOST_FILES)):
        try:
            found = path.lstat()
        except OSError:
            digest.update(os.fsencode(f"{path} is gone\0"))
            continue
        if not found.st_size and not found.st_mode & stat.S_IWUSR:
            continue  # A sandbox's placeholder, which lies there only while a command runs.
        content = f"{found.st_size} {found.st_mtime_ns}"
        if stat.S_ISREG(found.st_mode) and found.st_size <= min(_READ_FILE_BYTES, allowance):
            content, allowance = essence(files.read_text(path)), allowance - found.st_size
        digest.update(
            os.fsencode(f"{path.relative_to(checkout.top if checkout else directory)}\0{content}\0")
        )
    return digest.hexdigest()[:12]


def _files(path: Path) -> Iterator[Path]:
    """Yield the path, or the files under it if it is a directory, as a submodule is."""
    if path.is_symlink() or not path.is_dir():
        yield path
        return
    for directory, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(directory, name) for name in sorted(names))
