"""Gathers all that the ledger and the home hold about one dispatch, for `vnxd show` and `vnxd wait`."""

import shlex
from collections import Counter
from pathlib import PurePath
from typing import Any

from vnxd.core.errors import VnxdError
from vnxd.core.lifecycle import DISPATCH, LANDING, LandingState
from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.insight import landing, refusals, reviews
from vnxd.insight.additions import additions
from vnxd.insight.forks import Forks, Tree
from vnxd.ledger.edits import as_edited
from vnxd.ledger.index import Index
from vnxd.ledger.reader import Row

_OUTSIDE_LIFECYCLE = {"dispatch_shared": "queued", "dispatch_rejected": "rejected"}
"""The states that are shown after the two receipts which give this host no dispatch to run."""


def _state(row: Row) -> str | None:
    """Return the state that a receipt leaves its dispatch in, or None if it changes none."""
    if row["event_type"] == "fork_baseline":  # Its `value` would be shown as the branch's own.
        return None
    state = DISPATCH.after_row(row)
    return state.value if state else _OUTSIDE_LIFECYCLE.get(row["event_type"])


def merge_command(row: Row) -> str | None:
    changed = row.get("commit") and row.get("commit") != row.get("base_commit")
    if row.get("landing") == LandingState.LANDED:
        return None
    if changed and row.get("remote_branch"):
        return f"git pull --no-rebase {shlex.quote(row['remote'])} {shlex.quote(row['remote_branch'])}"
    return f"git merge {shlex.quote(row['branch'])}" if changed else None


_KEPT = {
    "submodule": "Its edits in the submodule {path} are on the branch {branch} of {place}; push that first.",
    "history": "It made {path} a repository. The files are on its branch, and the history is in {place}",
    "files": "Its work in {path} is on no branch, as git cannot commit it. It is kept in {place}",
    "commits": 'It left work ("{path}") away from its branch. All of that is kept on the branch {branch}.',
    "ignored": "It wrote {path}, which git ignores. Its checks had that; its branch does not. See {place}",
    "merge": "Its merge of {path} is unfinished, and so not on its branch. Its work is kept at {branch}.",
    "check": "A check changed {path}. That was undone, and is not on its branch.",
    "foreign": "It committed {path}, which it had not written. That was taken out of its commits.",
}


def kept_sentence(kept: Row) -> str:
    """Say what a dispatch's branch lacks, and where that is."""
    copy = (
        f" The check's version is in {kept['place']}" if kept["kind"] == "check" and "place" in kept else ""
    )
    return _KEPT[kept["kind"]].format_map(kept) + copy


def changed_tests_phrase(changed: Row) -> str:
    """Say what was done to one protected file, and to which of its tests."""
    tests = f" ({', '.join(changed['tests'])})" if changed.get("tests") else ""
    return f"{changed['change']} {changed['path']}{tests}"


def _changed_tests(ending: Row) -> list[str]:
    changes = [f"  {changed_tests_phrase(each)}" for each in ending.get("changed_tests", ())]
    headline = "It is not verified: its checks pass only with its changes to protected tests."
    return [headline, *changes] if changes else []


def caveats(ending: Row) -> list[str]:
    """List what a person should know before they trust a dispatch that has ended."""
    return [
        *_changed_tests(ending),
        *(
            f"The check {name} gave no verdict, so it proves nothing."
            for name in ending.get("check_errors", ())
        ),
        *(f"It broke the rule {name}." for name in ending.get("broken_rules", ())),
        *map(kept_sentence, ending.get("kept") or ()),
    ]


def whereabouts(row: Row, *, completed: bool) -> list[str]:
    """Say where a dispatch's work is and how to land or merge it, from a receipt that has its branch."""
    if not row.get("branch") or not row.get("commit"):
        return []
    diff, command = row.get("diff"), merge_command(row)
    if not diff or row["commit"] == row.get("base_commit"):
        return [f"It changed nothing on the branch {row['branch']}."]
    size = f"{diff['files']} file{'s' * (diff['files'] != 1)}, +{diff['insertions']} -{diff['deletions']}"
    there = f" on {row['elsewhere']}" if row.get("elsewhere") else ""
    sound = completed and not caveats(row)
    where = f"Its work is on the branch {row['branch']}{there} at {row['commit'][:10]}: {size}."
    if row.get("landing"):
        return [where, *landing.sentences(row["dispatch_id"], row)]
    can_land = sound and (not there or bool(row.get("remote_branch")))
    return [
        where,
        *[f"To land it: vnxd land {row['dispatch_id']}"] * can_land,
        f"To merge it{there * (not row.get('remote_branch'))}{'' if sound else ' all the same'}: {command}",
    ]


def namesake(home: Home, dispatch_id: str) -> str | None:
    """Return a note if a newer dispatch came from a file of this name, as a person may have meant that."""
    with Index(home.ledger) as index:
        queued = (row for row in index.linked("named", dispatch_id) if row["event_type"] == "dispatch_queued")
        newest = next((row["dispatch_id"] for row in queued), dispatch_id)
    return (
        f"The newest dispatch from a file named {dispatch_id} is {newest}." * (newest != dispatch_id) or None
    )


