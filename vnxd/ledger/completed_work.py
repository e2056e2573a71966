"""Reading from the ledger the work that dispatches have completed, and what has become of its landing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from vnxd.core import receipts as r
from vnxd.core.lifecycle import LANDING, LandingState
from vnxd.ledger.reader import Reader, Row

_BEGINNINGS = ("dispatch_queued", "dispatch_retried")
_TYPES = (
    *_BEGINNINGS,
    "workspace_prepared",
    "dispatch_checking",
    "check_passed",
    "dispatch_completed",
    "landing_queued",
    "landing_completed",
    "landing_withdrawn",
)


class Work(NamedTuple):
    landing: r.LandingQueued
    """The receipt that would queue it. Its `base_branch` is empty if the ledger does not say."""
    state: LandingState
    """Only `none`, `queued` for anywhere in the queue, or `landed`."""
    withdrawn: bool = False


class _Progress(Struct):
    spec: Row
    base_branch: str | None = None
    passes: list[r.CheckPassed] = []
    after: tuple[r.Carried, ...] | None = None
    """Its predecessors' work as it was when it began on that. They may be retried before it ends."""


def completed_work(reader: Reader, elsewhere: Sequence[r.LandingQueued] = ()) -> dict[str, Work]:
    """Return the work of each dispatch whose last word is that it has completed, here or `elsewhere`."""
    history = _read(reader, elsewhere)
    return history.work | history.elsewhere


def carried_by(reader: Reader, dispatch_id: str) -> tuple[r.Carried, ...]:
    """Return the work of others on which the dispatch's branch was built."""
    return _read(reader, ()).carried.get(dispatch_id, ())


def _read(reader: Reader, elsewhere: Sequence[r.LandingQueued]) -> "_History":
    history = _History(elsewhere)
    for row in reversed(list(reader.of_types(_TYPES, b"\n"))):
        if row.get("dispatch_id"):
            try:
                history.take(row)
            except (ValueError, KeyError, TypeError):  # A damaged line costs only its own dispatch.
                history.work.pop(row["dispatch_id"], None)
    return history


def _concerns(row: Row, work: Work) -> bool:
    """Say whether a landing's receipt is about this attempt of another host's, and not an earlier one."""
    return row.get("branch") == work.landing.branch or work.state is LandingState.QUEUED


class _History:
    def __init__(self, elsewhere: Sequence[r.LandingQueued]) -> None:
        self.work: dict[str, Work] = {}
        self.elsewhere = {each.landing_id: Work(each, LandingState.NONE) for each in elsewhere}
        self.carried: dict[str, tuple[r.Carried, ...]] = {}
        self._open: dict[str, _Progress] = {}
        self._ids: dict[str, str] = {}
        """The newest dispatch of each file name."""
        self._commits: dict[str, str] = {}
        """What each dispatch last completed with. It stays through a retry, as dependents may hold it."""
        self._last_in_group: dict[str, str] = {}

    def take(self, row: Row) -> None:
        name, event = row["dispatch_id"], row["event_type"]
        if event in _BEGINNINGS:
            self._open[name] = _Progress(row)
            self._ids[row.get("stem") or name] = name
            self.work.pop(name, None)
        elif state := LANDING.after_row(row):
            for works in (self.work, self.elsewhere):
                if (work := works.get(name)) and (works is self.work or _concerns(row, work)):
                    works[name] = work._replace(state=state, withdrawn=state is LandingState.NONE)
        elif not (progress := self._open.get(name)):
            return
        elif event == "workspace_prepared":
            progress.base_branch = row.get("base_branch")
            self.carried[name] = progress.after = progress.after or self._predecessors(progress.spec)
        elif event == "dispatch_checking":
            progress.passes = []
        elif event == "check_passed":
            progress.passes.append(msgspec.convert(row, r.CheckPassed))
        elif event == "dispatch_completed":
            self.work[name] = Work(self._landing(self._open.pop(name), row), LandingState.NONE)
            self._commits[name] = self.work[name].landing.commit
            if group := progress.spec.get("group"):
                self._last_in_group[group] = name

    def _predecessors(self, spec: Row) -> tuple[r.Carried, ...]:
        named: list[dict[str, Any]] = spec.get("predecessors", [])
        ids = [
            self._last_in_group.get(spec.get("group", "")),
            *(each.get("dispatch_id") or self._ids.get(each["name"], each["name"]) for each in named),
        ]
        names = (each.partition("@")[0] for each in ids if each)  # One that ran elsewhere goes by `id@host`.
        commits = {
            name: self.elsewhere[name].landing.commit if name in self.elsewhere else self._commits.get(name)
            for name in names
        }
        found = (r.Carried(name, it) for name, it in commits.items() if it and name != spec["dispatch_id"])
        earlier = msgspec.convert(spec.get("carried", ()), tuple[r.Carried, ...])
        return tuple(dict.fromkeys((*earlier, *found)))

    def _landing(self, progress: _Progress, row: Row) -> r.LandingQueued:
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
            after=progress.after or self._predecessors(spec),
            checks=tuple(spec.get("checks", ())),
            passed=ending.passed_on_tree(progress.passes),
            doubt=ending.doubt,
        )
