"""A receipt as one readable line."""

import contextlib
from collections.abc import Iterator
from datetime import datetime

from rich.text import Text

from vnxd.host.text import one_line
from vnxd.insight.story import kept_sentence
from vnxd.ui.receipt_phrases import Row, phrases

_STYLES = (
    (
        (
            "_failed",
            "_rejected",
            "_crashed",
            "_down",
            "_unknown",
            "_error",
            "_violation",
            "ledger_",
            "budget_exceeded",
        ),
        "bold red",
    ),
    (
        (
            "_waiting",
            "landing_stopped",
            "ask_opened",
            "ask_parked",
            "call_refused",
            "_limited",
            "_held",
            "merge_refused",
            "_deferred",
            "_pressure",
            "_compacted",
            "_unconfirmed",
            "_requeued",
            "_declining",
            "_slow",
            "nudge_",
            "loop_detected",
            "_gated",
            "_superseded",
            "claim_lost",
            "_unenforced",
            "quota_low",
            "shift_skipped",
        ),
        "yellow",
    ),
    (("_completed", "_passed"), "green"),
    (("rotation_", "handover_", "_suspended", "_continued", "_redistributed"), "magenta"),
    (("dispatch_", "fork_", "review_", "repair_", "merge_"), "cyan"),
)


def line(row: Row, *, with_host: bool = False) -> Text:
    event, time, story = row["event_type"], " " * 8, str(row.get("detail") or "")
    elsewhere = ""
    with contextlib.suppress(
        KeyError, TypeError, ValueError, AttributeError, OverflowError
    ):  # A damaged ledger is still worth reading.
        time = f"{datetime.fromisoformat(row['timestamp']).astimezone():%H:%M:%S}"
        story = " · ".join(phrases(row))
        elsewhere = " · ".join(_off_branch(row))
    style = next((style for signs, style in _STYLES if any(sign in event for sign in signs)), "dim")
    style = (
        "yellow" if style in ("dim", "green") and (row.get("rescued_branch") or row.get("kept")) else style
    )
    terminal = "" if event in ("dispatch_queued", "dispatch_retried") else str(row.get("terminal") or "")
    return Text.assemble(
        (f"{time} ", "dim"),
        f"{one_line(str(row.get('host', '')), 63):<8} " if with_host else "",
        (f"{one_line(terminal, 4):<2} ", "bold"),
        (f"{one_line(event, 40):<23} ", style),
        (f"{one_line(str(row['dispatch_id']), 150)} " if row.get("dispatch_id") else "", "bold"),
        one_line(story, 300),
        (" · " * bool(story and elsewhere) + one_line(elsewhere, 2000), "yellow"),
    )


def _off_branch(row: Row) -> Iterator[str]:
    """Say where work went that is not on the receipt's own branch."""
    if rescued := row.get("rescued_branch"):
        own = row["event_type"] == "workspace_committed"
        yield f"{'commits that it left behind' if own else 'work done outside a dispatch'} went to {rescued}"
    if row.get("set_aside"):
        yield f"untracked files were set aside in {row['set_aside']}"
    yield from map(kept_sentence, row.get("kept", ()))
