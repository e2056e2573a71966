"""Two disposable files beside the ledger: the head says where it ended, and the snapshot holds its state."""

import functools
import os
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from vnxd import __version__
from vnxd.core.model.fleet import Fleet
from vnxd.host import files
from vnxd.ledger import limits, lines
from vnxd.ledger.chain import Position

T = TypeVar("T")
Signature = tuple[int, int, int]
_HEAD_BYTES = 256


class Head(Struct, frozen=True):
    position: Position
    signature: Signature
    """The file's signature after the last write.

    While it is the same, nobody else has touched the file, and it need not be read again.
    """


class Snapshot(Struct):
    """The fold of the ledger's lines up to `position`, at the times that the lines themselves give.

    It is never the running state, whose times are on a steady clock that stands still in a suspend.
    """

    position: Position
    fleet: Fleet
    latest_utc: float = 0.0


def signature(status: os.stat_result) -> Signature:
    return (status.st_ino, status.st_size, status.st_ctime_ns)


def _decode(data: bytes, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(data, type=kind)
    except ValueError:
        return None


def read_head(ledger: Path) -> Head | None:
    return _decode(files.read_text(ledger.with_name("head.json")).encode(), Head)


def write_head(ledger: Path, head: Head) -> None:
    """Note where the ledger ends. It is written in place and at a fixed size, to work on a full disk."""
    descriptor = os.open(ledger.with_name("head.json"), os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, msgspec.json.encode(head).ljust(_HEAD_BYTES - 1) + b"\n")
    finally:
        os.close(descriptor)


@functools.cache
def code_version() -> str:
    """Identify the code that defines and folds the state, so that a snapshot from any other is discarded.

    A version number would not do: it stays the same between two installs from git.
    """
    package = Path(__file__).parents[1]
    sources = sorted(path for layer in ("core", "ledger") for path in (package / layer).rglob("[!.]*.py"))
    return f"{__version__}/{lines.digest(b''.join(path.read_bytes() for path in sources))[:16]}"


def _header(body: bytes) -> bytes:
    return f"{code_version()} {lines.digest(body)}".encode()


def read_snapshot(ledger: Path) -> Snapshot | None:
    """Read the snapshot, unless it is damaged, or from other code, or from another ledger."""
    try:
        header, _, body = ledger.with_name("snapshot").read_bytes().partition(b"\n")
        snapshot = _decode(body, Snapshot) if header == _header(body) else None
        return snapshot if snapshot and _matches_ledger(ledger, snapshot.position) else None
    except OSError:
        return None


def _matches_ledger(ledger: Path, position: Position) -> bool:
    with ledger.open("rb") as file:
        size = min(position.offset, limits.MAX_LINE_BYTES + 2)
        file.seek(position.offset - size)
        tail = file.read(size)
    return tail.endswith(b"\n") and lines.digest(tail[:-1].rpartition(b"\n")[2]) == position.hash


def write_snapshot(ledger: Path, snapshot: Snapshot) -> None:
    body = msgspec.json.encode(snapshot)
    files.write(ledger.with_name("snapshot"), _header(body) + b"\n" + body, durable=False)
