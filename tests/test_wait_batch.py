"""Which work a bare `vnxd wait` answers for."""

import json
from datetime import UTC, datetime

import pytest

from vnxd.client import batch


def answer(home, story, unfinished=()):
    """Each step is `EVENT ID`, `wait [ID]...`, or `later` for a minute's pause."""
    rows, now = [], 0
    for event, *ids in (step.split() for step in story.split(",")):
        now += 60 if event == "later" else 1
        if event == "wait":
            batch.note_reported(home, len(rows), ids)
        elif event != "later":
            row = {"seq": len(rows) + 1, "timestamp": datetime.fromtimestamp(now, UTC).isoformat()}
            about = {"source": f"{ids[0]}.md"} if event == "rejected" else {"dispatch_id": ids[0]}
            rows.append(row | {"event_type": event if "_" in event else f"dispatch_{event}"} | about)
    home.ledger.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    found = batch.last_receipts(home, unfinished, len(rows), len(rows))
    return ", ".join(f"{row['event_type'].removeprefix('dispatch_')} {name}" for name, row in found.items())


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("queued a, failed a, later", "failed a"),
        ("queued a, failed a, wait", "failed a"),
        ("queued a, queued b, cancelled a, wait a, later, completed b", "cancelled a, completed b"),
        ("queued a, failed a, later, queued b, completed b", "completed b"),
        ("queued a, failed a, queued b, later, completed b", "failed a, completed b"),
        ("queued a, failed a, queued b, completed b, wait", "failed a, completed b"),
        ("queued a, failed a, wait, queued b, completed b", "completed b"),
        ("queued a, failed a, wait a, queued b, completed b", "completed b"),
        ("queued a, queued b, failed a, failed b, wait a, queued c, failed c", "failed b, failed c"),
        ("queued a, failed a, retried a, completed a", "completed a"),
        ("queued a, queued b, failed a, completed b, later, repair_opened r", "failed a, completed b"),
        ("rejected a, queued b, completed b", "rejected a, completed b"),
        ("rejected a, queued a, completed a", "completed a"),
        ("queued a, rejected a, completed a", "rejected a.md, completed a"),
    ],
)
def test_the_batch_is_all_since_the_queue_was_last_empty_for_more_than_a_moment(home, story, expected):
    assert answer(home, story) == expected


def test_a_held_dispatch_keeps_the_queue_from_being_empty(home):
    story = "queued h, later, queued a, failed a, later, queued b, completed b"
    assert answer(home, story, ["h"]) == "queued h, failed a, completed b"


def test_the_look_back_over_short_gaps_is_bounded(home):
    story = ",".join(f"queued {n}, completed {n}" for n in range(batch.MAX_SHORT_GAPS + 50))
    assert answer(home, story).count("completed") == batch.MAX_SHORT_GAPS + 1
