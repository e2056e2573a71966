"""The index's tables, and how lines of the ledger are added to them."""

import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Annotated, Literal

import msgspec

from vnxd.core import receipts as r
from vnxd.ledger import lines
from vnxd.ledger.summary import Section, Summary, owner_of

TABLES = (
    "CREATE TABLE progress (covered BLOB)",
    """CREATE TABLE dispatches (
        id TEXT PRIMARY KEY, section TEXT, state TEXT, tier INT, place INT, changed_at REAL,
        words TEXT, summary BLOB
    )""",
    "CREATE INDEX in_order ON dispatches (tier, place, section, state, changed_at, words)",
    "CREATE TABLE links (kind TEXT, key TEXT, offset INT, PRIMARY KEY (kind, key, offset)) WITHOUT ROWID",
)
Link = Literal[
    "named", "completed", "completed_in_group", "failed_after", "rejected", "moving", "moved", "reread"
]
"""The ways to a receipt other than through its dispatch. `_link` says what the key of each is."""
UNFINISHED = (Section.NEEDS_YOU, Section.RUNNING, Section.LANDING, Section.QUEUED)
"""A section's place here is its tier, by which lists are ordered. All others share the next tier."""
_TIERS = {section: tier for tier, section in enumerate(UNFINISHED)}
_OPENINGS = ("dispatch_queued", "fork_branch_opened", "review_opened", "repair_opened")
"""Each begins a new dispatch, whatever had that id before."""

decode_summary = msgspec.json.Decoder(Summary).decode


class _Heading(msgspec.Struct, gc=False):
    event_type: str
    dispatch_id: str | None = None
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)] = datetime.fromtimestamp(0, UTC)


_decode_heading = msgspec.json.Decoder(_Heading).decode


def add(database: sqlite3.Connection, new_lines: Iterable[bytes], offset: int) -> None:
    """Index these lines, the first of which begins at `offset`."""
    batch = _Batch(database)
    for line in new_lines:
        batch.take(line, offset)
        offset += len(line)
    batch.write()


class _Batch:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._summaries: dict[str, Summary] = {}
        self._links: list[tuple[Link, str, int]] = []

    def take(self, line: bytes, offset: int) -> None:
        try:
            heading = _decode_heading(line)
        except (ValueError, RecursionError):
            return
        try:
            receipt = lines.receipt(line, heading.event_type)
        except (ValueError, RecursionError):  # It is still part of its dispatch's history.
            receipt = None
        if name := heading.dispatch_id:
            if heading.event_type in _OPENINGS:
                self._open(name, receipt, offset)
            summary = self._summaries.get(name) or self._load(name)
            summary.offsets.append(offset)
            if receipt:
                summary.take(receipt, offset, heading.timestamp.timestamp())
                self._pass_up(summary, receipt)
        elif isinstance(receipt, r.DispatchRejected):  # It is listed under the name of its file.
            refused = self._load(PurePath(receipt.source).stem)
            refused.take(receipt, offset, heading.timestamp.timestamp())
        if receipt:
            self._link(receipt, offset)

    def _load(self, name: str) -> Summary:
        if name not in self._summaries:
            row = self._database.execute("SELECT summary FROM dispatches WHERE id = ?", (name,)).fetchone()
            self._summaries[name] = decode_summary(row[0]) if row else Summary(name)
        return self._summaries[name]

    def _open(self, name: str, spec: r.Receipt | None, offset: int) -> None:
        owner = owner_of(spec) if isinstance(spec, r.DispatchSpec) else None
        self._summaries[name] = Summary(name, owner=owner)
        if not owner:
            self._links.append(("named", name, offset))
        elif name not in (children := self._load(owner).children):
            children.append(name)

    def _pass_up(self, summary: Summary, receipt: r.Receipt) -> None:
        if summary.owner:
            self._load(summary.owner).take_from_child(summary, receipt)

    def _link(self, receipt: r.Receipt, offset: int) -> None:
        name = receipt.dispatch_id or ""
        match receipt:
            case r.DispatchQueued() if receipt.stem:
                self._links.append(("named", receipt.stem, offset))
            case r.DispatchShared():
                self._links.append(("named", name, offset))
            case r.DispatchCompleted() if name:
                self._links.append(("completed", name, offset))
                if group := self._summaries[name].group:
                    self._links.append(("completed_in_group", group, offset))
            case r.DispatchEnded() if receipt.predecessor_id:
                self._links.append(("failed_after", receipt.predecessor_id, offset))
            case r.DispatchRejected():
                self._links.append(("rejected", "", offset))
            case r.RereadingMeasured() if receipt.session_id:
                self._links.append(("reread", receipt.session_id, offset))
            case r.LandedBranchMoving():
                self._links.append(("moving", receipt.commit, offset))
                self._links.append(("moved", "", offset))
            case r.LandedBranchMoved():
                self._links.append(("moved", "", offset))

    def write(self) -> None:
        rows = map(_row, self._summaries.values())
        self._database.executemany("REPLACE INTO dispatches VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._database.executemany("REPLACE INTO links VALUES (?, ?, ?)", self._links)


def _row(summary: Summary) -> tuple[object, ...]:
    """Return its row. Children have no tier, which keeps them out of lists."""
    section = summary.section
    tier = _TIERS.get(section, len(_TIERS)) if summary.state and not summary.owner else None
    place = -summary.changed_offset
    if section is Section.QUEUED:  # By priority, and then the oldest first.
        place = (int(summary.priority[1:]) << 48) + summary.changed_offset
    words = f"{summary.dispatch_id}\n{summary.title}".casefold()
    stored = msgspec.json.encode(summary)
    return summary.dispatch_id, section.value, summary.state, tier, place, summary.changed_at, words, stored
