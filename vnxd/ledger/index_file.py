"""Keeping the index's SQLite file level with the ledger.

Whoever opens it adds the lines that it lacks, so it needs no daemon. It has a rollback journal, as SQLite
cannot read a write-ahead log in a read-only directory. A process that cannot write it works on a copy.
"""

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from vnxd.core import lifecycle
from vnxd.core.errors import VnxdError
from vnxd.ledger import checkpoints, index_writer, summary
from vnxd.ledger.chain import Progress

NAME = "index.sqlite"
CHUNK_BYTES = 2**22
"""This much of the ledger is added in one transaction, so an interrupted rebuild goes on where it stopped."""
BUSY_SECONDS = 2.0
"""How long another process may keep the file locked without getting any further."""
_MAX_FAILURES = 4
_UNWRITABLE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)
_SOURCES = (__file__, index_writer.__file__, summary.__file__, lifecycle.__file__)
VERSION = zlib.crc32(b"".join(Path(each).read_bytes() for each in _SOURCES)) >> 1
"""Identifies the code that fills the index. A number would have to be remembered with each change."""


class Unusable(Exception):
    """The index is damaged, or of another version, or of another ledger."""


class _Covered(msgspec.Struct, frozen=True):
    """The part of the ledger that the index has."""

    size: int = 0
    checksum: int = 0
    last_line_size: int = 0
    last_line_checksum: int = 0
    signature: checkpoints.Signature | None = None
    """The ledger's, when it was last known to begin with those bytes."""


class IndexFile:
    def __init__(self, ledger: Path, progress: Progress | None = None, *, thorough: bool = False) -> None:
        """Open the index and bring it up to date. With `thorough`, check every byte of it and the ledger."""
        self._ledger, self._path, self._progress = ledger, ledger.with_name(NAME), progress
        self._private, self._failures = False, 0
        self._database = self._connect()
        self._verified, self._thorough = False, thorough
        self.catch_up()

    def close(self) -> None:
        self._database.close()

    __del__ = close

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Return all rows at once, as an open cursor would keep other processes from writing."""
        return self._database.execute(sql, parameters).fetchall()

    def catch_up(self) -> None:
        """Add the lines that the ledger has gained."""
        stalled_at = None
        while True:
            try:
                if not self._verified:
                    self._verify()
                    self._verified = True
                if not self._add_chunk():
                    return
            except (Unusable, sqlite3.Error, ValueError) as error:
                with contextlib.suppress(sqlite3.Error):
                    self._database.rollback()
                if _code(error) == sqlite3.SQLITE_BUSY and stalled_at != (changed := self._last_change()):
                    stalled_at = changed
                else:
                    self._recover(error)

    def repair(self, error: Exception) -> None:
        """Make the index whole again after a query has failed with this error."""
        self._recover(error)
        self.catch_up()

    def _last_change(self) -> int | None:
        return self._path.stat().st_mtime_ns if self._path.exists() else None

    def _connect(self) -> sqlite3.Connection:
        with contextlib.suppress(OSError, sqlite3.Error):
            # A file that root made would be of no use to the ledger's owner.
            if not self._path.exists() and self._ledger.stat().st_uid == os.geteuid():
                self._path.touch(mode=0o600, exist_ok=False)  # SQLite would let everyone read it.
        with contextlib.suppress(sqlite3.Error):
            return _open(f"{self._path.absolute().as_uri()}?mode=rw")
        self._private = True
        return _open(":memory:")

    def _recover(self, error: Exception) -> None:
        """Go on with a copy if the file only cannot be written, and otherwise with an empty index."""
        self._failures += 1
        if self._failures > _MAX_FAILURES:
            raise VnxdError(f"cannot index {self._ledger}: {error!r}; please report this")
        copies = _code(error) in _UNWRITABLE and not self._private
        with contextlib.closing(self._database) as old:
            if self._private or copies or self._failures > 1 or not self._discard():
                self._database, self._private = _open(":memory:"), True
            else:
                self._database = self._connect()
            if copies:
                with contextlib.suppress(sqlite3.Error):
                    old.execute("BEGIN")
                    old.execute("SELECT * FROM progress").fetchall()  # `backup` would wait for ever.
                    old.backup(self._database)

    def _discard(self) -> bool:
        with contextlib.suppress(OSError):
            self._path.with_name(f"{NAME}-journal").unlink(missing_ok=True)
            self._path.unlink(missing_ok=True)
            return True
        return False

    def _covered(self) -> _Covered | None:
        """Say what the index has, or return None if it is new."""
        if not (version := self.query("PRAGMA user_version")[0][0]):
            return None
        if version != VERSION or not (rows := self.query("SELECT covered FROM progress")):
            raise Unusable
        return msgspec.json.decode(rows[0][0], type=_Covered)

    def _verify(self) -> None:
        """Compare all that is covered with the ledger, unless only the daemon has written to that."""
        if not (covered := self._covered()) or not self._ledger.exists():
            return
        signature, head = checkpoints.signature(self._ledger.stat()), checkpoints.read_head(self._ledger)
        if not self._thorough and signature in (covered.signature, head and head.signature):
            return
        checksum = 0
        with self._ledger.open("rb") as file:
            while block := file.read(min(CHUNK_BYTES, covered.size - file.tell())):
                checksum = zlib.crc32(block, checksum)
        broken = self._thorough and self.query("PRAGMA integrity_check") != [("ok",)]
        if broken or checksum != covered.checksum:
            raise Unusable
        if signature != covered.signature:
            with contextlib.suppress(sqlite3.OperationalError):  # Then it is compared again the next time.
                now = msgspec.json.encode(msgspec.structs.replace(covered, signature=signature))
                before = msgspec.json.encode(covered)
                self.query("UPDATE progress SET covered = ? WHERE covered = ?", (now, before))

    def _read_on(self, covered: _Covered, size: int) -> tuple[list[bytes], checkpoints.Signature | None]:
        """Return the next whole lines of the ledger, and its signature."""
        if not self._ledger.exists():
            if covered.size:
                raise Unusable
            return [], None
        with self._ledger.open("rb") as file:
            signature = checkpoints.signature(os.fstat(file.fileno()))
            file.seek(covered.size - covered.last_line_size)
            if zlib.crc32(file.read(covered.last_line_size)) != covered.last_line_checksum:
                raise Unusable
            found = file.readlines(size)
        return found if not found or found[-1].endswith(b"\n") else found[:-1], signature

    def _add_chunk(self) -> bool:
        """Add the next lines in one transaction, and return False if there were none."""
        if (covered := self._covered()) and not self._read_on(covered, 1)[0]:
            return False
        self.query("BEGIN IMMEDIATE")
        if not (covered := self._covered()):  # Asked again, as another process may have come first.
            covered = _Covered()
            for statement in (*index_writer.TABLES, f"PRAGMA user_version = {VERSION}"):
                self.query(statement)
        new, signature = self._read_on(covered, CHUNK_BYTES)
        if new:
            index_writer.add(self._database, new, covered.size)
            text, last = b"".join(new), new[-1]
            checksum = zlib.crc32(text, covered.checksum)
            covered = _Covered(covered.size + len(text), checksum, len(last), zlib.crc32(last), signature)
        self.query("REPLACE INTO progress (rowid, covered) VALUES (1, ?)", (msgspec.json.encode(covered),))
        self.query("COMMIT")
        if self._progress and signature:
            self._progress(covered.size, signature[1])
        return True


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _open(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
