"""Reading receipts as plain dictionaries, for people and scripts. Lines that are no receipt are skipped."""

import mmap
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from vnxd.host.files import Tail

Row = dict[str, Any]
_CHUNK_BYTES = 2**18
_ENVELOPE_BYTES = 160
"""Every line has its `event_type` within this many bytes of its start."""


def rows(lines: Iterable[bytes]) -> Iterator[tuple[bytes, Row]]:
    for line in lines:
        try:
            row = msgspec.json.decode(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(row, dict) and isinstance(row.get("event_type"), str):
            yield line, row


def everything(path: Path) -> Iterator[Row]:
    """Yield every receipt of the ledger, the oldest first."""
    return (row for _, row in rows(Tail(path).lines()))


class Block(NamedTuple):
    lines: list[bytes]
    end: int
    """The offset just after them."""
    ledger_size: int


def blocks(path: Path) -> Iterator[Block]:
    """Yield every whole line of the ledger, many at a time."""
    if not path.exists():
        return
    with path.open("rb", buffering=_CHUNK_BYTES) as file:
        size = os.fstat(file.fileno()).st_size
        while (found := file.readlines(_CHUNK_BYTES)) and found[-1].endswith(b"\n"):
            yield Block(found, file.tell(), size)
        yield Block(found[:-1], file.tell(), size)


class Reader:
    """Looks back from the end of the ledger as it is now, and follows what is added after that."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._end = 0
        if path.exists() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                self._end = data.rfind(b"\n") + 1
        self._tail = Tail(path, self._end)

    def backwards(self, containing: bytes = b"\n") -> Iterator[tuple[bytes, Row]]:
        """Yield lines and their receipts, the newest first. Those without `containing` are not decoded."""
        return rows(self._backwards(containing))

    def of_types(self, event_types: Iterable[str], containing: bytes) -> Iterator[Row]:
        """Yield the receipts of these types, the newest first. `containing` is in every one of them."""
        wanted = re.compile(f'"event_type":"(?:{"|".join(event_types)})"'.encode())
        lines = (line for line in self._backwards(containing) if wanted.search(line, 0, _ENVELOPE_BYTES))
        return (row for _, row in rows(lines))

    def _backwards(self, needle: bytes) -> Iterator[bytes]:
        if not self._end:
            return
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = self._end
            while (found := data.rfind(needle, 0, end)) >= 0:
                end = data.rfind(b"\n", 0, found) + 1
                yield data[end : data.find(b"\n", found)]

    def offset_after(self, line: bytes) -> int:
        """Return the offset just after this exact line, or 0 if the ledger does not have it."""
        if not self._end:
            return 0
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found = data.rfind(line + b"\n", 0, self._end)
        return found + len(line) + 1 if found >= 0 else 0

    def new(self) -> Iterator[tuple[bytes, Row]]:
        return rows(self._tail.lines())
