"""Working out what `vnxd land` queues, from the ledger and from git."""

import contextlib
import functools
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.errors import VnxdError
from vnxd.core.landing import records
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.actor import Actor
from vnxd.core.model.state import State
from vnxd.daemon.landing import default_base
from vnxd.daemon.loop import Loop
from vnxd.host import git
from vnxd.host.landing import tips
from vnxd.host.paths import Home
from vnxd.host.replies import LandReply, Outcome
from vnxd.host.requests import Land
from vnxd.host.worktrees.merged import cleaned
from vnxd.host.worktrees.set_aside import some_of
from vnxd.ledger.archive import Archive
from vnxd.ledger.completed_work import CompletedWork, Work


async def answer(
    home: Home, loop: Loop, request: Land, actor: Actor, elsewhere: list[r.LandingQueued] | Outcome
) -> Outcome:
    """Queue what the request asks for, and say which landings its client should wait for."""
    names, made = list(dict.fromkeys(request.ids.split("\n"))) if request.ids else [], []
    others = [] if isinstance(elsewhere, Outcome) else elsewhere
    lacking = (
        [f"The other hosts' work is left out: {elsewhere.refusal}"] if isinstance(elsewhere, Outcome) else []
    )

    def wanted(archive: Archive) -> inputs.LandRequested:
        made.append(work := _Request(home.root, loop.state, CompletedWork(archive.index, others)))
        work.add_named(names)
        if request.scope == "all":
            work.add_all()
        work.add_own_commits()
        return inputs.LandRequested(tuple(work.landings.values()), actor)

    try:
        decision = await loop.consult(wanted)
    except VnxdError as error:
        return Outcome(". ".join((str(error), *lacking)))
    return LandReply(decision.refusal, made[0].awaited(names), lacking + made[0].skipped)


async def offer(home: Home, loop: Loop, elsewhere: list[r.LandingQueued]) -> bool:
    """Queue the other hosts' work that is new to the merge queue, and return whether that succeeded."""

    def wanted(archive: Archive) -> inputs.LandRequested:
        work = _Request(home.root, loop.state, CompletedWork(archive.index, elsewhere))
        work.add_new([each.landing_id for each in elsewhere])
        return inputs.LandRequested(tuple(work.landings.values()))

    with contextlib.suppress(VnxdError, OSError):
        return not (await loop.consult(wanted)).refusal
    return False