def _rejection(index: Index, stem: str) -> list[Row]:
    return next(([row] for row in index.linked("rejected") if PurePath(row["source"]).stem == stem), [])


def _fork(rows: list[Row], children: list[Row]) -> Tree | None:
    """Return the tree of a fork's latest attempt."""
    if not rows[0].get("fork"):
        return None
    forks = Forks()
    for row in sorted((*rows, *children), key=lambda row: row.get("seq", 0)):
        forks.take(row)
    return forks.trees.get(rows[0]["dispatch_id"])


def _timeline(index: Index, dispatch_id: str, shared: Row | None) -> list[Row]:
    everything = index.receipts(dispatch_id)
    # A file that was refused under the same id is another dispatch, unless it is the only one.
    refused = {f"{row['claim']}@rejected" for row in everything if row["event_type"] == "dispatch_shared"}
    rows = [row for row in everything if row["event_type"] != "dispatch_rejected" or row["claim"] in refused]
    if not shared:
        return rows or everything[-1:] or _rejection(index, dispatch_id)
    known = {key: shared[key] for key in ("dispatch_id", "title", "priority")}
    rows = rows or [{"event_type": "dispatch_shared", **known}]
    ending = shared.get("receipt")
    last = next((row for row in reversed(rows) if _state(row)), {})
    return [*rows, ending] if ending and (ending.get("elsewhere") or not last.get("final")) else rows


def _rereading(index: Index, rows: list[Row]) -> list[Row]:
    """Return what each session of the dispatch that a rotation made has read again, as last measured."""
    sessions = dict.fromkeys(filter(None, (row.get("session_id") for row in rows)))
    latest = filter(None, (next(index.linked("reread", each), None) for each in sessions))
    return [{key: row[key] for key in ("rotation_id", "session_id")} | row["rereading"] for row in latest]


def story(home: Home, dispatch_id: str, shared: Row | None = None) -> dict[str, Any]:
    """Return the details of one dispatch. `shared` is what the shared queue has on it."""
    with Index(home.ledger) as index:
        rows, branches = _timeline(index, dispatch_id, shared), index.receipts_of_children(dispatch_id)
        rereading = _rereading(index, rows)
    if not (latest := next((row for row in reversed(rows) if _state(row)), None)):
        raise VnxdError(f"no dispatch has the id {dispatch_id}; see `vnxd list`")
    metered = [row for row in (*rows, *branches) if any(row.get("token_usage", {}).values())]
    usage = Counter(dict.fromkeys(("input", "output", "cache_read", "cache_write"), 0))
    place: Row = dict.fromkeys(("branch", "base_commit", "commit", "diff", "base_branch", "kept"))
    for row in metered:
        usage.update(row["token_usage"])
    own = [row for row in rows if not LANDING.after_row(row) or row["event_type"] == "dispatch_retried"]
    for row in own if rows[0]["event_type"] != "review_opened" else ():  # A reviewer's branch is not kept.
        place |= {key: row[key] for key in place if row.get(key)}
    place |= landing.status(next(filter(LANDING.after_row, reversed(rows)), None))
    place |= {key: latest[key] for key in ("elsewhere", "remote", "remote_branch") if key in latest}
    if latest.get("elsewhere") and latest.get("dispatch_usage"):
        usage = Counter(latest["dispatch_usage"])
    costs = [row["cost_usd"] for row in (*rows, *branches) if row.get("cost_usd") is not None]
    priced = {row.get("dispatch_id"): row["cost_usd"] is not None for row in metered}  # Each one's latest.
    return {
        "dispatch_id": dispatch_id,
        "state": shared["state"] if shared else _state(latest),
        "host": shared["host"] if shared else latest.get("host"),
        "shared": bool(shared),
        "title": as_edited(rows[0], rows).get("title"),
        "terminal": next(
            (row["terminal"] for row in reversed(rows) if row["event_type"] == "dispatch_assigned"), None
        ),
        "attempt": max(latest.get("attempt") or 1, shared["attempt"] if shared else 1),
        **{
            key: latest.get(key)
            for key in (
                "reason",
                "detail",
                "reported",
                "verified",
                "verdict",
                "score",
                "value",
                "duration_seconds",
            )
        },
        **{key: latest.get(key, []) for key in ("check_errors", "broken_rules", "changed_tests")},
        "result": (shared or {}).get("result")
        or files.read_text(home.final_message(dispatch_id)).rstrip()
        or None,
        "additions": additions([*rows, *branches], (shared or {}).get("words", [])),
        "refused": refusals.listed([*rows, *branches]),
        "checks": [row for row in rows if "check" in row and "output_path" in row],
        "token_usage": dict(usage),
        "cost_usd": round(sum(costs), 6)
        if priced and all(priced.values()) and "elsewhere" not in latest
        else None,
        **place,
        "kept": place["kept"] or [],
        "merge_command": merge_command(place),
        "fork": _fork(rows, branches),
        "reviews": reviews.verdicts(home, branches),
        "rereading": rereading,
        "metadata": rows[0].get("metadata", {}),
        "directory": str(home.dispatches / dispatch_id),
        "timeline": rows,
    }
