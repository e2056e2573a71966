"""The phrases that say what a receipt holds, by its subject."""

from pathlib import PurePath
from typing import Any

from vnxd.core.model.inbox import end_of
from vnxd.core.model.landing import LANDED_PREFIX
from vnxd.core.notation import format_duration
from vnxd.insight.story import changed_tests_phrase
from vnxd.ui import figures

Row = dict[str, Any]
Phrases = list[str | None]


def phrases(row: Row) -> list[str]:
    """Word a receipt. One with no wording of its own gives its reason and its spend."""
    subjects = (_of_dispatch, _of_checking, _of_fork, _of_landing, _of_person, _of_terminal)
    worded = next(filter(None, (subject(row) for subject in subjects)), None)
    return [each for each in worded or (_why(row), _spent(row)) if each]


def _of_dispatch(row: Row) -> Phrases | None:
    match row["event_type"]:
        case "dispatch_queued":
            wish = "terminal" in row and f"{'pinned to' if row.get('pin') else 'prefers'} {row['terminal']}"
            after = ", ".join(each.get("dispatch_id", each["name"]) for each in row.get("predecessors", ()))
            return [row["priority"], wish or None, after and f"after {after}", row["title"]]
        case "dispatch_edited":
            return _of_edit(row)
        case "dispatch_shared":
            return [row["priority"], row["title"]]
        case "dispatch_reporting":
            return [row["outcome"], _spent(row)]
        case "dispatch_superseded":
            return [
                row.get("detail"),
                row.get("outcome") and f"it was {row['outcome']} here, but too late",
                _spent(row),
            ]
        case "predecessor_reported":
            return [row["predecessor"]["state"]]
        case "loop_detected":
            return [row["step"], row.get("detail")]
        case "dispatch_rejected":
            return [f"{row['source']}: {row.get('detail')}"]
        case "dispatch_assigned" | "dispatch_started" | "dispatch_continued":
            return [f"attempt {row['attempt']}" if row["attempt"] > 1 else None, _context(row)]
        case "dispatch_redistributed":
            return [row.get("detail")]
        case "dispatch_completed" | "dispatch_failed" | "dispatch_cancelled":
            remarks = (
                [row.get("reason"), row.get("detail")]
                if row["event_type"] == "dispatch_completed"
                else [_why(row)]
            )
            return [
                None if row["final"] else "will be retried",
                _took(row),
                _context(row),
                _spent(row),
                _score(row),
                *remarks,
            ]
    return None


def _of_checking(row: Row) -> Phrases | None:
    match row["event_type"]:
        case "review_opened":
            return [f"of {row['author_id']} at {row['commit'][:10]}", row.get("model") or row.get("provider")]
        case "review_closed":
            return [
                f"{row['verdict'] or 'no verdict'} for {row['commit'][:10]}",
                _took(row),
                _spent(row),
                row.get("detail"),
            ]
        case "check_passed" if row["kind"] == "review":
            return [row["check"], f"approved {row['commit'][:10]}", row.get("detail")]
        case "protected_tests_failed":
            return [row["check"], _took(row), *map(changed_tests_phrase, row["changed_tests"])]
        case "check_passed" | "check_failed" | "check_error" | "governance_violation":
            return [row["check"], _took(row), _score(row), row.get("detail")]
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
    return None


def _of_fork(row: Row) -> Phrases | None:
    match row["event_type"]:
        case "fork_baseline" | "fork_scored":
            value = "no score" if row["value"] is None else f"{row['value']:.10g}"
            return [value, "the best so far" if row["best"] else None, row.get("detail")]
        case "fork_round_started":
            return [f"round {row['round']}", f"{len(row['branches'])} branches from {row['commit'][:10]}"]
        case "fork_round_ended":
            return [
                f"round {row['round']}",
                f"{row['winner']} goes on" if row["winner"] else "no branch got a score",
            ]
    return None


def _of_landing(row: Row) -> Phrases | None:
    match row["event_type"]:
        case "repair_opened":
            return [row["title"]]
        case "repair_closed":
            return [_why(row) or "both sides are kept", _took(row), _spent(row)]
        case "landing_checked":
            verdict = (
                "flaky: it passed this time" if row.get("flaky") else "passed" if row["passed"] else "failed"
            )
            held = ", ".join(row.get("dispatch_ids", ())) or row["commit"][:10]
            return [f"{row['check']} {verdict}", _took(row), row.get("detail"), f"with {held}"]
        case "landing_completed" | "landed_branch_moving" | "landed_branch_moved" | "landing_published":
            return [LANDED_PREFIX + row["base_branch"], row.get("commit", "")[:10], _why(row)]
        case "landing_queued":
            return [f"{row['branch']} at {row['commit'][:10]}", f"for {row['base_branch']}", _why(row)]
    return None


