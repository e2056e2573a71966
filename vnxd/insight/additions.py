"""What was added to a dispatch's instruction, as `vnxd show` lists it."""

from typing import Any

import msgspec

from vnxd.core.model.words import Words
from vnxd.ledger import words
from vnxd.ledger.reader import Row


def additions(rows: list[Row], shared: list[Row]) -> list[dict[str, Any]]:
    """List each addition, and whether a session has had it.

    `shared` are those in the shared queue. If it has more than this host, their delivery is unknown here.
    """
    own, elsewhere = words.of_rows(rows), msgspec.convert(shared, tuple[Words, ...])
    delivered = {
        each for row in rows if row["event_type"] == "instruction_delivered" for each in row["words_ids"]
    } | {str(row.get("seq")) for row in rows if row.get("session_id")}
    here = len(own) >= len(elsewhere)
    return [
        {
            "kind": each.kind,
            "by": each.speaker or "person",
            "question": each.question,
            "text": each.text,
            "delivered": each.id in delivered or (False if here and each.id.isdigit() else None),
        }
        for each in (own if here else elsewhere)
    ]
