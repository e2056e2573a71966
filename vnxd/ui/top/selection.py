"""One cursor over the terminals and then the queue. It holds on to an item, not to a row."""

from vnxd.client.status import StatusReport
from vnxd.core.model.status import QueueEntry, TerminalStatus


class Selection:
    def __init__(self) -> None:
        self.terminal: TerminalStatus | None = None
        self.entry: QueueEntry | None = None
        self.row = 0
        """Where the item is, or where it was if it has gone."""
        self._terminals: list[TerminalStatus] = []
        self._queue: list[QueueEntry] = []
        self._key: tuple[str, str] | None = None

    @property
    def dispatch_id(self) -> str | None:
        item = self.terminal or self.entry
        return item.dispatch_id if item else None

    def follow(self, status: StatusReport) -> None:
        """Find the selected item in a new status.

        A dispatch is followed onto its terminal. If it ends, no neighbour inherits the next key.
        """
        self._terminals, self._queue = status.terminals, status.queue
        if self._key is None:
            self._select(0)
            return
        field, value = self._key
        self.terminal = self.entry = None
        for row, item in enumerate([*self._terminals, *self._queue]):
            if getattr(item, field, None) == value:
                self._select(row)
                return

    def move(self, rows: int) -> None:
        vacated = not (self.terminal or self.entry) and rows > 0
        self._select(self.row + rows - vacated)

    def switch(self) -> None:
        """Move to the head of the other list."""
        self._select(len(self._terminals) if self.terminal and self._queue else 0)

    def _select(self, row: int) -> None:
        count = len(self._terminals)
        if not count and not self._queue:
            return
        self.row = max(0, min(row, count + len(self._queue) - 1))
        if self.row < count:
            self.terminal, self.entry = self._terminals[self.row], None
            self._key = "name", self.terminal.name
        else:
            self.terminal, self.entry = None, self._queue[self.row - count]
            self._key = "dispatch_id", self.entry.dispatch_id
