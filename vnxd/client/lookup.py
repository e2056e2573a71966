"""Finding a dispatch in the ledger's index. None of this needs the daemon."""

from vnxd.host.paths import Home
from vnxd.ledger.index import Index
from vnxd.ledger.reader import Row


def ids_beginning(home: Home, prefix: str, limit: int) -> list[str]:
    """Return at most `limit` ids that begin with the prefix. An exact match is the first."""
    with Index(home.ledger) as index:
        return index.ids_beginning(prefix, limit)


def receipts_of(home: Home, dispatch_id: str, *, children: bool = False) -> list[Row]:
    """Return a dispatch's receipts, the oldest first, with those of its `children` if that is asked."""
    with Index(home.ledger) as index:
        theirs = index.receipts_of_children(dispatch_id) if children else []
        own = index.receipts(dispatch_id)
    return sorted([*own, *theirs], key=lambda row: row.get("seq", 0)) if theirs else own
