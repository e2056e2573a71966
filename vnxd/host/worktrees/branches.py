"""Naming, making and comparing vnxd's git branches. Nothing here changes a file in a checkout."""

import contextlib
import itertools
import re
from pathlib import Path

from vnxd.core.reasons import Cause, Reason
from vnxd.core.receipts import Diff
from vnxd.host import git
from vnxd.host.git import GitError
from vnxd.host.worktrees import bases

TRAILER = "Vnxd-Dispatch"


def branch_name(dispatch_id: str) -> str:
    return "vnxd/" + re.sub(r"~|\.(?=\.|$|lock$)", "-", dispatch_id)


class Branches:
    def __init__(self, path: Path) -> None:
        self.path = path

    def _git(self, *arguments: str) -> str:
        return git.run(self.path, *arguments)

    def diff(self, base: str, head: str) -> Diff:
        counts = [
            line.split("\t")[:2] for line in self._git("diff", "--numstat", base, head, "--").splitlines()
        ]
        insertions, deletions = (sum(int(row[at]) for row in counts if row[at].isdigit()) for at in (0, 1))
        return Diff(len(counts), insertions, deletions)

    def tip(self, branch: str) -> str | None:
        return git.commit_of(self.path, f"refs/heads/{branch}")

    def holds(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or git.succeeds(self.path, "merge-base", "--is-ancestor", ancestor, commit)

    def reachable(self, commit: str) -> bool:
        refs = ("--branches", "--tags", "--remotes", f"--glob={bases.DETACHED}/*")
        return not self._git("rev-list", "-1", commit, "--not", *refs, "--")

    def create(self, wanted: str, start: str, *, free: bool = True) -> tuple[str, str]:
        """Return the first name from `wanted` on that is free or is at `start` already, and its commit."""
        for number in itertools.count(1):
            name = wanted if number == 1 else f"{wanted}-{number}"
            if not (tip := self.tip(name)):
                self._git("branch", "--no-track", name, start)
                return name, start
            if tip == start and not (free and self.release(name)):
                return name, start
        raise AssertionError

    def bring_forward(self, branch: str, start: str) -> None:
        """Move a branch on to `start`, if it has not moved since it was made at an earlier commit.

        A kill can leave such a branch out of the ledger, and the base can move on before the next try.
        """
        tip = self.tip(branch)
        if not tip or tip == start or not self.holds(start, tip):
            return
        moves = self._git("reflog", "show", "--format=%H", f"refs/heads/{branch}", "--").split()
        if moves == [tip] and not self.release(branch):
            self._git("checkout", "--quiet", "--detach")
            self._git("branch", "--no-track", "--force", branch, start)

    def release(self, branch: str) -> Reason | None:
        """Detach any other worker that has the branch checked out, or say why not if the user has it.

        A worker may have it from a checkout that never reached the ledger.
        """
        holder = None
        for line in self._git("worktree", "list", "--porcelain").split("\n"):
            holder = Path(line.removeprefix("worktree ")) if line.startswith("worktree ") else holder
            if line != f"branch refs/heads/{branch}" or not holder or holder == self.path:
                continue
            if holder.parent != self.path.parent:
                return Reason(
                    Cause.BRANCH_IN_USE,
                    f"{branch} is checked out in {holder}; switch to another branch there",
                )
            with contextlib.suppress(GitError):
                git.run(holder, "checkout", "--quiet", "--detach")
        return None
