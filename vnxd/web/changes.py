"""Telling the open pages when to look again, at a cost that does not grow with their number.

One task watches the ledger. Each time that it calls the pages is a *round*, in which the daemon is asked
once and each address is drawn once.
"""

import contextlib
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable
from typing import Any, TypeVar

import anyio
import msgspec

from vnxd.host import lock
from vnxd.host.paths import Home
from vnxd.ledger.reader import Reader

T = TypeVar("T")
POLL_SECONDS = 0.05
CLOCK_SECONDS = 3.0
"""The longest time between rounds, as a context, a screen and a waiting time change without a receipt."""
STEADY_RECEIPTS_A_SECOND = 3
BURST_RECEIPTS = 60
"""A daemon that is this far above the steady rate is busy, so rounds then come only by the clock."""
_LEAST_PAUSE_SECONDS = 0.1


class Changes:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._listeners = 0
        self._next_round = anyio.Event()
        self._news = b""
        self._shared: dict[Hashable, tuple[threading.Lock, list[Any]]] = {}
        self.closed = False
        """The server is stopping, so every stream ends."""

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` gave in this round, calling it if nothing has yet."""
        making, made = (self._shared if self._listeners else {}).setdefault(key, (threading.Lock(), []))
        with making:
            if not made:
                made.append(make())
        found: T = made[0]
        return found

    async def events(self) -> AsyncIterator[bytes]:
        """Yield a server-sent event for each round, with the dispatches that have new receipts."""
        self._listeners += 1
        try:
            upcoming = self._next_round
            yield b"retry: 1000\n\n"
            while not self.closed:
                await upcoming.wait()
                upcoming = self._next_round
                yield b"data: %s\n\n" % self._news
        finally:
            self._listeners -= 1

    def close(self) -> None:
        self.closed = True
        self._next_round.set()

    async def watch(self) -> None:
        while True:
            self._shared = {}
            await anyio.sleep(_LEAST_PAUSE_SECONDS)
            if self._listeners:
                await self._call_listeners()

    async def _call_listeners(self) -> None:
        reader, seen, excess, called_at = Reader(self._home.ledger), None, 0.0, time.monotonic()
        while self._listeners:
            waited = time.monotonic() - called_at
            if waited >= CLOCK_SECONDS or (excess < BURST_RECEIPTS and self._signs() != seen):
                earlier, seen, called_at = seen, self._signs(), time.monotonic()
                named = [row.get("dispatch_id") for _, row in reader.new()]
                excess = min(max(0, excess + len(named) - waited * STEADY_RECEIPTS_A_SECOND), BURST_RECEIPTS)
                ids = set(filter(None, named))
                self._call(list(ids) if earlier and earlier[0] == seen[0] else None)
                await anyio.sleep(_LEAST_PAUSE_SECONDS)
            await anyio.sleep(POLL_SECONDS)

    def _call(self, dispatch_ids: list[str] | None) -> None:
        """Begin a round. After the daemon has started or died, the news is not of single dispatches."""
        self._shared, self._news = {}, msgspec.json.encode(dispatch_ids)
        ending, self._next_round = self._next_round, anyio.Event()
        ending.set()

    def _signs(self) -> list[object]:
        """Return what changes with each receipt, each queued file, and each start or death of the daemon."""
        signs: list[object] = [lock.holder(self._home)]
        for path in (self._home.ledger, self._home.queue, self._home.sockets):
            with contextlib.suppress(OSError):
                signs.append(((found := path.stat()).st_mtime_ns, found.st_size))
        return signs
