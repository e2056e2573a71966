"""The daemon's side of the ledger: replay it, then append to it."""

import contextlib
import os
import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from vnxd.core import fold
from vnxd.core.errors import VnxdError
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.values import Usage
from vnxd.core.receipts import DispatchHeld, LedgerDamageAccepted, LedgerRepaired, Receipt
from vnxd.host import files, forked, text
from vnxd.ledger import checkpoints, lines
from vnxd.ledger.chain import Damage, Entry, Position, Progress, Walk
from vnxd.ledger.checkpoints import Head, Snapshot

SNAPSHOT_EVERY = 1000


class LedgerDamaged(VnxdError):
    def __init__(self, path: Path, damage: Damage) -> None:
        super().__init__(
            f"the ledger {path} is damaged at {damage}.\nNothing was changed. Restore it from a backup, "
            "or run `vnxd ledger accept` to go on past the damage, with unfinished dispatches held."
        )


def verify(path: Path) -> Walk:
    head = checkpoints.read_head(path)
    walk = Walk(path, last_written=head.position if head else None)
    for _ in walk:
        pass
    return walk


def replay(path: Path, now_utc: float) -> tuple[Fleet, Walk]:
    """Return the state that the ledger adds up to, and the walk that found any damage."""
    stored, walk = _fold_stored(path)
    return _state_at(now_utc, stored, path), walk


def _fold_stored(path: Path, progress: Progress | None = None) -> tuple[Snapshot, Walk]:
    """Fold the ledger, going on from the snapshot if nobody else has touched the file."""
    head, stored = checkpoints.read_head(path), None
    if head and path.exists() and checkpoints.signature(path.stat()) == head.signature:
        stored = checkpoints.read_snapshot(path)
    stored = stored or Snapshot(Position(), Fleet())
    walk = Walk(path, stored.position, head.position if head else None, progress)
    for entry in walk:
        _apply(stored.fleet, entry, entry.utc)
        if entry.utc > stored.latest_utc:
            stored.latest_utc = entry.utc
    stored.position = walk.position
    return stored, walk


def _state_at(now_utc: float, stored: Snapshot, path: Path, progress: Progress | None = None) -> Fleet:
    """Return a state to run on. If the clock has been set back, receipts from its future count as now."""
    if stored.latest_utc <= now_utc:
        with contextlib.suppress(ValueError):  # A sum may have outgrown JSON.
            return msgspec.json.decode(msgspec.json.encode(stored.fleet), type=Fleet)  # A quick deep copy.
    fleet = Fleet()
    for entry in Walk(path, progress=progress):
        _apply(fleet, entry, min(entry.utc, now_utc))
    return fleet


def _apply(fleet: Fleet, entry: Entry, at: float) -> None:
    fleet.seq = entry.seq - 1
    if entry.receipt:
        fold.apply(fleet, entry.receipt, at)
    fleet.seq = entry.seq


def _await_copy(result: Callable[[], bytes]) -> None:
    with contextlib.suppress(OSError):  # The snapshot is disposable.
        result()


