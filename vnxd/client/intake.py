"""Waiting for the daemon to record a dispatch that was only just added."""

import time

from vnxd.host import lock
from vnxd.host.control import NotRunning
from vnxd.host.paths import Home

_PATIENCE_SECONDS = 5
_MOMENT_SECONDS = 2
_POLL_SECONDS = 0.02


def _is_unrecorded(home: Home, dispatch_id: str) -> bool:
    """Return whether its file still waits. Look in the order that a file moves, so as not to miss it."""
    name = f"{dispatch_id}.md"
    return (home.queue / name).exists() or any((each / name).exists() for each in home.intake.glob("*/"))


def await_intake(home: Home, dispatch_id: str) -> None:
    """Return once a dispatch that was only just added is in the ledger."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while "/" not in dispatch_id and _is_unrecorded(home, dispatch_id) and time.monotonic() < deadline:
        if not lock.holder(home):
            raise NotRunning(home, f"{dispatch_id} stays a file in the queue until `vnxd start`")
        time.sleep(_POLL_SECONDS)


def await_all(home: Home) -> int:
    """Give the daemon a moment to record what was only just added, and count the files that still wait."""
    deadline = time.monotonic() + _MOMENT_SECONDS
    while (count := _waiting_files(home)) and lock.holder(home) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return count


def _waiting_files(home: Home) -> int:
    queued = 0
    if any(home.queue.glob("*")):
        from vnxd.queue import scan  # It is slow to load, and the queue is mostly empty.

        queued = sum(1 for _ in scan.candidates(home.queue))
    return queued + sum(1 for _ in home.intake.glob("*/*"))
