"""Applying the ledger's edits to the receipt that queued a dispatch."""

from collections.abc import Iterable

from vnxd.core.receipts import EDITABLE
from vnxd.ledger.reader import Row


def as_edited(spec: Row, later: Iterable[Row]) -> Row:
    """Return the receipt with the changes of each `dispatch_edited` among the later ones, oldest first."""
    for row in later:
        if row["event_type"] == "dispatch_edited":
            spec = spec | {name: row[name] for name in EDITABLE if name in row}
    return spec
