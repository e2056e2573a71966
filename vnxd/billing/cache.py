"""The bills of logs that have not changed since they were last read. It can be deleted at any time."""

import contextlib
import os
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from vnxd.billing import price_list
from vnxd.host import files, records

_KEPT_SECONDS = 30 * 86400
_SETTLING_NS = 50_000_000
_COARSE_SETTLING_NS = 3_000_000_000
"""A second change can leave a file's times as they were, if it comes within a tick of its file system."""

Stamp = tuple[int, int, int, int, int]


class _Stored(Struct, array_like=True):
    bills: dict[bytes, tuple[Stamp, Raw]] = {}
    prices: bytes = b""


def stamp(status: os.stat_result) -> Stamp:
    """Return the fields that show whether a file has changed. No program can set its ctime back."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def has_settled(status: os.stat_result) -> bool:
    """Return whether any change from now on is sure to alter the file's stamp."""
    tick_ns = _SETTLING_NS if status.st_ctime_ns % 10**9 else _COARSE_SETTLING_NS
    return time.time_ns() - status.st_ctime_ns > tick_ns


class Cache:
    """One file for one list of paths. It is ignored if it is damaged, or if other code wrote it.

    The time zone counts as part of the code, as it decides what a time without one means.
    """

    def __init__(self, given: Sequence[Path]) -> None:
        base = os.environ.get("XDG_CACHE_HOME", "")
        folder = Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "vnxd/usage")
        name = zlib.crc32(b"\0".join(os.fsencode(each.absolute()) for each in given))
        self._path = folder / f"{name:08x}"
        sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(records.__file__)]
        self._code = zlib.crc32(b"".join(each.read_bytes() for each in sources), time.timezone % 2**32)
        self._old, self._new = self._load(), _Stored()
        price_list.restore(self._old.prices)

    def get(self, path: str, status: os.stat_result) -> Raw | None:
        """Return a log's encoded bill, if the log is as it was."""
        entry = self._old.bills.get(key := os.fsencode(path))
        if not entry or entry[0] != stamp(status):
            return None
        self._new.bills[key] = entry
        return entry[1]

    def put(self, path: str, status: os.stat_result, bill: Raw) -> None:
        """Keep a bill. `status` is from before the reading, when the file had settled."""
        self._new.bills[os.fsencode(path)] = stamp(status), bill

    def save(self) -> None:
        """If the cache has changed, write this run's bills and prices, and remove expired cache files."""
        self._new.prices = price_list.learned()
        if self._new == self._old:
            return
        body = msgspec.msgpack.encode(self._new)
        with contextlib.suppress(OSError):  # Without a cache, the next run is only slower.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            files.write(self._path, self._checksum(body) + body, durable=False)
            for each in self._path.parent.iterdir():
                if time.time() - each.stat().st_mtime > _KEPT_SECONDS:
                    each.unlink()

    def _load(self) -> _Stored:
        with contextlib.suppress(OSError, msgspec.DecodeError), self._path.open("rb") as file:
            checksum, body = file.read(4), file.read()
            if checksum == self._checksum(body):
                return msgspec.msgpack.decode(body, type=_Stored)
        return _Stored()

    def _checksum(self, body: bytes) -> bytes:
        return zlib.crc32(body, self._code).to_bytes(4)
