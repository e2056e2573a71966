"""The daemon's time."""

import asyncio
import time

from vnxd.core.model.values import Instant
from vnxd.host import awake


class Clock:
    """Reads the steady clock and UTC together.

    Steady time starts out equal to UTC, so that the ledger's timestamps can be set beside it. The two come
    apart while the daemon is frozen or asleep and when the clock is set, so a steady time is never stored.
    """

    def __init__(self) -> None:
        self._offset = time.time() - awake.now()

    def now(self) -> Instant:
        steady, utc = awake.now() + self._offset, time.time()
        offset = time.localtime(utc).tm_gmtoff
        offset_at_midnight = time.localtime(utc - (utc + offset) % 86400).tm_gmtoff
        return Instant(steady, utc, utc_offset=offset, put_forward=offset - offset_at_midnight)


class EventLoop(asyncio.SelectorEventLoop):
    """An event loop whose sleeps and timeouts count no time for which the daemon was away."""

    def __init__(self) -> None:
        super().__init__()
        self._beat()

    def time(self) -> float:
        return awake.now()

    def _beat(self) -> None:
        self.call_later(awake.BEAT_SECONDS, self._beat)
