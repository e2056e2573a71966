"""The calls of a dispatch that were refused, for `vnxd show`."""

from collections.abc import Iterable

from vnxd.ledger.reader import Row


def listed(rows: Iterable[Row]) -> list[Row]:
    """List each refused call with its `tool`, its `text`, `by` whom it was refused and `why`."""
    opened: dict[str, Row] = {}
    refused: dict[str, Row] = {}
    for row in rows:
        ask_id = row.get("ask_id", "")
        match row["event_type"]:
            case "ask_opened":
                opened[ask_id] = row
            case "call_refused":
                why = f"without asking ({row['detail']})" if row.get("detail") else "without asking"
                refused[row["call_id"]] = _entry(row, "cli", why)
            case "ask_parked" if ask_id in opened:
                refused[ask_id] = _entry(opened[ask_id], "parking", "as nobody answered in time")
            case "ask_answered" if ask_id in opened and row["allow"] is False:
                refused[ask_id] = _entry(opened[ask_id], "person", "by a person")
            case "ask_answered" if row["via"] == "terminal":  # It was quicker than the parking.
                refused.pop(ask_id, None)
            case "ask_closed" if row["reason"] == "overtaken":
                refused.pop(ask_id, None)
    return list(refused.values())


def _entry(call: Row, by: str, why: str) -> Row:
    return {"tool": call["tool"], "text": call["text"], "ask_id": call.get("ask_id"), "by": by, "why": why}
