"""Gathering the reviews of one dispatch from the ledger, for `vnxd show`."""

from typing import Any

from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.ledger.reader import Row


def verdicts(home: Home, rows: list[Row]) -> list[dict[str, Any]]:
    """Return each review that has ended among these receipts, with its reviewer's whole findings."""
    return [
        {
            "reviewer_id": row["dispatch_id"],
            **{key: row.get(key) for key in ("check", "commit", "verdict", "provider", "model")},
            "detail": row.get("detail", ""),
            "findings": files.read_text(home.final_message(row["dispatch_id"])).rstrip(),
        }
        for row in rows
        if row["event_type"] == "review_closed"
    ]
