"""A receipt as one readable line."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePath
from typing import Any

from rich.text import Text

from vnxd.core.model.inbox import end_of
from vnxd.core.model.landing import LANDED_PREFIX
from vnxd.core.notation import format_duration
from vnxd.host.text import one_line
from vnxd.insight.story import changed_tests_phrase, kept_sentence
from vnxd.ui import figures

Row = dict[str, Any]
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
        story = " · ".join(filter(None, _story(row)))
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


def _sides(row: Row) -> list[str]:
    return [side["name"] for side in row["merge"]["sides"]]


def _ending(text: str) -> str:
    return end_of(" ".join(text.split()), 220)


def _of_ask(row: Row) -> list[str | None]:
    match row["event_type"]:
        case "ask_opened":
            return [row["tool"], _ending(row["text"]), " / ".join(row.get("options", ()))]
        case "ask_answered":
            how = {"command": "by a person", "terminal": "at the terminal"}.get(row["via"])
            return [how or f"with the answer to {row['earlier_ask_id']}", row.get("detail")]
    return [row.get("detail") or row.get("reason")]


def _story(row: Row) -> list[str | None]:
    reason, detail = row.get("reason"), row.get("detail")
    why = ": ".join(filter(None, (reason, detail)))
    context = f"context {int(row['context_used_pct'])}%" if "context_used_pct" in row else None
    spent = figures.spend(row.get("token_usage"), row.get("cost_usd"))
    spent = spent and f"spent {spent}"
    took = f"took {format_duration(row['duration_seconds'])}" if "duration_seconds" in row else None
    score = None if row.get("score") is None else f"score {row['score']:g}"
    match row["event_type"]:
        case "daemon_started" | "daemon_reloaded":
            return [" ".join(row["terminals"])]
        case "dispatch_queued":
            wish = "terminal" in row and f"{'pinned to' if row.get('pin') else 'prefers'} {row['terminal']}"
            after = ", ".join(each.get("dispatch_id", each["name"]) for each in row.get("predecessors", ()))
            return [row["priority"], wish or None, after and f"after {after}", row["title"]]
        case "repair_opened":
            return [row["title"]]
        case "repair_closed":
            return [why or "both sides are kept", took, spent]
        case "review_opened":
            return [f"of {row['author_id']} at {row['commit'][:10]}", row.get("model") or row.get("provider")]
        case "review_closed":
            return [f"{row['verdict'] or 'no verdict'} for {row['commit'][:10]}", took, spent, detail]
        case "check_passed" if row["kind"] == "review":
            return [row["check"], f"approved {row['commit'][:10]}", detail]
        case "protected_tests_failed":
            return [row["check"], took, *map(changed_tests_phrase, row["changed_tests"])]
        case "check_passed" | "check_failed" | "check_error" | "governance_violation":
            return [row["check"], took, score, detail]
        case "instruction_added":
            return [row.get("kind"), detail]
        case "instruction_sent" | "instruction_delivered":
            return [f"{len(row['words_ids'])} addition{'s' * (len(row['words_ids']) != 1)}"]
        case "fix_requested":
            return [f"fix {row['fix']}", ", ".join(row["failed_checks"])]
        case "workspace_prepared" | "workspace_committed":
            return [
                row["branch"],
                (row.get("commit") or row["base_commit"])[:10],
                row.get("base_branch") and f"from {row['base_branch']}",
                (
                    "merge" in row
                    and f"to merge {' and '.join(each['name'] for each in row['merge']['sides'])}"
                )
                or None,
            ]
        case "fork_baseline" | "fork_scored":
            value = "no score" if row["value"] is None else f"{row['value']:.10g}"
            return [value, "the best so far" if row["best"] else None, detail]
        case "fork_round_started":
            return [f"round {row['round']}", f"{len(row['branches'])} branches from {row['commit'][:10]}"]
        case "fork_round_ended":
            return [
                f"round {row['round']}",
                f"{row['winner']} goes on" if row["winner"] else "no branch got a score",
            ]
        case "ask_opened" | "ask_answered" | "ask_parked" | "ask_closed":
            return [row["ask_id"], *_of_ask(row)]
        case "call_refused":
            return [row["tool"], _ending(row["text"]), detail]
        case "dispatch_held" if row.get("question"):
            return [reason, _ending(row["question"]), spent]
        case "landing_checked":
            verdict = (
                "flaky: it passed this time" if row.get("flaky") else "passed" if row["passed"] else "failed"
            )
            held = ", ".join(row.get("dispatch_ids", ())) or row["commit"][:10]
            return [f"{row['check']} {verdict}", took, detail, f"with {held}"]
        case "landing_completed" | "landed_branch_moving" | "landed_branch_moved" | "landing_published":
            return [LANDED_PREFIX + row["base_branch"], row.get("commit", "")[:10], why]
        case "landing_queued":
            return [f"{row['branch']} at {row['commit'][:10]}", f"for {row['base_branch']}", why]
        case "dispatch_shared":
            return [row["priority"], row["title"]]
        case "dispatch_reporting":
            return [row["outcome"], spent]
        case "dispatch_superseded":
            return [detail, row.get("outcome") and f"it was {row['outcome']} here, but too late", spent]
        case "predecessor_reported":
            return [row["predecessor"]["state"]]
        case "night_shift_switched":
            return ["on" if row["enabled"] else "off"]
        case "loop_detected":
            return [row["step"], detail]
        case "nudge_issued":
            return [row["tier"], detail]
        case "dispatch_rejected":
            return [f"{row['source']}: {detail}"]
        case "dispatch_assigned" | "dispatch_started" | "dispatch_continued":
            return [f"attempt {row['attempt']}" if row["attempt"] > 1 else None, context]
        case "dispatch_redistributed":
            return [detail]
        case "dispatch_completed" | "dispatch_failed" | "dispatch_cancelled":
            remarks = [reason, detail] if row["event_type"] == "dispatch_completed" else [why]
            return [None if row["final"] else "will be retried", took, context, spent, score, *remarks]
        case "context_pressure":
            return [row["band"], context]
        case "handover_requested":
            return ["in mid-turn" if row["via"] == "tool_denial" else "at the boundary", detail]
        case "handover_accepted":
            return [
                f"{row['handover_source']}, {row['handover_tokens']} tokens",
                detail,
                PurePath(row["handover_path"]).name,
            ]
        case "rotation_deferred":
            return [detail]
        case "rotation_started":
            override = row.get("cooldown_override")
            return [f"by {row['method']}", reason, override and f"overrides the cooldown ({override})"]
        case "rotation_completed":
            validated = None if row["score"] is None else f"validated at {row['score']:g}"
            named = ", ".join(
                f"{each['covered']} of {each['total']} {kind}"
                for kind, each in row.get("handover_coverage", {}).items()
                if each["total"]
            )
            rot = f"shed {row['rot_pct']:.0f}% rot" if "rot_pct" in row else None
            return [took, context, validated, rot, named and f"the handover names {named}"]
        case "terminal_limited" | "terminal_crashed" | "terminal_down":
            return [f"again in {format_duration(row['retry_in_seconds'])}", why]
        case "terminal_launched" | "session_started":
            return [row.get("model") or row["provider"]]
    return [why, spent]
