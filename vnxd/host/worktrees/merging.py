"""Leaving a merge in a worktree for an agent, and putting it away or concluding it when the agent leaves.

Git stops at the first of several branches that conflicts. Here all are merged, markers and all, so that the
agent sees every side at once. A merge that is not finished never goes on the branch: it is kept under a
ref of its own, and laid out again in whichever worktree the dispatch gets next.
"""

import functools
import os
from collections.abc import Sequence

from msgspec.structs import replace

from vnxd.core.receipts import Kept, Merge, Side
from vnxd.host import files, git, text
from vnxd.host.git import GitError
from vnxd.host.worktrees import merge_guard, side_trees, staging, untracked
from vnxd.host.worktrees.branches import TRAILER, Branches
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.set_aside import Folder, some_of

_DESCRIBED_COMMITS = 8
_SCRATCH_INDEX = "vnxd-merging"
Unmerged = dict[str, list[str]]
"""Each path in conflict, with its entries as `git ls-files --unmerged` prints them."""


class Merging:
    """The merge on one branch."""

    def __init__(self, listed: Inventory, branch: str) -> None:
        self._listed, self._root, self._branch = listed, listed.root, branch
        self._folder, self._branches = Folder(listed.root, branch), Branches(listed.root)
        self._unfinished = f"{branch}/unfinished"

    def _git(self, *arguments: str, given: str = "") -> str:
        return git.run(self._root, *arguments, given=given)

    def missing(self, sides: Sequence[Side]) -> list[Side]:
        """List the sides that HEAD does not hold."""
        return [side for side in sides if not self._branches.holds("HEAD", side.commit)]

    def begin(self, sides: Sequence[Side], aside: Folder) -> Merge:
        """Merge the sides into the branch, which is checked out, and stop short of the commit."""
        self._git("update-ref", "-d", f"refs/{self._unfinished}")
        tree, unmerged = self._lay_out(self.missing(sides), aside)
        parents = [side.commit for side in sides]
        commit = self._commit(tree, parents, f"The merge for {self._branch}, as git left it")
        versions = [self._version(commit, side, set(unmerged)) for side in sides] if unmerged else []
        for number, each in enumerate((commit, *versions)):
            self._git("update-ref", f"refs/{self._branch}/merge-{number}", each)
        conflicts = tuple(map(text.visible, sorted(unmerged)[: merge_guard.NAMED_FILES]))
        described = tuple(self._described(side, sides, list(unmerged)) for side in sides)
        merge = Merge(sides=described, commit=commit, conflicts=conflicts, versions=tuple(versions))
        self._folder.set_merge(merge)
        return merge

    def _described(self, side: Side, sides: Sequence[Side], conflicts: list[str]) -> Side:
        """Add what the commits that only this side has tell of it."""
        span = (side.commit, "--not", *(each.commit for each in sides if each != side))
        layout = f"--format=%(trailers:key={TRAILER},valueonly,separator=%x20)%x01%s"
        options = ("--first-parent", "--no-show-signature", f"--max-count={_DESCRIBED_COMMITS}", layout)
        touching = [f":(literal){path}" for path in conflicts[: merge_guard.NAMED_FILES]]
        entries = [
            entry.partition("\x01")
            for paths in (touching, [])
            for entry in git.paths(self._root, "log", *options, *span, "--", *paths)
        ]
        ids = dict.fromkeys(
            (*side.dispatch_ids, *(each for named, _, _ in entries for each in named.split()))
        )
        subjects = dict.fromkeys(text.one_line(subject, 120) for named, _, subject in entries if not named)
        return replace(
            side,
            dispatch_ids=tuple(text.one_line(each, 200) for each in ids)[:_DESCRIBED_COMMITS],
            subjects=tuple(subjects)[:_DESCRIBED_COMMITS],
        )

    def resume(self, merge: Merge, aside: Folder) -> None:
        """Lay the merge out again, with what an agent had done to it, unless the branch has it already."""
        if missing := self.missing(merge.sides):
            saved = git.commit_of(self._root, f"refs/{self._unfinished}")
            if saved and git.commit_of(self._root, f"{saved}^") != git.commit_of(self._root, "HEAD"):
                self._rescue(saved)
                saved = None
            self._lay_out(missing, aside, saved)

    def _lay_out(self, sides: list[Side], aside: Folder, saved: str | None = None) -> tuple[str, Unmerged]:
        """Leave the worktree as `git merge --no-commit` would, and return its tree and its conflicts."""
        record, unmerged = self._listed.record, Unmerged()
        record.merge_onto, record.merge_tree = self._git("rev-parse", "HEAD"), None
        self._listed.save()
        self._git("checkout", "--quiet", "--detach")
        for side in sides:
            unmerged |= self._merge_with_markers(side, aside)
        if saved:
            untracked.make_room(self._listed, "", saved, aside)
            self._git("read-tree", "--reset", "-u", saved)
        tree = self._git("write-tree")
        removals = [f"0 {'0' * len(tree)}\t{path}" for path in unmerged]
        entries = (*removals, *(entry for each in unmerged.values() for entry in each))
        self._git("update-index", "-z", "--index-info", given="".join(f"{each}\0" for each in entries))
        self._git("symbolic-ref", "HEAD", f"refs/heads/{self._branch}")
        state = {
            "ORIG_HEAD": record.merge_onto,
            "MERGE_HEAD": "\n".join(side.commit for side in sides),
            "MERGE_MSG": f"Merge {' and '.join(side.name for side in sides)}",
        }
        for name, content in state.items() if sides else ():
            files.write(self._listed.git_dir / name, os.fsencode(f"{content}\n"), durable=False)
        record.merge_tree = tree
        self._listed.save()
        return tree, unmerged

    def _merge_with_markers(self, side: Side, aside: Folder) -> Unmerged:
        """Merge one side onto the detached HEAD, and commit that whatever conflicts it has."""
        untracked.make_room(self._listed, "", side.commit, aside)
        label = side.name if git.commit_of(self._root, side.name) == side.commit else side.commit
        options = ("--no-ff", "--no-commit", "--no-verify-signatures")
        unmerged = Unmerged()
        try:  # With rerere, git would choose as someone once did, which may have been a refused resolution.
            git.run(self._root, "-c", "rerere.enabled=false", "merge", *options, label, identity=True)
        except GitError:
            for entry in git.paths(self._root, "ls-files", "--unmerged"):
                unmerged.setdefault(entry.partition("\t")[2], []).append(entry)
            if not unmerged:
                raise
        staging.stage(self._root, lambda _: True)
        staging.commit_index(self._root, f"Merge {side.name}, with any conflicts", [side.commit])
        self._git("merge", "--quit")
        return unmerged

    def _version(self, merged: str, side: Side, conflicts: set[str]) -> str:
        tree = side_trees.write(self._root, self._listed.git_dir / _SCRATCH_INDEX, merged, side, conflicts)
        return self._commit(tree, [merged], f"The merge for {self._branch}, as {side.name} has it")

    def _commit(self, tree: str, parents: list[str], message: str) -> str:
        options = (word for parent in parents for word in ("-p", parent))
        return git.run(self._root, "commit-tree", tree, *options, identity=True, given=f"{message}\n")

    def put_away(self, merge: Merge, tree: str) -> None:
        """Keep the unfinished merge, whose tree this is, and have `withdraw` clear it from the worktree."""
        head, old_tree = self._git("rev-parse", "HEAD", "HEAD^{tree}").split()
        if tree != old_tree or (self._listed.git_dir / "MERGE_HEAD").exists():
            saved = self._commit(tree, [head], f"An unfinished merge for {self._branch}")
            self._git("update-ref", f"refs/{self._unfinished}", saved)
            names = some_of([side.name for side in merge.sides])
            self._folder.note(Kept(kind="merge", path=names, branch=self._unfinished))
        self._listed.record.merge_onto, self._listed.record.merge_tree = head, None
        self._listed.save()

    def forget_unfinished(self) -> None:
        """Drop the copy of the unfinished merge, now that the branch has what became of it."""
        self._git("update-ref", "-d", f"refs/{self._unfinished}")
        self._folder.forget("merge")

    def give_up(self) -> None:
        """Forget the merge, as the branch no longer needs it. An agent's work on it is kept and named."""
        if saved := git.commit_of(self._root, f"refs/{self._unfinished}"):
            self._rescue(saved)
        self._folder.set_merge(None)

    def _rescue(self, saved: str) -> None:
        branch, _ = self._branches.create(self._branch.replace("/", "-rescued/", 1), saved, free=False)
        self._folder.note(Kept(kind="commits", path=f"An unfinished merge for {self._branch}", branch=branch))
        self.forget_unfinished()


def working_tree(listed: Inventory) -> str:
    """Return the tree that a commit would have now. The agent's index stays as it is."""
    index = staging.copy_index(listed.root, listed.git_dir / _SCRATCH_INDEX)
    listed.record.foreign |= listed.stamps(listed.placeholders())
    staging.stage(listed.root, listed.is_foreign, index)
    return git.run(listed.root, "write-tree", index=index)


def withdraw(listed: Inventory, *, untouched_too: bool = False) -> None:
    """Clear away a merge that is half laid out or is put away, and perhaps one that nobody has worked on."""
    record, run = listed.record, functools.partial(git.run, listed.root)
    if not record.merge_onto:
        return
    if record.merge_tree:
        untouched = untouched_too and git.commit_of(listed.root, "HEAD") == record.merge_onto
        if not (untouched and working_tree(listed) == record.merge_tree):
            return
        record.merge_tree = None
        listed.save()
    record.foreign |= listed.fingerprints(listed.untracked())  # A side's `.gitignore` is about to go.
    listed.save()
    run("update-ref", "--no-deref", "HEAD", record.merge_onto)
    run("reset", "--quiet", "--hard")
    record.merge_onto = None
    listed.save()
