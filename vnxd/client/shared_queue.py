"""Asking the daemon about the queue that it shares with other hosts."""

import time
from collections.abc import Iterator

from vnxd.client.connection import ask
from vnxd.core.errors import VnxdError
from vnxd.host.paths import Home
from vnxd.host.replies import SharedDispatch
from vnxd.host.requests import LookUp, ReadMirror
from vnxd.ledger.reader import Row, rows

PAGE = 200


def look_up(home: Home, dispatch_id: str) -> SharedDispatch | None:
    """Return the shared dispatch of that id, if any. Raise if a shared queue cannot be asked."""
    return ask(home, LookUp(dispatch_id)).shared


def forgotten(dispatch_id: str) -> str:
    return (
        f"{dispatch_id} was shared, but no shared queue has it now: it ended more than cluster.keep ago, "
        "or NATS has lost it; see `vnxd ledger tail --all`"
    )


def is_elsewhere(row: Row) -> bool:
    """Return whether a dispatch whose latest receipt is this has gone on in the shared queue."""
    return row.get("event_type") in ("dispatch_shared", "dispatch_superseded")


class MirrorReader:
    """Every host's receipts, in the order in which they reached NATS. It is read like a `Reader`."""

    def __init__(self, home: Home) -> None:
        self._home = home
        span = ask(home, ReadMirror())
        self._first, self._next = max(1, span.first), span.last + 1

    def _page(self, first: int) -> list[bytes]:
        return [line.encode() for line in ask(self._home, ReadMirror(str(first))).lines]

    def backwards(self) -> Iterator[tuple[bytes, Row]]:
        for end in range(self._next, self._first, -PAGE):
            first = max(self._first, end - PAGE)
            yield from rows(reversed(self._page(first)[: end - first]))

    def new(self) -> Iterator[tuple[bytes, Row]]:
        """Yield the receipts since the last call. In an outage or a restart they wait for a later call."""
        try:
            while True:
                reply = ask(self._home, ReadMirror(str(self._next)))
                if not reply.first <= self._next <= reply.last + 1:  # Trimmed, or lost and begun anew.
                    self._next = max(1, reply.first)
                elif reply.lines:
                    self._next += len(reply.lines)
                    yield from rows(line.encode() for line in reply.lines)
                else:
                    return
        except VnxdError:
            time.sleep(1)
