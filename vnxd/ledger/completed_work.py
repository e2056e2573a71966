"""Reading from the ledger the work that dispatches have completed, and what has become of its landing."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from vnxd.core import receipts as r
from vnxd.core.lifecycle import LANDING, LandingState
from vnxd.ledger.edits import as_edited
from vnxd.ledger.index import Filter, Index
from vnxd.ledger.index_writer import Link
from vnxd.ledger.reader import Row
from vnxd.ledger.summary import Section

_STEPS = ("landing_queued", "landing_completed", "landing_withdrawn")
_MAY_LAND = (Section.READY, Section.DOUBTFUL, Section.UNCHANGED, Section.LANDING, Section.NEEDS_YOU)
_DAMAGE = (ValueError, KeyError, TypeError)


class Work(NamedTuple):
    landing: r.LandingQueued
    """The receipt that would queue it. Its `base_branch` is empty if the ledger does not say."""
    state: LandingState
    """Only `none`, `queued` for anywhere in the queue, or `landed`."""
    withdrawn: bool = False

    def after(self, step: Row) -> "Work":
        state = LANDING.after_row(step) or self.state
        return Work(self.landing, state, withdrawn=state is LandingState.NONE)


class Unlanded(NamedTuple):
    dispatch_id: str
    branch: str
    commit: str
    withdrawn: bool


class _Progress(Struct):
    spec: Row
    base_branch: str | None = None
    passes: list[r.CheckPassed] = []
    after: tuple[r.Carried, ...] | None = None
    """Its predecessors' work as it was when it began on that. They may be retried before it ends."""


class CompletedWork:
    """The work of each dispatch whose last word is that it has completed, here or `elsewhere`."""

    def __init__(self, index: Index, elsewhere: Sequence[r.LandingQueued] = ()) -> None:
        self._index = index
        self._elsewhere = {each.landing_id: each for each in elsewhere}
        self._known: dict[str, Work | None] = {}

    def get(self, name: str) -> Work | None:
        if name not in self._known:
            self._known[name] = self._of_other_host(name) if name in self._elsewhere else self._own(name)[0]
        return self._known[name]

    def unlanded(self) -> Iterator[Unlanded]:
        """Yield the work that has a commit and has not landed, the oldest first. It reads no own receipt."""
        for it in sorted(self._index.summaries(Filter(_MAY_LAND)), key=lambda it: it.changed_offset):
            waits = it.state == "completed" and it.landing != LandingState.LANDED
            if waits and it.commit and it.dispatch_id not in self._elsewhere:
                yield Unlanded(it.dispatch_id, it.branch or "", it.commit, it.withdrawn)
        for name, spec in self._elsewhere.items():
            if spec.commit and (work := self._of_other_host(name)).state is not LandingState.LANDED:
                yield Unlanded(name, spec.branch, spec.commit, work.withdrawn)

    def carried_by(self, name: str) -> tuple[r.Carried, ...]:
        """Return the work of others on which the dispatch's branch was built."""
        return self._own(name)[1]

    def _of_other_host(self, name: str) -> Work:
        work = Work(self._elsewhere[name], LandingState.NONE)
        for row in (row for row in self._index.receipts(name) if row["event_type"] in _STEPS):
            # A receipt about another branch is about an earlier attempt.
            if row.get("branch") == work.landing.branch or work.state is LandingState.QUEUED:
                work = work.after(row)
        return work

    def _own(self, name: str) -> tuple[Work | None, tuple[r.Carried, ...]]:
        """Return a dispatch's work, if it has completed, and what its branch was last built on."""
        work: Work | None = None
        progress: _Progress | None = None
        carried: tuple[r.Carried, ...] = ()
        for offset, row in self._index.placed_receipts(name):
            event = row["event_type"]
            with contextlib.suppress(*_DAMAGE):  # A damaged line costs only its own dispatch.
                if event in ("dispatch_queued", "dispatch_retried"):
                    work, progress = None, _Progress(row)
                elif event in _STEPS:
                    work = work and work.after(row)
                elif not progress:
                    continue
                elif event == "dispatch_edited":
                    progress.spec = as_edited(progress.spec, [row])
                elif event == "workspace_prepared":
                    progress.base_branch = row.get("base_branch")
                    carried = progress.after = progress.after or self._predecessors(progress.spec, offset)
                elif event == "dispatch_checking":
                    progress.passes = []
                elif event == "check_passed":
                    progress.passes.append(msgspec.convert(row, r.CheckPassed))
                elif event == "dispatch_completed":
                    progress.after = progress.after or self._predecessors(progress.spec, offset)
                    work, progress = Work(_landing(progress, row), LandingState.NONE), None
        return work, carried

    def _predecessors(self, spec: Row, offset: int) -> tuple[r.Carried, ...]:
        """Return the work that a dispatch came after, as that stood at this offset of the ledger."""

        def newest(link: Link, key: str, field: str = "dispatch_id") -> str | None:
            return next(self._index.linked(link, key, offset), {}).get(field)

        ids = [newest("completed_in_group", spec["group"])] if spec.get("group") else []
        for each in spec.get("predecessors", ()):
            ids.append(each.get("dispatch_id") or newest("named", each["name"]) or each["name"])
        names = (each.partition("@")[0] for each in ids if each)  # One that ran elsewhere goes by `id@host`.
        commits = {
            name: self._elsewhere[name].commit
            if name in self._elsewhere
            else newest("completed", name, "commit")
            for name in names
        }
        found = (r.Carried(name, it) for name, it in commits.items() if it and name != spec["dispatch_id"])
        earlier = msgspec.convert(spec.get("carried", ()), tuple[r.Carried, ...])
        return tuple(dict.fromkeys((*earlier, *found)))


def _landing(progress: _Progress, row: Row) -> r.LandingQueued:
    spec, ending = progress.spec, msgspec.convert(row, r.DispatchCompleted)
    return r.LandingQueued(
        dispatch_id=spec["dispatch_id"],
        attempt=ending.attempt,
        base_branch=progress.base_branch or spec.get("base") or "",
        title=spec["title"],
        branch=ending.branch or "",
        commit=ending.commit or "",
        base_commit=ending.base_commit,
        priority=spec["priority"],
        queued_seq=spec["seq"],
        after=progress.after or (),
        checks=tuple(spec.get("checks", ())),
        passed=ending.passed_on_tree(progress.passes),
        doubt=ending.doubt,
    )
