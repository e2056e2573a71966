"""Making a dispatch's branch from its base and its predecessors, and checking it out in a worktree."""

import shlex
from pathlib import Path

from vnxd.core.effects import Prepared, PrepareWorkspace
from vnxd.core.reasons import Cause, Reason
from vnxd.host import git
from vnxd.host.git import GitError
from vnxd.host.worktrees import bases, untracked
from vnxd.host.worktrees.bases import Base
from vnxd.host.worktrees.branches import Branches, branch_name
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.set_aside import Folder


class Checkout:
    def __init__(self, listed: Inventory, project: Path, job: PrepareWorkspace, aside: Folder) -> None:
        self._listed, self._project, self._job, self._aside = listed, project, job, aside
        self._path, self._branches = listed.root, Branches(listed.root)

    def run(self) -> Prepared | Reason:
        job, branches = self._job, self._branches
        branch, base_commit = job.branch or branch_name(job.dispatch_id), job.base_commit
        if branches.tip(branch) and (job.branch or job.conflicted):
            if trouble := branches.release(branch):
                return trouble
            catch_up, base_branch = job.catch_up, self._recorded_base(branch) or self._base_name()
        else:
            given = job.start and git.commit_of(self._path, job.start)
            start = Base(self._base_name(), given) if given else self._start(branch, job.base)
            if isinstance(start, Reason):
                return start
            branch, base_commit = branches.create(branch, start.commit)
            catch_up, base_branch = job.catch_up and bool(job.start), start.branch
            Folder(self._path, branch).begin(base_branch)
        if catch_up:
            base_commit = self._catch_up(branch, base_branch) or base_commit
        self._switch(branch)
        base_commit = base_commit or git.run(self._path, "rev-parse", "HEAD")
        return Prepared(str(self._path), branch, base_commit, base_branch=base_branch)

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

    def _start(self, branch: str, base_branch: str | None) -> Base | Reason:
        """Return the base, or else the predecessors' work, merged with any base that the dispatch names."""
        job, base = self._job, bases.resolve(self._project, base_branch)
        if isinstance(base, Reason):
            return base
        # A branch that the user has deleted is one that they have merged, perhaps squashed, or do not want.
        names = filter(None, (each.branch for each in job.predecessors))
        tips = {name: tip for name in names if (tip := self._branches.tip(name))}
        if all(self._branches.holds(base.commit, tip) for tip in tips.values()):
            return base
        if job.base:
            tips[job.base] = base.commit
        (first_name, first), *others = tips.items()
        self._switch(first, "--detach")
        for name, tip in others:
            if clashing := self._merge(tip, f"Merge {name} for {job.dispatch_id}"):
                self._switch(first, "--detach")
                detail = f"{' and '.join(tips)} conflict in {', '.join(clashing[:5])}"
                return Reason(
                    Cause.MERGE_CONFLICT,
                    f"{detail}; merge them yourself on a new branch {shlex.quote(branch)}",
                )
        meant_for = job.base or self._recorded_base(first_name) or base.branch
        return Base(meant_for, git.run(self._path, "rev-parse", "HEAD"))

    def _catch_up(self, branch: str, base_branch: str | None) -> str | None:
        """Merge in what a new dispatch would start from, and return that, unless it conflicts."""
        start = self._start(branch, base_branch)
        if isinstance(start, Reason):
            return None
        self._switch(branch)
        message = f"Catch up for another try at {self._job.dispatch_id}"
        return None if self._merge(start.commit, message) else start.commit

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
