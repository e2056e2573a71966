"""The lock that allows one daemon for each home. The kernel drops it however its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from vnxd.core.errors import VnxdError
from vnxd.host.paths import Home

_PATIENCE_SECONDS = 0.5
_POLL_SECONDS = 0.02


@contextmanager
def exclusive(home: Home) -> Iterator[None]:
    descriptor = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS  # `holder` takes the lock for a moment to test it.
        while not _take(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise VnxdError(
                    f"vnxd is already running for {home.root} (pid {holder(home)}); see `vnxd status`"
                )
            time.sleep(_POLL_SECONDS)
        os.pwrite(descriptor, f"{os.getpid():<10}\n".encode(), 0)
        yield
    finally:
        os.close(descriptor)


def holder(home: Home) -> int | None:
    """Return the pid of the running daemon, if there is one."""
    try:
        descriptor = os.open(home.lock, os.O_RDONLY)
    except OSError:
        return None
    try:
        return None if _take(descriptor, fcntl.LOCK_SH) else int(os.read(descriptor, 32) or 0) or None
    finally:
        os.close(descriptor)


def _take(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
