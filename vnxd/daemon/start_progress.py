"""Telling `vnxd status`, systemd and the log how far a start has got."""

import os
import time

import structlog

from vnxd.daemon.notify import Notifier
from vnxd.host import starting
from vnxd.host.paths import Home

log = structlog.get_logger()
INTERVAL_SECONDS = 0.5
EXTENSION_SECONDS = 120
_STEP_PCT_IN_THE_LOG = 10


class StartProgress:
    def __init__(self, home: Home, notifier: Notifier) -> None:
        self._home, self._notifier = home, notifier
        self._due_at = time.monotonic() + INTERVAL_SECONDS
        self._logged_pct = -_STEP_PCT_IN_THE_LOG
        starting.note(home, os.getpid(), 0)

    def advance(self, done: int, total: int) -> None:
        """Take note of the bytes read. systemd waits for as long as this is called."""
        if (now := time.monotonic()) < self._due_at:
            return
        self._due_at, pct = now + INTERVAL_SECONDS, 100 * done // max(total, done, 1)
        starting.note(self._home, os.getpid(), pct)
        words = f"Reading the ledger: {pct}%"
        self._notifier.send(f"STATUS={words}", f"EXTEND_TIMEOUT_USEC={EXTENSION_SECONDS * 10**6}")
        if pct >= self._logged_pct + _STEP_PCT_IN_THE_LOG:
            self._logged_pct = pct
            log.info(words.lower())