class _Request:
    """One `vnxd land`. Use it while nothing is recorded, so that the ledger and the state agree."""

    def __init__(self, repository: Path, state: State, completed: CompletedWork) -> None:
        if not git.find(repository):
            raise VnxdError(f"cannot land: {repository} is not in a git repository")
        self._repository, self._state, self._completed = repository, state, completed
        self._queue = state.fleet.merge_queue
        self._branches = tips.local_branches(repository, "vnxd")
        self.landings: dict[str, r.LandingQueued] = {}
        """What is to be queued, by id."""
        self.skipped: list[str] = []
        """A sentence on each piece of work that is left out."""

    def add_named(self, names: Sequence[str]) -> None:
        """Add the work that a person has named, as its branch now is, and its predecessors."""
        for name in names:
            if (landing := self._queue.landings.get(name)) and not landing.dispatch_id:
                self.landings[name] = replace(landing.spec, approved=True, actor=None)
                continue
            work = self._find(name)
            spec = self._with_base(work.landing)
            commit = self._branches.get(spec.branch, (spec.commit,))[0]
            if commit != spec.commit:
                spec = replace(spec, commit=commit, passed=())
            if not self._has_landed(work.state, spec):
                self.landings[name] = replace(spec, approved=True)
        self._add_predecessors()

    def add_all(self) -> None:
        """Add all completed work that has not landed, but for what a person has withdrawn or deleted."""
        deleted: dict[str, str] = {}
        for name, branch, commit, withdrawn in self._completed.unlanded():
            if name in self._state.fleet.dispatches:
                continue
            if withdrawn:
                self.skipped.append(f"{name} is left out, as its landing was cancelled")
            elif branch not in self._branches and name not in self._queue.landings:
                deleted[commit] = name
            elif (work := self._completed.get(name)) and work.landing.commit:
                self.landings[name] = self._without_word(work.landing)
        if base := deleted and tips.where(self._repository, self._default_base).base:
            merged = tips.held_by(self._repository, base, deleted) | cleaned(self._repository)
            if names := [name for commit, name in deleted.items() if commit not in merged]:
                self.skipped.append(f"Work whose branch is deleted is left out: {some_of(names[::-1])}")
        self._add_predecessors()

    def add_new(self, names: Sequence[str]) -> None:
        for work in (
            self._find_completed(name) for name in names if name not in self._state.fleet.dispatches
        ):
            if (
                work.state is LandingState.NONE
                and not work.withdrawn
                and work.landing.branch in self._branches
            ):
                self.landings[work.landing.landing_id] = self._with_base(work.landing)

    def add_own_commits(self) -> None:
        """Add the user's new commits, for each base that has a landed branch."""
        for name, target in self._queue.targets.items():
            found = tips.read(self._repository, name)
            if found.base and found.base_is_ahead:
                self.landings.setdefault(target.own_commits_id, records.own_commits(name, found.base))

    def awaited(self, names: Sequence[str]) -> dict[str, str]:
        """Return the base of each landing that the command answers for, also of those that have landed."""
        earlier = (
            self._with_base(self._find_completed(name).landing) for name in names if name not in self.landings
        )
        return {each.landing_id: each.base_branch for each in (*earlier, *self.landings.values())}

    def _find(self, name: str) -> Work:
        if dispatch := self._state.fleet.dispatches.get(name):
            raise VnxdError(
                f"cannot land {name}: it is still {dispatch.state}; `vnxd wait {name}` waits for it"
            )
        if not (work := self._find_completed(name)).landing.commit:
            raise VnxdError(f"cannot land {name}: it worked in your checkout, and has no branch")
        return work

    def _find_completed(self, name: str) -> Work:
        if not (work := self._completed.get(name)):
            raise VnxdError(f"cannot land {name}: no completed dispatch has that id; see `vnxd show {name}`")
        return work

    def _add_predecessors(self) -> None:
        specs = list(self.landings.values())
        for spec in specs:  # It grows as it is walked.
            for name in (each.dispatch_id for each in spec.after if each.dispatch_id not in self.landings):
                work = self._completed.get(name)
                if (
                    work
                    and not work.withdrawn
                    and not self._has_landed(work.state, self._with_base(work.landing))
                ):
                    self.landings[name] = self._without_word(work.landing)
                    specs.append(work.landing)

    def _without_word(self, spec: r.LandingQueued) -> r.LandingQueued:
        """Prepare work that no person has named.

        If it had no check at all, it may land where the queue has checks of its own, or the project has none.
        """
        policy = self._state.policy
        excused = (
            spec.doubt == r.NOT_VERIFIED and not spec.checks and (policy.land.checks or not policy.checks)
        )
        return replace(self._with_base(spec), doubt=None if excused else spec.doubt)

    def _with_base(self, spec: r.LandingQueued) -> r.LandingQueued:
        return spec if spec.base_branch else replace(spec, base_branch=self._default_base)

    @functools.cached_property
    def _default_base(self) -> str:
        return default_base(self._repository)

    def _has_landed(self, state: LandingState, spec: r.LandingQueued) -> bool:
        """Say whether this very commit has landed, and the landed branch or the base still has it."""
        if state is not LandingState.LANDED:
            return False
        found = tips.where(self._repository, spec.base_branch)
        holders = filter(None, (found.base, found.landed))
        return any(tips.has_landed(self._repository, each, spec.commit) for each in holders)
