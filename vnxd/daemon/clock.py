"""The daemon's time."""

import time

from vnxd.core.model.values import Instant


class Clock:
    """Reads the steady clock and UTC together.

    Steady time starts out equal to UTC, so that the ledger's timestamps can be set beside it. The two come
    apart in a suspend or when the clock is set, so a steady time must never be stored.
    """

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def now(self) -> Instant:
        return Instant(
            steady=time.monotonic() + self._offset, utc=time.time(), utc_offset=time.localtime().tm_gmtoff
        )
