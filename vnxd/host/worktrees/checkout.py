"""Making a dispatch's branch from its base and its predecessors, and checking it out in a worktree."""

import shlex
from pathlib import Path
from typing import NamedTuple

from vnxd.core.effects import Prepared, PrepareWorkspace
from vnxd.core.reasons import Cause, Reason
from vnxd.core.receipts import Side
from vnxd.host import git
from vnxd.host.git import GitError
from vnxd.host.landing import tips
from vnxd.host.landing.start import start_commit
from vnxd.host.worktrees import bases, untracked
from vnxd.host.worktrees.bases import Base
from vnxd.host.worktrees.branches import Branches, branch_name
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.merged import is_merged
from vnxd.host.worktrees.merging import Merging
from vnxd.host.worktrees.set_aside import Folder


class Start(NamedTuple):
    """The commit at which a new branch begins, and the branch that its work is meant for."""

    branch: str | None
    commit: str
    sides: tuple[Side, ...] = ()
    """What its agent is to merge. The first is at `commit`."""


class Checkout:
    def __init__(self, listed: Inventory, project: Path, job: PrepareWorkspace, aside: Folder) -> None:
        self._listed, self._project, self._job, self._aside = listed, project, job, aside
        self._path, self._branches = listed.root, Branches(listed.root)

    def run(self) -> Prepared | Reason:
        job, branches = self._job, self._branches
        branch, base_commit = job.branch or branch_name(job.dispatch_id), job.base_commit
        sides: tuple[Side, ...] = ()
        if branches.tip(branch) and (job.branch or job.conflicted):
            if trouble := branches.release(branch):
                return trouble
            catch_up, base_branch = job.catch_up, self._recorded_base(branch) or self._base_name()
        else:
            start = self._new_start(branch)
            if isinstance(start, Reason):
                return start
            branches.bring_forward(branch, start.commit)
            branch, base_commit = branches.create(branch, start.commit)
            base_branch, sides = start.branch, start.sides
            catch_up = job.catch_up and bool(job.start) and not sides
            Folder(self._path, branch).begin(base_branch)
        merging, merge = Merging(self._listed, branch), Folder(self._path, branch).facts.merge
        if catch_up and (caught_up := self._catch_up(branch, base_branch)):
            base_commit = caught_up
            if merge and not merging.missing(merge.sides):
                merging.give_up()
                merge = None
        self._switch(branch)
        if sides:
            merge = merging.begin(sides, self._aside)
        elif merge:
            merging.resume(merge, self._aside)
        base_commit = merge.commit if merge else base_commit or git.run(self._path, "rev-parse", "HEAD")
        return Prepared(str(self._path), branch, base_commit, base_branch=base_branch, merge=merge)

    def _new_start(self, branch: str) -> Start | Reason:
        job = self._job
        if job.sides:
            return Start(job.base, job.sides[0].commit, job.sides)
        if not (given := job.start and git.commit_of(self._path, job.start)):
            return self._start(branch, job.base)
        if job.resolves_conflicts and any(side.commit == given for side in self._predecessors()):
            return self._start(branch, job.base)  # Another host left it in mid-merge.
        return Start(self._base_name(), given)

    def _recorded_base(self, branch: str) -> str | None:
        """Return the base that a branch was made from, if it still exists. The user may have left it."""
        name = Folder(self._path, branch).facts.base_branch
        return name if name and isinstance(bases.resolve(self._project, name), Base) else None

    def _base_name(self) -> str | None:
        found = bases.resolve(self._project, self._job.base)
        return found.branch if isinstance(found, Base) else self._job.base

    def _switch(self, name: str, *options: str) -> None:
        untracked.make_room(self._listed, "", name if options else f"refs/heads/{name}", self._aside)
        git.run(self._path, "checkout", "--quiet", *options, name, "--")

    def _predecessors(self) -> list[Side]:
        """List the predecessors' branches. One that the user has deleted is merged already, or not wanted."""
        named = {each.branch: each.dispatch_id for each in self._job.predecessors if each.branch}
        return [
            Side(name=name, commit=tip, dispatch_ids=(dispatch_id,) if dispatch_id else ())
            for name, dispatch_id in named.items()
            if (tip := self._branches.tip(name))
        ]

    def _start(self, branch: str, base_branch: str | None) -> Start | Reason:
        """Return the base, or else the predecessors' work, merged with any base that the dispatch names."""
        job, base = self._job, bases.resolve(self._project, base_branch)
        if isinstance(base, Reason):
            return base
        sides = everyone = self._predecessors()
        if job.from_landed:
            base = self._landed(base, base_branch or (self._recorded_base(sides[0].name) if sides else None))
            sides = [each for each in sides if not tips.has_landed(self._path, base.commit, each.commit)]
        if all(self._branches.holds(base.commit, side.commit) for side in sides):
            return Start(*base)
        meant_for = job.base or self._recorded_base(sides[0].name) or base.branch
        if job.base or len(sides) < len(everyone):
            sides.append(Side(name=base.branch or "HEAD", commit=base.commit))
        # One that has resolved the others' conflict holds them, and they are not merged again.
        first, *others = sides = self._independent(sides)
        self._switch(first.commit, "--detach")
        for side in others:
            if clashing := self._merge(side.commit, f"Merge {side.name} for {job.dispatch_id}"):
                self._switch(first.commit, "--detach")
                if job.resolves_conflicts:
                    return Start(meant_for, first.commit, tuple(sides))
                detail = f"{' and '.join(each.name for each in sides)} conflict in {', '.join(clashing[:5])}"
                return Reason(
                    Cause.MERGE_CONFLICT,
                    f"{detail}; merge them yourself on a new branch {shlex.quote(branch)}",
                )
        if job.from_landed:  # A conflict here is the predecessors' own, and is repaired as they land.
            self._merge(base.commit, f"Merge what has landed for {job.dispatch_id}")
        return Start(meant_for, git.run(self._path, "rev-parse", "HEAD"))

    def _landed(self, base: Base, meant_for: str | None) -> Base:
        """Return what has landed on the branch that the work is meant for."""
        if meant_for and isinstance(other := bases.resolve(self._project, meant_for), Base):
            base = other
        return Base(base.branch, start_commit(self._path, base.branch, base.commit)) if base.branch else base

    def _independent(self, sides: list[Side]) -> list[Side]:
        """Leave out each side that another holds."""
        by_commit = {side.commit: side for side in sides}
        needed = git.run(self._path, "merge-base", "--independent", *by_commit).split()
        return [side for commit, side in by_commit.items() if commit in needed]

    def _catch_up(self, branch: str, base_branch: str | None) -> str | None:
        """Merge in what a new dispatch would start from, and return that, unless it conflicts."""
        start = self._start(branch, base_branch)
        if isinstance(start, Reason) or start.sides:
            return None
        self._switch(branch)
        message = f"Catch up for another try at {self._job.dispatch_id}"
        if not self._merge(start.commit, message):
            return start.commit
        if not is_merged(self._path, start.commit, tip := git.run(self._path, "rev-parse", "HEAD")):
            return None
        # Its work was squashed, and has been built on since. The later version is the one to go on from.
        parents, tree = ("-p", tip, "-p", start.commit), f"{start.commit}^{{tree}}"
        self._merge(git.run(self._path, "commit-tree", tree, *parents, "-m", message, identity=True), message)
        return start.commit

    def _merge(self, commit: str, message: str) -> list[str]:
        """Merge the commit, and return the files in conflict. If there are any, nothing is changed."""
        untracked.make_room(self._listed, "", commit, self._aside)
        try:
            git.run(
                self._path, "merge", "--ff", "--no-verify-signatures", "-m", message, commit, identity=True
            )
        except GitError:
            if not (clashing := git.run(self._path, "diff", "--name-only", "--diff-filter=U").splitlines()):
                raise
            git.run(self._path, "merge", "--abort")
            return clashing
        return []
