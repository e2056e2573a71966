"""Reading from the ledger all that was added to a dispatch's instruction, also once it has ended."""

import contextlib
from collections.abc import Iterable

import msgspec

from vnxd.core import receipts as r
from vnxd.core.fold.words import said
from vnxd.core.model.words import Words
from vnxd.ledger.index import Index
from vnxd.ledger.reader import Row


def of_rows(rows: Iterable[Row]) -> tuple[Words, ...]:
    """List, in order, the additions in these receipts of a dispatch and of its branches."""
    found: dict[str, Words] = {}
    for row in sorted((each for each in rows if "seq" in each), key=lambda each: each["seq"]):
        with contextlib.suppress(KeyError, msgspec.ValidationError):  # Another release's, or damaged.
            receipt = msgspec.convert(row, r.TYPES[row["event_type"]])
            given = receipt.words if isinstance(receipt, r.DispatchSpec) else [said(receipt, row["seq"])]
            found |= {each.id: each for each in given if each}
    return tuple(found.values())


def of_dispatch(index: Index, dispatch_id: str) -> tuple[Words, ...]:
    rows = index.receipts(dispatch_id)
    if rows and rows[0].get("fork"):
        theirs = index.receipts_of_children(dispatch_id)
        branches = {row["dispatch_id"] for row in theirs if row.get("fork_id")}
        rows += [row for row in theirs if row["dispatch_id"] in branches]
    return of_rows(rows)
