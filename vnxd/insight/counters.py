"""Running totals over the whole ledger, for metrics. Each receipt is read once."""

import contextlib
from collections import Counter
from pathlib import Path

import msgspec

from vnxd.host.files import Tail


class _Counted(msgspec.Struct):
    event_type: str
    terminal: str = ""
    final: bool = False
    token_usage: dict[str, int] = {}
    cost_usd: float | None = None


_decode = msgspec.json.Decoder(_Counted).decode


class Counters:
    def __init__(self, ledger: Path) -> None:
        self._tail = Tail(ledger)
        self.events: Counter[tuple[str, str]] = Counter()
        """By event type and terminal."""
        self.endings: Counter[str] = Counter()
        """The final receipts of dispatches, by event type."""
        self.tokens: Counter[str] = Counter()
        self.cost_usd = 0.0

    def catch_up(self) -> None:
        for line in self._tail.lines():
            with contextlib.suppress(ValueError, RecursionError):  # A damaged line counts for nothing.
                receipt = _decode(line)
                self.events[receipt.event_type, receipt.terminal] += 1
                self.endings[receipt.event_type] += receipt.final
                self.cost_usd += receipt.cost_usd or 0
                for kind, count in receipt.token_usage.items():
                    self.tokens[kind] += count

    def count(self, event_type: str, terminal: str | None = None) -> int:
        found = self.events.items()
        return sum(n for (event, name), n in found if event == event_type and terminal in (None, name))
