"""How far a starting daemon has read its ledger, noted in a file as it cannot answer yet."""

import contextlib

from vnxd.host import files, lock
from vnxd.host.paths import Home


def note(home: Home, pid: int, pct: int) -> None:
    with contextlib.suppress(OSError):
        files.write(home.starting, f"{pid} {pct}", durable=False)


def clear(home: Home) -> None:
    with contextlib.suppress(OSError):
        home.starting.unlink()


def progress(home: Home) -> tuple[int, int] | None:
    """Return the pid of a daemon that is starting, and the percentage that it has read."""
    with contextlib.suppress(OSError, ValueError):
        pid, pct = map(int, files.read_text(home.starting).split())
        if pid == lock.holder(home):
            return pid, pct
    return None


def describe(pct: int) -> str:
    return f"is starting, and has read {pct}% of its ledger"
