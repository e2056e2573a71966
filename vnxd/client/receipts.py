"""Finding a receipt by its number, and following the ledger from there. None of this needs the daemon."""

import bisect
import mmap
import re
from itertools import islice

from vnxd.client.lookup import receipts_of
from vnxd.core.errors import VnxdError
from vnxd.host.files import Tail
from vnxd.host.paths import Home
from vnxd.ledger import reader
from vnxd.ledger.reader import Row

_OPENING = re.compile(rb'^\{"v":\d+,"seq":(\d+),', re.M)
_OPENS_AN_ASK = ("ask_opened", "dispatch_held", "landing_held", "terminal_waiting")


class Follower:
    """Hands out each receipt after the one numbered `after`, or without a number those that are to come."""

    def __init__(self, home: Home, after: int | None = None) -> None:
        last = next((row.get("seq", 0) for _, row in reader.Reader(home.ledger).backwards()), 0)
        if after is not None and after > last:
            raise VnxdError(f"cannot go on after receipt {after}: the ledger ends at {last}")
        self.after: int = last if after is None else after
        self._tail = Tail(home.ledger, _offset_after(home, self.after) if last else 0)

    def read(self, limit: int) -> list[tuple[bytes, Row]]:
        """Return the next lines and their receipts, of which there may be none yet."""
        return list(islice(reader.rows(self._tail.lines()), limit))


def _offset_after(home: Home, seq: int) -> int:
    with home.ledger.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = data.rfind(b"\n") + 1

        def is_past(offset: int) -> bool:
            return not (found := _OPENING.search(data, offset, end)) or int(found[1]) > seq

        following = _OPENING.search(data, bisect.bisect_left(range(end), True, key=is_past), end)
        return following.start() if following else end


def ask_history(home: Home, ask_id: str) -> list[Row]:
    """Return the receipt that opened an ask, and then those of its dispatch that name it. Else none."""
    if not (named := re.fullmatch("ask-([1-9][0-9]{0,17})", ask_id)):
        return []
    try:
        found = [row for _, row in Follower(home, int(named[1]) - 1).read(1)]
    except VnxdError:
        return []
    if not found or not (found[0]["event_type"] in _OPENS_AN_ASK or found[0].get("hold")):
        return []
    later = receipts_of(home, name) if (name := found[0].get("dispatch_id")) else []
    return found + [row for row in later if row.get("ask_id") == ask_id and row != found[0]]
