"""Gathering all that is known of one dispatch."""

import contextlib
from collections.abc import Callable
from typing import Any

import msgspec

from vnxd.client import shared_queue
from vnxd.client.asks import list_asks
from vnxd.client.connection import ask
from vnxd.client.intake import await_intake
from vnxd.cluster import unshared
from vnxd.core.errors import VnxdError
from vnxd.core.lifecycle import ENDED, LandingState
from vnxd.host import control, git
from vnxd.host.landing import history
from vnxd.host.paths import Home
from vnxd.host.requests import GetStatus
from vnxd.host.worktrees.merged import cleaned
from vnxd.insight.story import namesake, story


def describe_dispatch(home: Home, dispatch_id: str, notify: Callable[[str], None]) -> dict[str, Any]:
    """Return the dispatch's history from the ledger, with what the daemon and the shared queue add."""
    await_intake(home, dispatch_id)
    if remark := namesake(home, dispatch_id):
        notify(remark)
    found = None
    if asked := not unshared(home, dispatch_id):
        try:
            found = shared_queue.look_up(home, dispatch_id)
        except VnxdError as error:
            asked = False
            if home.shared(dispatch_id).exists() or not isinstance(error, control.NotRunning):
                notify(f"This is only what this host knows, as {error}")
    report = story(home, dispatch_id, msgspec.to_builtins(found))
    report["merged"] = _base_has_it(home, report)
    if report["merged"] and report["landing"] != "landed":  # The merge queue may not know yet, or ever.
        by_hand = {"landing": "landed", "landing_reason": "merged_by_hand", "landing_detail": None}
        report |= by_hand | {"merge_command": None}
    report["waiting_for"] = msgspec.to_builtins(found and found.waiting_for)
    if asked and not found and shared_queue.is_elsewhere(report["timeline"][-1]):
        report |= {"state": "unknown", "detail": shared_queue.forgotten(dispatch_id)}
    with contextlib.suppress(VnxdError):
        for entry in ask(home, GetStatus()).queue if report["state"] in ("queued", "held") else ():
            if entry.dispatch_id == dispatch_id:
                report["waiting_for"] = msgspec.to_builtins(entry.waiting_for)
    report["asks"] = []
    with contextlib.suppress(VnxdError):
        asks = list_asks(home).asks if _may_ask(report) else []
        report["asks"] = msgspec.to_builtins([each for each in asks if each.dispatch_id == dispatch_id])
    return report


def _may_ask(report: dict[str, Any]) -> bool:
    """Return whether to look for open asks, which without a daemon means folding the ledger."""
    if report["state"] in ENDED and report["landing"] in (None, LandingState.LANDED):
        return False
    return any(
        row.get("hold") or row["event_type"].endswith(("ask_opened", "_held", "_waiting"))
        for row in report["timeline"]
    )


def _base_has_it(home: Home, report: dict[str, Any]) -> bool | None:
    """Say whether its base holds its completed work, or return None if there is no such work."""
    base, changed = report["base_branch"], report["commit"] not in (None, report["base_commit"])
    if report["state"] != "completed" or not (base and changed):
        return None
    commits = {report["commit"], report["landed_commit"]} - {None}  # A squash holds only the second.
    with contextlib.suppress(git.GitError):
        held = history.held_by(home.root, f"refs/heads/{base}", commits)
        return bool(held) or report["commit"] in cleaned(home.root)
    return False
