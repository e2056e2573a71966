"""Tokens and cost, summed from the ledger."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from vnxd.ledger.reader import Row

DIMENSIONS = ("terminal", "model", "provider", "lane", "type", "day", "dispatch")
KINDS = ("input", "output", "cache_read", "cache_write")
_LANES = {"T": "session", "S": "spawn", "H": "headless"}


def totals(rows: Iterable[Row], by: Sequence[str]) -> list[dict[str, Any]]:
    """Sum tokens and cost for each value of `by`.

    `cost_usd` leaves out `unpriced_tokens`, and may be null. What a reviewer, a repair or a fork's branch
    spends counts for the dispatch that it works for.
    """
    types: dict[str | None, str | None] = {}
    owners: dict[str | None, str | None] = {}
    groups: dict[tuple[str, ...], dict[str, Any]] = {}
    unpriced: dict[str | None, list[tuple[dict[str, Any], int]]] = {}
    for row in rows:
        if row["event_type"] in ("dispatch_queued", "fork_branch_opened", "review_opened", "repair_opened"):
            types[row["dispatch_id"]] = row.get("type")
            owners[row["dispatch_id"]] = row.get("fork_id") or row.get("author_id") or row.get("landing_id")
        tokens = sum(row.get("token_usage", {}).values())
        if not tokens and not row.get("cost_usd"):
            continue
        labels = row | {
            "type": types.get(row.get("dispatch_id")),
            "dispatch": owners.get(row.get("dispatch_id")) or row.get("dispatch_id"),
            "lane": _LANES.get(row.get("terminal", " ")[0]),
            "day": datetime.fromisoformat(row["timestamp"]).astimezone().date().isoformat(),
        }
        empty = dict.fromkeys((*KINDS, "total_tokens"), 0) | {"cost_usd": None, "unpriced_tokens": 0}
        group = groups.setdefault(
            tuple(labels.get(each) or "" for each in by), {each: labels.get(each) for each in by} | empty
        )
        for kind in KINDS:
            group[kind] += row["token_usage"].get(kind, 0)
        group["total_tokens"] += tokens
        if row.get("cost_usd") is None:
            group["unpriced_tokens"] += tokens
            unpriced.setdefault(row.get("session_id"), []).append((group, tokens))
        else:
            # A session's cost is a running total, so a figure that comes late pays for all before it.
            for earlier, count in unpriced.pop(row["session_id"], ()) if "session_id" in row else ():
                earlier["unpriced_tokens"] -= count
                earlier["cost_usd"] = earlier["cost_usd"] or 0.0
            group["cost_usd"] = round((group["cost_usd"] or 0) + row["cost_usd"], 6)
    return [groups[key] for key in sorted(groups)]
