"""Finding a dispatch in the ledger's index. None of this needs the daemon."""

from vnxd.host.paths import Home
from vnxd.ledger.index import Index
from vnxd.ledger.reader import Row


def receipts_of(home: Home, dispatch_id: str, *, children: bool = False) -> list[Row]:
    """Return a dispatch's receipts, the oldest first, with those of its `children` if that is asked."""
    with Index(home.ledger) as index:
        theirs = index.receipts_of_children(dispatch_id) if children else []
        own = index.receipts(dispatch_id)
    return sorted([*own, *theirs], key=lambda row: row.get("seq", 0)) if theirs else own
