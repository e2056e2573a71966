"""Finds the files in the queue directory that are fully written, and so may be taken."""

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from vnxd.core.reasons import Rejection
from vnxd.host import text
from vnxd.host.writers import is_being_written
from vnxd.queue import fields, formats, vnx
from vnxd.queue.fields import BadDispatch, Draft

QUIET_SECONDS = 0.1
"""How long a file must be unchanged.

It covers a script that builds one with `>>` after `>>`, closing it in between.
"""
DOUBT_SECONDS = 3.0
"""How long a file that does not parse must be unchanged. This is longer, as it may only be unfinished."""
RECHECK_SECONDS = 0.1
_COARSEST_TICK_NS = 2 * 10**9
_BUNDLE = (vnx.SPEC_NAME, vnx.INSTRUCTION_NAME)

_NOT_A_DISPATCH = re.compile(
    r"^[.#~]|~$|^4913$|^(?:thumbs\.db|desktop\.ini)$|___jb_\w+___$|:zone\.identifier$"
    r"|(?-i:^sed(?![a-z]+$)\w{6}$)"
    r"|\.(?:sw[a-p]|swx|te?mp|part|partial|filepart|(?:cr)?download|bak|orig|save|lock|kate-swp)"
    r"(?:\.(?!(?:md|txt|json|ya?ml)$)\w+)?$",
    re.I,
)


def candidates(queue: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield the queue's files in order of arrival, without editors' and downloaders' working files."""
    found = []
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(queue) as entries:
        for entry in entries:
            try:
                if not _NOT_A_DISPATCH.search(entry.name):
                    found.append((entry.name, entry.stat(follow_symlinks=False)))
            except FileNotFoundError:
                continue
    # A file that seems to come from the future came before the clock was set back.
    future_ns = time.time_ns() + _COARSEST_TICK_NS
    found.sort(key=lambda each: (each[1].st_ctime_ns < future_ns, arrival_ns(each[1]), each[0]))
    return ((queue / name, status) for name, status in found)


def arrival_ns(status: os.stat_result) -> int:
    """Return a file's place in the queue.

    The change time is also set by moving a file in, and `add` sets a later modification time where it must.
    """
    return max(status.st_ctime_ns, status.st_mtime_ns)


def load(path: Path) -> list[Draft]:
    """Read the dispatches in a file, or in a bundle's directory."""
    if not stat.S_ISDIR(path.lstat().st_mode):
        return formats.parse(path.name, read(path))
    parts = _parts(path)
    if not all(map(os.path.lexists, parts)):
        raise BadDispatch(
            Rejection.NOT_A_FILE, f"it is a directory, and no bundle of {' and '.join(_BUNDLE)}"
        )
    return formats.parse_bundle(*map(read, parts))


def _parts(path: Path) -> list[Path]:
    return [path / name for name in _BUNDLE]


def read(path: Path) -> bytes:
    mode = path.lstat().st_mode
    if not stat.S_ISREG(mode):
        kind = "a symbolic link" if stat.S_ISLNK(mode) else "not a plain file"
        raise BadDispatch(
            Rejection.NOT_A_FILE, f"{text.visible(path.name)} is {kind}; copy a plain file into the queue"
        )
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(formats.MAX_FILE_BYTES + 1)
    except PermissionError:
        raise BadDispatch(Rejection.UNREADABLE, "vnxd has no permission to read it") from None


def _pieces(path: Path, status: os.stat_result) -> list[tuple[Path, os.stat_result]]:
    found = [(path, status)]
    for part in _parts(path) if stat.S_ISDIR(status.st_mode) else ():
        with contextlib.suppress(OSError):
            found.append((part, part.lstat()))
    return found


def finished(queue: Path, now_utc: float, limit: int) -> tuple[list[Path], float | None]:
    """Return up to `limit` fully written files, and the seconds until another may be ready."""
    ready: list[Path] = []
    waits: list[float] = []
    for path, status in candidates(queue):
        if len(ready) == limit:
            return ready, 0.0
        pieces = _pieces(path, status)
        age = min(abs(now_utc - each.st_ctime) for _, each in pieces)
        if age < QUIET_SECONDS:
            waits.append(QUIET_SECONDS - age)
        elif any(is_being_written(each) for each, _ in pieces):
            waits.append(RECHECK_SECONDS)  # Closing a file raises no event.
        elif age < DOUBT_SECONDS and not _parses(path):
            waits.append(DOUBT_SECONDS - age)
        else:
            ready.append(path)
    return ready, min(waits, default=None)


def is_settled(path: Path, now_utc: float) -> bool:
    """Test again that a file is fully written, as in a large batch the scan may be a while ago."""
    return abs(now_utc - path.lstat().st_ctime) >= QUIET_SECONDS


def _parses(path: Path) -> bool:
    try:
        load(path)
    except (BadDispatch, OSError):
        return False
    return True


def stem(path: Path) -> str:
    """Return the id that a file gets unless it names one, and by which `after` can name it."""
    return fields.id_from(text.visible(path.name if path.is_dir() else path.stem))
