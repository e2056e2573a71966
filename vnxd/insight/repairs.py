"""Reading from the ledger the repairs of a dispatch's landing."""

from vnxd.host.paths import Home
from vnxd.ledger.reader import Reader, Row


def receipts(home: Home, rows: list[Row]) -> list[Row]:
    """Return the receipts of the repairs that these receipts of a dispatch ask for, in order."""
    ids = [row["repair_id"] for row in rows if row.get("repair_id")]
    return sorted(
        (row for each in ids for row in Reader(home.ledger).history(each)), key=lambda row: row["seq"]
    )