def _of_edit(row: Row) -> Phrases:
    after = ", ".join(each.get("dispatch_id", each["name"]) for each in row.get("predecessors", ()))
    return [
        row.get("priority"),
        f"after {after or 'nothing'}" if "predecessors" in row else None,
        ("held" if row["hold"] else "released") if "hold" in row else None,
        f"new text: {row['title']}" if "title" in row else None,
    ]


def _of_person(row: Row) -> Phrases | None:
    match row["event_type"]:
        case "instruction_added":
            return [row.get("kind"), row.get("detail")]
        case "instruction_sent" | "instruction_delivered":
            return [f"{len(row['words_ids'])} addition{'s' * (len(row['words_ids']) != 1)}"]
        case "ask_opened" | "ask_answered" | "ask_parked" | "ask_closed":
            return [row["ask_id"], *_of_ask(row)]
        case "call_refused":
            return [row["tool"], _ending(row["text"]), row.get("detail")]
        case "dispatch_held" if row.get("question"):
            return [row.get("reason"), _ending(row["question"]), _spent(row)]
    return None


def _of_terminal(row: Row) -> Phrases | None:
    match row["event_type"]:
        case "daemon_started" | "daemon_reloaded":
            return [" ".join(row["terminals"])]
        case "night_shift_switched":
            return ["on" if row["enabled"] else "off"]
        case "nudge_issued":
            return [row["tier"], row.get("detail")]
        case "context_pressure":
            return [row["band"], _context(row)]
        case "handover_requested":
            return ["in mid-turn" if row["via"] == "tool_denial" else "at the boundary", row.get("detail")]
        case "handover_accepted":
            return [
                f"{row['handover_source']}, {row['handover_tokens']} tokens",
                row.get("detail"),
                PurePath(row["handover_path"]).name,
            ]
        case "rotation_deferred":
            return [row.get("detail")]
        case "rotation_started":
            override = row.get("cooldown_override")
            return [
                f"by {row['method']}",
                row.get("reason"),
                override and f"overrides the cooldown ({override})",
            ]
        case "rotation_completed":
            validated = None if row["score"] is None else f"validated at {row['score']:g}"
            named = ", ".join(
                f"{each['covered']} of {each['total']} {kind}"
                for kind, each in row.get("handover_coverage", {}).items()
                if each["total"]
            )
            rot = f"shed {row['rot_pct']:.0f}% rot" if "rot_pct" in row else None
            return [_took(row), _context(row), validated, rot, named and f"the handover names {named}"]
        case "rereading_measured":
            return [f"since the rotation {row['rotation_id']}", rereading_phrase(row["rereading"])]
        case "terminal_limited" | "terminal_crashed" | "terminal_down":
            return [f"again in {format_duration(row['retry_in_seconds'])}", _why(row)]
        case "terminal_launched" | "session_started":
            control = "a control, left to compact" if row.get("arm") == "control" else None
            return [row.get("model") or row["provider"], control]
    return None


def rereading_phrase(found: Row) -> str:
    if not found["tokens"]:
        return "read nothing again"
    files = f"{found['files']} file{'s' * (found['files'] != 1)}"
    cost = "" if found["usd"] is None else f", for {figures.dollars(found['usd'])}"
    again, of_all = figures.tokens(found["tokens"]), figures.tokens(found["all_read_tokens"])
    return f"read {again} tokens of {files} again{cost} ({of_all} read in all)"


def _ending(text: str) -> str:
    return end_of(" ".join(text.split()), 220)


def _of_ask(row: Row) -> Phrases:
    match row["event_type"]:
        case "ask_opened":
            return [row["tool"], _ending(row["text"]), " / ".join(row.get("options", ()))]
        case "ask_answered":
            how = {"command": "by a person", "terminal": "at the terminal"}.get(row["via"])
            return [how or f"with the answer to {row['earlier_ask_id']}", row.get("detail")]
    return [row.get("detail") or row.get("reason")]


def _why(row: Row) -> str:
    return ": ".join(filter(None, (row.get("reason"), row.get("detail"))))


def _context(row: Row) -> str | None:
    return f"context {int(row['context_used_pct'])}%" if "context_used_pct" in row else None


def _spent(row: Row) -> str | None:
    spent = figures.spend(row.get("token_usage"), row.get("cost_usd"))
    return spent and f"spent {spent}"


def _took(row: Row) -> str | None:
    return f"took {format_duration(row['duration_seconds'])}" if "duration_seconds" in row else None


def _score(row: Row) -> str | None:
    return None if row.get("score") is None else f"score {row['score']:g}"
