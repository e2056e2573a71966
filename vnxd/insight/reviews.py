"""Gathering the reviews of one dispatch from the ledger, for `vnxd show`."""

from typing import Any

import msgspec

from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.ledger.reader import Reader, Row


def receipts(home: Home, rows: list[Row]) -> list[Row]:
    """Return all receipts of the reviewers of the dispatch that has these, the oldest first."""
    if not any(row.get("checks") for row in rows):
        return []
    reader, own = Reader(home.ledger), rows[0]["dispatch_id"]
    named = reader.backwards(b'"author_id":' + msgspec.json.encode(own))
    reviewers = {row["dispatch_id"] for _, row in named if row.get("author_id") == own}
    return sorted((row for each in reviewers for row in reader.history(each)), key=lambda row: row["seq"])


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
