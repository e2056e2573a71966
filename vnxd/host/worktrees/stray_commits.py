"""Choosing the commit that a dispatch's branch ends at, and keeping the agent's work that this lacks."""

from pathlib import Path

from vnxd.core.receipts import Kept
from vnxd.host import git
from vnxd.host.worktrees.branches import Branches
from vnxd.host.worktrees.reflog import Reflog
from vnxd.host.worktrees.set_aside import Folder


class StrayCommits:
    def __init__(self, worktree: Path, branch: str, folder: Folder) -> None:
        self._root, self._branch, self._folder = worktree, branch, folder
        self._branches, self._log = Branches(worktree), Reflog(worktree)

    def _git(self, *arguments: str) -> str:
        return git.run(self._root, *arguments)

    def ending(self, head: str, tip: str, message: str) -> str:
        """Return `head`, unless it builds on others' commits. Then only the agent's changes go onto `tip`."""
        if head == tip:
            return head
        if not git.succeeds(self._root, "merge-base", head, tip):
            self._keep(head)
            return tip
        wandered = head not in self._log.made and not self._branches.holds(head, tip)
        if wandered and self._branches.reachable(head):
            return tip  # It only went to look at commits that are safe where they are.
        if not (borrowed := self._newest_of_others(head, tip)):
            return head
        if borrowed == head:
            return tip
        self._keep(head)  # It is what the agent and the checks saw.
        tree = self._merged(borrowed, tip, head)
        if tree in (None, self._tree(tip)):
            return tip
        return git.run(self._root, "commit-tree", str(tree), "-p", tip, identity=True, given=f"{message}\n")

    def keep_the_rest(self, ending: str, *known: str | None) -> None:
        """Give a branch to each stash or abandoned commit whose changes `ending` lacks, unless `known`."""
        for commit in (*self._log.left_behind(), *self._log.stashes(self._branch)):
            if commit not in known and not self._has_changes(ending, commit):
                self._keep(commit)

    def _newest_of_others(self, head: str, tip: str) -> str | None:
        """Find the last commit under `head` that belongs to a branch other than this one and its base."""
        name = self._folder.facts.base_branch
        base = name and git.commit_of(self._root, name)
        beyond = self._git("rev-list", "--first-parent", head, "--not", tip, base or tip, "--").split()
        others = (each for each in beyond if each not in self._log.made and self._branches.reachable(each))
        return next(others, None)

    def _has_changes(self, ending: str, commit: str) -> bool:
        """Say whether the commit was merged, picked, squashed or applied."""
        if not self._git("rev-list", "--cherry-pick", "--right-only", f"{ending}...{commit}", "--"):
            return True
        has_untracked_files = git.commit_of(self._root, f"{commit}^3")
        if has_untracked_files or not git.succeeds(self._root, "merge-base", ending, commit):
            return False
        return self._merged(self._git("merge-base", ending, commit), ending, commit) == self._tree(ending)

    def _tree(self, commit: str) -> str:
        return self._git("rev-parse", f"{commit}^{{tree}}")

    def _merged(self, base: str, ours: str, theirs: str) -> str | None:
        """Merge whole files, and return the tree, or None if both sides have changed one differently."""
        index = git.directory_of(self._root) / "vnxd-merge"
        for each in (index, index.with_suffix(".lock")):
            each.unlink(missing_ok=True)
        git.run(self._root, "read-tree", "-m", "-i", "--aggressive", base, ours, theirs, index=index)
        unmerged = git.paths(self._root, "ls-files", "--unmerged", index=index)
        return None if unmerged else git.run(self._root, "write-tree", index=index)

    def _keep(self, commit: str) -> None:
        branch, _ = self._branches.create(self._branch.replace("/", "-rescued/", 1), commit, free=False)
        subject = self._git("log", "-1", "--no-show-signature", "--format=%s", commit, "--")
        self._folder.note(Kept(kind="commits", path=subject, branch=branch))
