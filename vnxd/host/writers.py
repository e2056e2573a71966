"""Finds out whether any process still has a file open for writing."""

import errno
import fcntl
import os
import signal
import stat
from pathlib import Path


def is_being_written(path: Path) -> bool:
    """Return whether a process has the file open for writing.

    Linux refuses a read lease exactly while one has. Elsewhere, each process is asked.
    """
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return False
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return False
    try:
        # A writer that arrives while the lease is held raises a signal. The default one is fatal.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except (OSError, AttributeError) as error:
        return getattr(error, "errno", None) == errno.EAGAIN or _held_open(path)
    finally:
        os.close(descriptor)
    return False


def _held_open(path: Path) -> bool:
    import psutil

    target = str(path.resolve())
    for process in psutil.process_iter():
        try:
            if any(
                each.path == target and getattr(each, "mode", "w") != "r" for each in process.open_files()
            ):
                return True
        except psutil.Error:
            continue
    return False
