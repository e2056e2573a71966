"""The faulty world on the real ledger, snapshot and archive, with two clocks that come apart."""

import contextlib
import re
import tempfile
from pathlib import Path
from unittest import mock

from tests.support.faulty_world import FaultyWorld
from vnxd.core import fold, inputs
from vnxd.core.errors import VnxdError
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.values import Instant
from vnxd.core.receipts import LedgerRepaired
from vnxd.ledger import checkpoints, lines, store
from vnxd.ledger.archive import Archive
from vnxd.ledger.chain import Walk


class StoredWorld(FaultyWorld):
    """Use it in a `with` block: its files exist only until that ends."""

    utc_offset = 0

    def __init__(self, policy):
        super().__init__(policy)
        self.skewed_snapshot_starts = 0
        """How many starts were compared whose snapshot was taken with the clocks apart."""
        # What each clock is ahead of `now`, in whole seconds so that no deadline is rounded.
        self._utc_ahead = self._steady_ahead = 0
        self._store = None
        self._torn_bytes = 0
        self._snapshot_skewed = False
        self._started_utc = 0.0
        self._instants = {}
        """When the running daemon recorded each `seq`."""

    def __enter__(self):
        self._stack = contextlib.ExitStack()
        self.path = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "receipts.ndjson")
        self._stack.enter_context(mock.patch("os.fsync", return_value=None))  # No power fails here.
        self._stack.callback(lambda: self._store and self._store.close())
        return self

    def __exit__(self, *error):
        self._stack.close()

    def instant(self):
        return Instant(self.now + self._steady_ahead, self.now + self._utc_ahead, self.utc_offset)

    def step_clock(self, seconds):
        """Move UTC alone, as a suspend or a correction does, and take a snapshot soon after."""
        self._utc_ahead += seconds
        self.clock_stepped = True
        self.set_back += [(self.now, -seconds)] * (seconds < 0)
        if self.submit(inputs.Tick()):
            self._later_in_daemon(20, self._snapshot)

    def retry(self, dispatch_id):
        if not self.state:
            return
        try:
            [whole] = self._archive().plan_retry(dispatch_id)
            self.submit(inputs.Arrived(self._archive().reopen(whole)))
        except VnxdError as refusal:
            if not re.search("it is (still|shared|after)", str(refusal)):
                raise

    def _archive(self):
        self._store.flush()
        return Archive(self.path, self.state.fleet)

    def _arrival(self, batch):
        return inputs.Arrived(self._archive().bind(batch, ()))

    def _record(self, decision):
        """Stage the receipts that come before any crash. They are flushed when the file is next read."""
        if decision.wake_at is not None:
            self._wake_at = decision.wake_at - self._steady_ahead
        if not decision.receipts:
            return True
        before = len(self.ledger)
        alive = super()._record(decision)
        count = len(self.ledger) - before
        written, lost = decision.receipts[:count], decision.receipts[count:]
        self._instants |= dict.fromkeys(range(before + 1, before + count + 1), decision.now)
        self._store.fleet.seq -= len(lost)
        self._store.stage(written, decision.now.utc)
        if lost and self.happens("torn_write"):
            self._tear(lines.encode(lost[0], len(self.ledger) + 1, decision.now.utc, "", lines.GENESIS))
        elif not lost and self.happens("snapshot"):
            self._snapshot()
        return alive

    def _snapshot(self):
        self._store.flush()
        self._store.snapshot()
        self._snapshot_skewed = self._utc_ahead != self._steady_ahead

    def _tear(self, line):
        self._store.flush()
        self._torn_bytes = 1 + self.unique() * 37 % (len(line) - 1)
        with self.path.open("ab") as file:
            file.write(line[: self._torn_bytes])

    def _open_ledger(self):
        self._steady_ahead, self._instants = self._utc_ahead, {}
        self._started_utc = self.instant().utc
        if self._store:
            if not self._torn_bytes:
                self._store.flush()
            self._store.close()
        self._store = None
        self._store = store.Ledger(self.path, self._started_utc, host="virtual")
        if self._torn_bytes:
            self.ledger.append((self.now, LedgerRepaired(fragment_bytes=self._torn_bytes)))
        elif self._snapshot_skewed:
            assert checkpoints.read_snapshot(self.path), "the snapshot cannot be read back"
            assert self._store.fleet == self.replay(), "a start from the snapshot differs from one without"
            self.skewed_snapshot_starts += 1
        self._torn_bytes, self._snapshot_skewed = 0, False
        return self._store.fleet

    def replay(self):
        """Fold the file's lines with no snapshot, once sure that they are the receipts that were recorded."""
        self._store.flush()
        fleet, walk = Fleet(), Walk(self.path)
        for entry, (_, recorded) in zip(walk, self.ledger, strict=True):
            assert entry.receipt == recorded, f"{recorded} was read back as {entry.receipt}"
            at = min(entry.utc, self._started_utc)
            instant = self._instants.get(entry.seq) or Instant(at, at)
            fold.apply(fleet, entry.receipt, instant.steady, instant.utc)
        assert walk.damage == []
        return fleet
