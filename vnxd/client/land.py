"""Asking for work to land, waiting until it has, and fast-forwarding the user's branch."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vnxd.client.connection import POLL_SECONDS, RESTART_SECONDS, ask
from vnxd.core.errors import VnxdError
from vnxd.core.lifecycle import LANDING, LandingState
from vnxd.core.model.status import LandedBranch, LandingEntry, LandingStatus
from vnxd.host import control
from vnxd.host.landing import tips
from vnxd.host.landing.apply import fast_forward
from vnxd.host.paths import Home
from vnxd.host.requests import GetStatus, Land
from vnxd.ledger.index import Index
from vnxd.ledger.reader import Reader

LOOK_SECONDS = 1
_IN_MID_BATCH = ("landing_checking", "landing_checked")


class Landed(NamedTuple):
    """What has become of one landing."""

    landing_id: str
    state: str | None
    """None if it was withdrawn."""
    reason: str | None = None
    detail: str | None = None
    commit: str | None = None


class Result(NamedTuple):
    landings: list[Landed]
    branches: list[LandedBranch]
    over: bool
    """False if the time ran out."""


def land(
    home: Home, ids: Sequence[str], *, everything: bool, timeout: float | None, notify: Callable[[str], None]
) -> Result:
    """Queue the work, and wait until each piece has landed or needs a person."""
    reply = ask(home, Land("\n".join(ids), "all" if everything else None))
    for sentence in reply.skipped:
        notify(sentence)
    began, told = time.monotonic(), set()
    for status in _statuses(home):
        waiting = {each.landing_id: each for each in status.queue if each.landing_id in reply.awaited}
        bases = set(reply.awaited.values())
        branches = [each for each in status.branches if each.base_branch in bases or not ids]
        for entry in waiting.values():
            if entry.state == LandingState.REPAIRING and entry.reason and entry.landing_id not in told:
                told.add(entry.landing_id)
                notify(f"An agent is repairing {entry.landing_id}: {entry.reason.detail}")
        moving = any(each.moving and not each.stopped for each in branches)
        over = not moving and all(each.needs_person for each in waiting.values())
        if over or (timeout is not None and time.monotonic() - began >= timeout):
            break
    with Index(home.ledger) as index:
        outcomes = [_outcome(index, name, waiting.get(name)) for name in reply.awaited]
    return Result([each for each in outcomes if each], [_as_git_has_it(home, it) for it in branches], over)


def _as_git_has_it(home: Home, branch: LandedBranch) -> LandedBranch:
    """Return the branch's status, updated from git.

    The daemon does not watch a branch for which nothing is queued, so its status may be stale.
    """
    commit = tips.where(home.root, branch.base_branch).landed
    if commit == branch.commit:
        return branch
    with Index(home.ledger) as index:
        own_move = any(index.linked("moving", commit or ""))
    if commit and branch.commit and own_move and tips.holds(home.root, commit, branch.commit):
        return branch  # Further work has landed this very moment.
    return replace(branch, commit=commit, checks=[], moved_by_hand=True)


def _statuses(home: Home) -> Iterator[LandingStatus]:
    """Yield the queue's status whenever it may have come to rest, and through a restart of the daemon."""
    reader, answered_at, look_at = Reader(home.ledger), time.monotonic(), 0.0
    while True:
        now = time.monotonic()
        news = [row["event_type"] for _, row in reader.new() if row["event_type"].startswith("land")]
        if (news and news[-1] not in _IN_MID_BATCH) or now >= look_at:
            try:
                status = ask(home, GetStatus()).landing
            except control.NotRunning:
                if now - answered_at > RESTART_SECONDS:
                    raise
            else:
                assert status
                answered_at = time.monotonic()
                yield status
            look_at = now + LOOK_SECONDS
        time.sleep(max(POLL_SECONDS, min(4 * (time.monotonic() - now), LOOK_SECONDS)))


def _outcome(index: Index, name: str, entry: LandingEntry | None) -> Landed | None:
    """Return how a landing stands, from its entry in the merge queue or else from the ledger.

    A landing of the user's own commits that has left the queue gives None, and is not reported.
    """
    if entry:
        why = entry.reason
        return Landed(name, entry.state, str(why.code) if why else None, why.detail if why else None)
    if not (row := index.latest(name, LANDING.after_row)):
        return None
    landed = LANDING.after_row(row) is LandingState.LANDED
    return Landed(
        name, "landed" if landed else None, row.get("reason"), None, row["commit"] if landed else None
    )


def apply(home: Home, branch: LandedBranch) -> bool:
    """Fast-forward the base to its landed branch, and return False if there was nothing to do."""
    if branch.commit and branch.moved_by_hand:
        raise VnxdError(
            f"cannot fast-forward {branch.base_branch}: {branch.name} was moved by hand, and has not been "
            "checked since; merge it yourself"
        )
    return bool(branch.commit and fast_forward(home.root, branch.base_branch, branch.commit))
