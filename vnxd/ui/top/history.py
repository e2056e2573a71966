"""What `top` remembers: the latest receipts, and the trend of each terminal's present session."""

import contextlib
from collections import deque
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from pathlib import Path

from vnxd.client.status import StatusReport
from vnxd.core.model.status import TerminalStatus
from vnxd.ledger.reader import Reader, Row
from vnxd.ui.top.trend import Trend

LOOK_BACK = 5000
KEPT_RECEIPTS = 100
ROUTINE = ("terminal_launched", "terminal_stopped", "usage_recorded", "dispatch_assigned", "bootstrap_sent")
"""Receipts that tell a watcher nothing that the next one does not."""


class Feed:
    """The end of the ledger, and then what is added. No call costs more for a longer ledger."""

    def __init__(self, ledger: Path) -> None:
        self._ledger = ledger
        self._reader: Reader | None = None

    def read(self) -> list[Row]:
        if self._reader:
            return [row for _, row in islice(self._reader.new(), LOOK_BACK)]
        reader = Reader(self._ledger)
        rows = [row for _, row in islice(reader.backwards(), LOOK_BACK)]
        self._reader = reader
        return rows[::-1]


class History:
    def __init__(self) -> None:
        self.receipts: deque[Row] = deque(maxlen=KEPT_RECEIPTS)
        self._trends: dict[tuple[str, str | None], Trend] = {}

    def trend(self, terminal: TerminalStatus) -> Trend:
        return self._trends.setdefault((terminal.name, terminal.session_id), Trend())

    def take(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if row["event_type"] not in ROUTINE:
                self.receipts.append(row)
            with contextlib.suppress(KeyError, TypeError, ValueError):  # Many receipts give no size.
                at, tokens = datetime.fromisoformat(row["timestamp"]).timestamp(), int(row["context_tokens"])
                self._trends.setdefault((row["terminal"], row["session_id"]), Trend()).add(at, tokens)

    def sample(self, status: StatusReport) -> None:
        """Add a point to each trend, as receipts are few in mid-dispatch. Ended sessions are forgotten."""
        if not status.daemon.running or status.as_of is None:
            return
        self._trends = {(each.name, each.session_id): self.trend(each) for each in status.terminals}
        for terminal in status.terminals:
            if (tokens := terminal.context_tokens) is not None:
                self.trend(terminal).sample(status.as_of, tokens, working=terminal.state == "busy")
