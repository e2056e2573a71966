"""The work that a bare `vnxd wait` answers for: all since the queue was last empty.

A quick failure can empty the queue between two `vnxd add`s of one script. So the work before a short
gap counts too, unless a `wait` had already reported it.
"""

import contextlib
import json
from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path

from vnxd.host.paths import Home
from vnxd.ledger.reader import Reader, Row
from vnxd.queue import fields

SHORT_GAP_SECONDS = 10
MAX_SHORT_GAPS = 1000
_OPENINGS = ("dispatch_queued", "dispatch_retried", "fork_branch_opened", "repair_opened")
_ENDINGS = ("dispatch_completed", "dispatch_failed", "dispatch_cancelled", "dispatch_superseded")
_PASSING = ("dispatch_rejected", "dispatch_shared")
"""These never enter this host's queue."""


def note_reported(home: Home, seq: int, ids: Collection[str]) -> None:
    """Record that a `wait` has reported on these ids, or with none on all, as of the receipt `seq`."""
    line = json.dumps({"event_type": "waited", "seq": seq, "ids": list(ids)})
    with contextlib.suppress(OSError), home.waits.open("a") as file:  # At worst it is reported again.
        file.write(f"{line}\n")


def last_receipts(home: Home, unfinished: Collection[str], began_seq: int, seq: int) -> dict[str, Row]:
    """Return the last receipt of each dispatch and refused file of the batch, the oldest first.

    The wait began after the receipt `began_seq`. At the receipt `seq`, the queue held `unfinished`.
    """
    latest: dict[str, Row] = {}
    refused: dict[str, Row] = {}
    queued_later: set[str] = set()
    for row, reported in _backwards(home, unfinished, began_seq, seq):
        name = _name(row)
        if row["event_type"] in ("dispatch_queued", "dispatch_shared"):
            queued_later.add(name)
        if reported:
            continue
        if row["event_type"] != "dispatch_rejected":
            latest.setdefault(name, row)
        elif name not in queued_later:  # Otherwise the file was mended and sent again.
            refused.setdefault(name, row)
    latest |= {row["source"] if name in latest else name: row for name, row in refused.items()}
    return dict(sorted(latest.items(), key=lambda each: each[1]["seq"]))


def _name(row: Row) -> str:
    return row.get("dispatch_id") or fields.id_from(Path(row["source"]).stem)


def _backwards(
    home: Home, unfinished: Collection[str], began_seq: int, seq: int
) -> Iterator[tuple[Row, bool]]:
    """Yield the batch's receipts, the newest first, each with whether it was reported before a short gap."""
    in_queue, gaps = set(unfinished), 0
    later: Row | None = None
    waits = (row for _, row in Reader(home.waits).backwards())
    wait, reported, joined_at = next(waits, None), set[str](), 0
    for row in Reader(home.ledger).of_types((*_OPENINGS, *_ENDINGS, *_PASSING), b"dispatch_"):
        if row["seq"] > seq or row.get("final") is False:
            continue
        if row["event_type"] == "repair_opened":  # It belongs to earlier work, and begins no batch.
            in_queue.discard(row["dispatch_id"])
            continue
        if later and not in_queue and row["seq"] <= began_seq:
            gaps, joined_at = gaps + 1, joined_at or later["seq"]
            if gaps > MAX_SHORT_GAPS or _seconds_between(row, later) > SHORT_GAP_SECONDS:
                return
        while wait and wait["seq"] >= row["seq"]:
            if wait["seq"] < joined_at:
                if not wait["ids"]:
                    return
                reported.update(wait["ids"])
            wait = next(waits, None)
        if row["event_type"] in _OPENINGS:
            in_queue.discard(row["dispatch_id"])
        elif row["event_type"] in _ENDINGS:
            in_queue.add(row["dispatch_id"])
        later = row
        yield row, _name(row) in reported


def _seconds_between(earlier: Row, later: Row) -> float:
    gap = datetime.fromisoformat(later["timestamp"]) - datetime.fromisoformat(earlier["timestamp"])
    return gap.total_seconds()
