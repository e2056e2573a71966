"""Reading and writing files. A written file is whole or absent, even after a crash."""

import contextlib
import errno
import fcntl
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from vnxd.host import awake

MAX_WRITTEN_BYTES = 2**20
_TAIL_BUFFER_BYTES = 2**16
_LOCK_SECONDS = 120
_LOCK_POLL_SECONDS = 0.01


def write(path: Path, data: str | bytes, *, durable: bool = True, mode: int = 0o600) -> None:
    """Replace `path` in one step. With `durable`, it also survives a power cut."""
    import tempfile  # It is slow to load, and `status` writes nothing.

    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
            file.flush()
            os.fchmod(descriptor, mode)
            if durable:
                os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
    if durable:
        sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a file or directory against other processes that lock it, waiting for them if need be."""
    descriptor, deadline = os.open(path, os.O_RDONLY), awake.now() + _LOCK_SECONDS
    try:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if awake.now() > deadline:
                raise TimeoutError(None, "another vnxd command keeps it locked; end that one", path)
            time.sleep(_LOCK_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


def read_text(path: Path, limit_bytes: int = -1) -> str:
    """Read a regular file that others write, or return "" if there is none."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(limit_bytes).decode("utf-8-sig", errors="replace")
    except OSError:
        return ""


def read_written(path: Path) -> bytes:
    """Read a file that a person wrote and named. Raise OSError at once for a huge one, a device or a pipe."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) and not os.path.samestat(status, os.stat(os.devnull)):
            raise OSError(errno.EINVAL, "it is a device or a pipe; name a plain file", str(path))
        if len(data := file.read(MAX_WRITTEN_BYTES + 1)) > MAX_WRITTEN_BYTES:
            raise OSError(errno.EFBIG, f"it is over the limit of {MAX_WRITTEN_BYTES >> 20} MiB", str(path))
    return data


def unused(path: Path) -> Path:
    """Return `path`, or the first of `name-2.ext`, `name-3.ext` and so on that does not exist."""
    candidate, number = path, 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_name(f"{path.stem}-{number}{path.suffix}")
    return candidate


class Tail:
    """Hands out the lines that a file has gained, holding back one that is still being written."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path = path
        self.offset = offset
        self.found = False

    def lines(self, containing: bytes = b"") -> Iterator[bytes]:
        try:
            size = self.path.stat().st_size
            self.found = size >= self.offset
            if size <= self.offset:
                return
            with self.path.open("rb", buffering=_TAIL_BUFFER_BYTES) as file:
                file.seek(self.offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        return
                    self.offset += len(line)
                    if line.find(containing) >= 0:  # On bytes, `in` takes over twice as long.
                        yield line[:-1]
        except OSError:
            self.found = False