class Ledger:
    """Appends to the ledger, as its only writer. Its methods block, so the daemon calls them in a thread."""

    def __init__(
        self,
        path: Path,
        now_utc: float,
        *,
        accept_damage: bool = False,
        host: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.path = path
        checkpoints.code_version()  # Now, before an upgrade can replace the files under a running daemon.
        self._stored, walk = _fold_stored(path, progress)
        self.fleet = _state_at(now_utc, self._stored, path, progress)
        self.damage = walk.damage
        if walk.damage and not accept_damage:
            raise LedgerDamaged(path, walk.damage[0])
        self._host = host or text.visible(socket.gethostname())
        self._unwritten = b"\n" if walk.unterminated else b""
        self._refused: lines.Unwritable | None = None
        self._snapshot_seq = 0
        self._saving: threading.Thread | None = None
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._signature = checkpoints.signature(os.fstat(self._descriptor))
        files.sync(path.parent)
        if walk.damage:
            # A receipt's number names launches and prompts, so none that was ever used is used again.
            self.fleet.seq = max(self.fleet.seq, walk.last_written.seq if walk.last_written else 0)
            bad = sorted({each.line for each in walk.damage} | {number for number, _ in walk.torn})
            accepted = LedgerDamageAccepted(lines=bad, detail=str(walk.damage[0]))
            self._record(accepted, now_utc)
            for name in self.fleet.dispatches:
                why, none = accepted.why, Usage()
                held = DispatchHeld(
                    dispatch_id=name, token_usage=none, cost_usd=0.0, reason=why.code, detail=why.detail
                )
                self._record(held, now_utc)
        elif walk.torn or walk.unterminated:
            self._record(LedgerRepaired(fragment_bytes=sum(size for _, size in walk.torn)), now_utc)

    def _record(self, receipt: Receipt, utc: float) -> None:
        fold.apply(self.fleet, receipt, utc)
        self.stage([receipt], utc)

    def stage(self, receipts: Sequence[Receipt], utc: float) -> None:
        """Encode receipts that `fleet` has just taken. They count only once `flush` has returned.

        If one cannot be written, none is, and nor is any later one: `fleet` is ahead of the ledger for good.
        """
        if self._refused:
            raise self._refused
        batch, decoded, at = [], [], self._stored.position
        for seq, receipt in enumerate(receipts, start=self.fleet.seq - len(receipts) + 1):
            try:
                line, receipt = lines.encode_readable(receipt, seq, utc, self._host, at.hash)
            except lines.Unwritable as error:
                self._refused = error
                raise
            at = Position(at.offset + len(line) + 1, at.line + 1, seq, lines.digest(line))
            batch.append(line + b"\n")
            decoded.append(Entry(seq, lines.envelope(line).timestamp.timestamp(), receipt))
        for entry in decoded:
            _apply(self._stored.fleet, entry, entry.utc)
            self._stored.latest_utc = max(self._stored.latest_utc, entry.utc)
        self._stored.position = at
        self._unwritten += b"".join(batch)

    def flush(self) -> None:
        """Write and sync the staged lines. After an OSError, call it again: it goes on where it stopped."""
        self.check()
        try:
            while self._unwritten:
                self._unwritten = self._unwritten[os.write(self._descriptor, self._unwritten) :]
            os.fsync(self._descriptor)
        finally:
            self._signature = checkpoints.signature(os.fstat(self._descriptor))
        with contextlib.suppress(OSError):
            checkpoints.write_head(self.path, Head(self._stored.position, self._signature))
        if self._stored.position.seq - self._snapshot_seq >= max(SNAPSHOT_EVERY, len(self.fleet.dispatches)):
            self.snapshot(wait=False)

    def touched(self) -> bool:
        try:
            return checkpoints.signature(self.path.stat()) != self._signature
        except FileNotFoundError:
            return True

    def check(self) -> None:
        """Raise LedgerDamaged if another process has changed the ledger. New metadata is no change."""
        if not self.touched():
            return
        before = checkpoints.signature(self.path.stat()) if self.path.exists() else None
        walk = verify(self.path)
        if walk.damage:
            raise LedgerDamaged(self.path, walk.damage[0])
        if not before or before[1] != self._signature[1]:
            raise LedgerDamaged(
                self.path, Damage(walk.position.line, "another process changed the end of the file")
            )
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND)
        os.close(self._descriptor)
        self._descriptor, self._signature = descriptor, before

    def snapshot(self, *, wait: bool = True) -> None:
        """Save what the written lines add up to, so that the next start need not read them.

        Without `wait`, a large state is saved by a forked copy, unless the last one is still at it.
        """
        if self._unwritten or (self._saving and self._saving.is_alive() and not wait):
            return
        if self._saving:
            self._saving.join()
        self._snapshot_seq = self._stored.position.seq
        if wait or not self.fleet.is_large:
            self._write_snapshot()
            return
        with contextlib.suppress(OSError):
            self._saving = threading.Thread(target=_await_copy, args=[forked.start(self._write_snapshot)])
            self._saving.start()

    def _write_snapshot(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            checkpoints.write_snapshot(self.path, self._stored)

    def close(self) -> None:
        if self._saving:
            self._saving.join()
        os.close(self._descriptor)
