"""Listing dispatches, for `vnxd list`, the report and the web pages. None of this needs the daemon."""

import contextlib
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from vnxd.core.errors import VnxdError, nearest
from vnxd.core.lifecycle import DispatchState, LandingState
from vnxd.core.receipts import Diff
from vnxd.host import git
from vnxd.host.landing import history, tips
from vnxd.host.paths import Home
from vnxd.host.worktrees.merged import cleaned
from vnxd.ledger.chain import Progress
from vnxd.ledger.index import Filter, Index
from vnxd.ledger.index_writer import UNFINISHED
from vnxd.ledger.summary import Section as Section
from vnxd.ledger.summary import Summary

PAGE = 1000
MAX_SEARCH_WORDS = 100
_LEARNT_AT_ONCE = 20_000
_LIFECYCLE = (each.value for each in DispatchState if each is not DispatchState.CLOSED)
STATES = tuple(dict.fromkeys((*(each.value for each in Section), *_LIFECYCLE, "rejected")))
"""What a list can be narrowed to: each section, and each state."""
_UNLANDED = (Section.READY, Section.DOUBTFUL)
"""The ledger has these for work that a person may since have merged, or whose branch they have deleted."""
_BLOCKED = re.compile(r"(?<=\S)\s+[*_`]*Result:[*_` ]*blocked[*_`.]*$", re.I)
"""The line that ends an agent's question, and says no more than the section does."""
_MOVED_BY_GIT = {*_UNLANDED, Section.LANDED, Section.DONE}


class Listed(Struct, frozen=True, kw_only=True):
    """One dispatch, as `vnxd list --json` has it. A field that `show --json` has too means the same."""

    dispatch_id: str
    title: str
    state: str
    section: Section
    note: str | None
    """What it asks, why it failed, or what speaks against landing it."""
    priority: str
    terminal: str | None
    reported: str | None
    verified: bool | None
    failed_checks: tuple[str, ...]
    branch: str | None
    base_branch: str | None
    commit: str | None
    diff: Diff | None
    duration_seconds: float | None
    """How long its last attempt took, or has been running."""
    cost_usd: float | None
    landing: str | None
    merged: bool | None
    changed_at: datetime
    """When its state, or that of its landing, last changed."""


class Listing(Struct, frozen=True):
    dispatches: list[Listed]
    more: bool
    """Whether there is another page."""
    total: int | None
    """How many there are on all pages. None if git would have to be asked about each to say."""


class Overview(Struct, frozen=True):
    """The dispatches of every section. However long the queue is, it does not crowd out what has finished."""

    dispatches: list[Listed]
    """In the order of their sections."""
    unfinished: dict[Section, int]
    """How many there are in each of these sections, listed or not."""
    older: int | None
    """How many others are left out. None if there are some, and only git could count them."""

    @property
    def unlisted(self) -> int:
        """How many of the unfinished ones are left out."""
        return sum(self.unfinished.values()) - sum(it.section in self.unfinished for it in self.dispatches)


def unknown_state(states: Collection[str]) -> str | None:
    """Say which of these is not in `STATES`, if any."""
    return next((f"no state `{it}`; {nearest(it, STATES)}" for it in states if it not in STATES), None)


def overview(
    home: Home,
    *,
    states: Collection[str] = (),
    since: datetime | None = None,
    search: str = "",
    limit: int | None = PAGE,
    progress: Progress | None = None,
) -> Overview:
    """Return what `vnxd list` shows: up to `limit` of each unfinished section, and of all others together."""
    with Index(home.ledger, progress) as index:

        def page(these: Collection[str]) -> Listing:
            return _page(home.root, index, _filter(these, since, search), limit, 0)

        unfinished = {} if states else {section: page([section]) for section in UNFINISHED}
        rest = page(states or [section for section in Section if section not in UNFINISHED])
    order = {section: at for at, section in enumerate(Section)}
    # One that finishes between two of the look-ups is in both.
    found = {it.dispatch_id: it for each in (*unfinished.values(), rest) for it in each.dispatches}
    return Overview(
        sorted(found.values(), key=lambda each: order[each.section]),
        {section: each.total or 0 for section, each in unfinished.items()},
        None if rest.total is None else rest.total - len(rest.dispatches),
    )


def list_dispatches(
    home: Home,
    *,
    states: Collection[str] = (),
    since: datetime | None = None,
    search: str = "",
    limit: int | None = PAGE,
    offset: int = 0,
) -> Listing:
    """Return a page of dispatches: what needs a person, runs, lands or waits, then the rest, newest first.

    Each must be in one of `states`, if any are given, and have every word of `search` in its id or title.
    `since` leaves out what had finished by then.
    """
    if offset < 0 or (limit or 0) < 0:
        raise VnxdError("a list's limit and offset cannot be negative")
    with Index(home.ledger) as index:
        return _page(home.root, index, _filter(states, since, search), limit, offset)


def learn_what_is_merged(home: Home) -> None:
    """Ask git which completed work is merged, so that later lists in this process find that cached."""
    with contextlib.suppress(VnxdError, OSError), Index(home.ledger) as index:
        offset = 0
        while batch := index.summaries(Filter({"completed"}), _LEARNT_AT_ONCE, offset):
            _merged(home.root, [each for each in batch if each.has_changes])
            offset += len(batch)


def _filter(states: Collection[str], since: datetime | None, search: str) -> Filter:
    if refusal := unknown_state(states):
        raise VnxdError(refusal)
    if len(words := search.split()) > MAX_SEARCH_WORDS:
        raise VnxdError(f"cannot search for more than {MAX_SEARCH_WORDS} words at once")
    return Filter(set(states), since.timestamp() if since else None, words)


def _page(repository: Path, index: Index, wanted: Filter, limit: int | None, offset: int) -> Listing:
    states, end = wanted.states, None if limit is None else offset + limit
    if not _git_decides(states):
        page, total = _listed(repository, index.summaries(wanted, limit, offset)), index.count(wanted)
        return Listing(page, offset + len(page) < total, total)
    found: list[Listed] = []
    for batch in _batches(index, wanted._replace(states={*states, *_UNLANDED}), end):
        found += (it for it in _listed(repository, batch) if it.section in states or it.state in states)
        if end is not None and len(found) > end:
            return Listing(found[offset:end], True, None)
    return Listing(found[offset:], False, len(found))


def _git_decides(states: Collection[str]) -> bool:
    return "completed" not in states and 0 < len(_MOVED_BY_GIT.intersection(states)) < len(_MOVED_BY_GIT)


def _batches(index: Index, wanted: Filter, needed: int | None) -> Iterator[list[Summary]]:
    """Yield all that fit in ever larger batches, so that git is asked only a few times."""
    offset, size = 0, None if needed is None else needed + 1
    while batch := index.summaries(wanted, size, offset):
        yield batch
        offset, size = offset + len(batch), size and size * 4


def _listed(repository: Path, summaries: Sequence[Summary]) -> list[Listed]:
    work = [each for each in summaries if each.state == DispatchState.COMPLETED and each.has_changes]
    merged: dict[str, bool] = {}
    deleted: set[str | None] = set()
    with contextlib.suppress(git.GitError, OSError):  # Then nothing is said of either.
        merged = _merged(repository, work)
        unmerged = (each for each in work if each.section in _UNLANDED and not merged.get(each.dispatch_id))
        refs = {f"refs/heads/{each.branch}": each.branch for each in unmerged}
        deleted = {refs[ref] for ref in refs.keys() - tips.objects(repository, refs)}
    now = time.time()
    return [_one(each, merged.get(each.dispatch_id), each.branch in deleted, now) for each in summaries]


def _merged(repository: Path, work: Sequence[Summary]) -> dict[str, bool]:
    """Say of each piece of work whether its base holds it, with one walk of each base.

    Where a receipt names no base, as in the first release's ledgers, HEAD of the user's checkout is used.
    """
    by_base = defaultdict(list)
    for each in work:
        by_base[f"refs/heads/{each.base_branch}" if each.base_branch else "HEAD"].append(each)
    merged: dict[str, bool] = {}
    for ref, its in by_base.items():
        # After a squash, the base holds only the landed commit.
        commits = {commit for each in its for commit in (each.commit, each.landed_commit) if commit}
        held = history.held_by(repository, ref, commits) | cleaned(repository)
        merged |= {each.dispatch_id: each.commit in held or each.landed_commit in held for each in its}
    return merged


def _one(summary: Summary, merged: bool | None, deleted: bool, now: float) -> Listed:
    section, landing, note = summary.section, summary.landing, _note(summary)
    if merged and summary.base_branch:
        landing = LandingState.LANDED.value
    if merged and section in _UNLANDED:
        section = Section.LANDED
    elif deleted and section in _UNLANDED:
        section, note = Section.DONE, "its branch is deleted"
    seconds = summary.duration_seconds
    if summary.started_at and section is Section.RUNNING:
        seconds = round(max(0, now - summary.started_at), 1)
    return Listed(
        dispatch_id=summary.dispatch_id,
        title=summary.title,
        state="queued" if summary.state == "shared" else summary.state or "",
        section=section,
        note=note,
        priority=summary.priority,
        terminal=summary.terminal,
        reported=summary.reported,
        verified=summary.verified,
        failed_checks=summary.failed_checks,
        branch=summary.branch,
        base_branch=summary.base_branch,
        commit=summary.commit,
        diff=summary.diff,
        duration_seconds=seconds,
        cost_usd=None if summary.unpriced else summary.cost_usd,
        landing=landing,
        merged=merged if summary.base_branch else None,
        changed_at=datetime.fromtimestamp(summary.changed_at, UTC),
    )


def _note(summary: Summary) -> str | None:
    if summary.question is not None:
        return _BLOCKED.sub("", summary.question)
    if summary.landing in (LandingState.HELD, LandingState.REPAIRING):
        return summary.landing_detail or summary.landing_reason
    if summary.state == DispatchState.COMPLETED:
        return summary.doubt or ("its landing was cancelled" if summary.withdrawn else None)
    return summary.detail or summary.reason
