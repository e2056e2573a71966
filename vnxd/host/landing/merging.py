"""Building a batch's candidates, with one git process for each and without touching a file.

`git merge-tree` does what `git merge` would, with the repository's merge drivers, but heeds none of the
settings that change what is committed, such as `merge.ff`, `rerere` and `branch.<name>.mergeOptions`.
"""

import functools
import re
from pathlib import Path

from vnxd.core.landing.jobs import Batch, BuildBatch, Candidate, Misfit, Piece
from vnxd.core.model.landing import LANDED_PREFIX
from vnxd.core.reasons import Cause, Reason
from vnxd.core.receipts import Carried
from vnxd.host import git, text
from vnxd.host.landing import tips
from vnxd.host.landing.commit_writer import WriteCommit, commit_writer
from vnxd.host.landing.tips import SOURCE_TRAILER
from vnxd.host.worktrees import protected
from vnxd.host.worktrees.set_aside import some_of
from vnxd.host.worktrees.worktree import TRAILER

_SQUASHES_REMEMBERED = 5000
_LEAST_GIT = (2, 39)


def require_recent_git(repository: Path) -> None:
    version = git.run(repository, "version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _LEAST_GIT:
        raise git.GitError(f"landing needs git 2.39 or later, and this is {version}; upgrade it")


def build(directory: Path, job: BuildBatch, project: Path) -> Batch | Reason:
    """Make the merges in the queue's worktree. Protected paths are relative to `project`."""
    base_branch, landed_branch = job.base_branch, LANDED_PREFIX + job.base_branch
    if base_branch == "HEAD":
        return Reason(
            Cause.NO_SUCH_BASE, "it began on no branch; switch to one, and run `vnxd land` with its id"
        )
    needed = [each.branch for each in job.pieces if each.branch]
    branches = tips.local_branches(directory, base_branch, landed_branch, *needed)
    found = tips.positions(directory, base_branch, branches)
    if not (onto := found.landed or found.base):
        return Reason(Cause.NO_SUCH_BASE, f"its base branch {base_branch} no longer exists")
    commits = (onto, *(each.commit for each in job.pieces))
    trees = tips.objects(directory, [f"{each}^{{tree}}" for each in commits])
    onto_tree, name = trees[f"{onto}^{{tree}}"], landed_branch if found.landed else base_branch
    with commit_writer(directory) as write:
        line = _Line(directory, job, onto, onto_tree, name, write)
        for piece in job.pieces:
            if not (own_tree := trees.get(f"{piece.commit}^{{tree}}")):
                line.refuse(piece, Cause.BRANCH_DELETED, f"git no longer has its commit {piece.commit[:10]}")
            elif piece.branch and piece.branch not in branches:
                line.refuse(piece, Cause.BRANCH_DELETED, f"its branch {piece.branch} has been deleted")
            elif touched := _touched_tests(project, piece):
                detail = f"it changes protected tests, and did not run their check: {some_of(touched)}"
                line.refuse(piece, Cause.UNVERIFIED, detail)
            else:
                line.add(piece, own_tree)
    candidates, misfits = tuple(line.candidates), tuple(line.misfits)
    return Batch(tips=found, onto=onto, onto_tree=onto_tree, candidates=candidates, misfits=misfits)


def _touched_tests(project: Path, piece: Piece) -> list[str]:
    if not (base := piece.base_commit):
        return []
    found = (protected.rewritten(project, patterns, base, piece.commit) for patterns in piece.protect)
    return sorted({path for paths in found for path in paths})


class _Line:
    """The commits that are made for one batch, each on top of the last."""

    def __init__(
        self, directory: Path, job: BuildBatch, onto: str, tree: str, onto_name: str, write: WriteCommit
    ) -> None:
        self._directory, self._squash, self._onto_name = directory, job.squash, onto_name
        self._onto = self._head = onto
        self._tree, self._commit = tree, write
        self._merged: set[str] = set()
        self.candidates: list[Candidate] = []
        self.misfits: list[Misfit] = []

    def refuse(
        self, piece: Piece, code: Cause, detail: str, files: tuple[str, ...] = (), *, behind: bool = False
    ) -> None:
        why = Reason(code, text.visible(detail))
        self.misfits.append(
            Misfit(landing_id=piece.landing_id, why=why, conflicts=files, behind_others=behind)
        )

    def add(self, piece: Piece, own_tree: str) -> None:
        try:
            carried = (each.dispatch_id for each in piece.after if self._would_carry(piece, each))
            if name := next(carried, None):
                behind = any(each.landing_id == name for each in self.misfits)
                detail = f"it holds the work of {name}, which has not landed"
                self.refuse(piece, Cause.PREDECESSOR_NOT_LANDED, detail, behind=behind)
            else:
                self._merge(piece, own_tree)
        except git.GitError as error:
            self.refuse(piece, Cause.WORKSPACE_ERROR, str(error))

    def _merge(self, piece: Piece, own_tree: str) -> None:
        squash = self._squash and piece.dispatch_id is not None
        clean, tree, conflicts = self._merge_trees(
            self._with_squashed(piece) if squash else self._head, piece.commit
        )
        if not clean:
            where = f" in {some_of(list(conflicts))}" if conflicts else ""
            detail = f"it conflicts with {self._onto_name}{where}"
            self.refuse(piece, Cause.MERGE_CONFLICT, detail, conflicts, behind=bool(self.candidates))
            return
        if not piece.dispatch_id and tips.holds(self._directory, piece.commit, self._head):
            self._head = piece.commit
        elif not squash or tree != self._tree:
            self._head = self._commit(
                tree, [self._head, *[piece.commit] * (not squash)], _message(piece, squash)
            )
        self._tree = tree
        self._merged.add(piece.commit)
        self.candidates.append(
            Candidate(landing_id=piece.landing_id, commit=self._head, tree=tree, own_tree=own_tree)
        )

    def _merge_trees(self, ours: str, theirs: str) -> tuple[bool, str, tuple[str, ...]]:
        """Return whether the merge is clean, its tree, and the files in conflict."""
        options = ("--stdin", "--name-only", "--no-messages")
        status, tree, *files = git.run(
            self._directory, "merge-tree", *options, given=f"{ours} {theirs}\n"
        ).split("\0")
        return status == "1", tree, tuple(filter(None, files))

    def _would_carry(self, piece: Piece, predecessor: Carried) -> bool:
        """Say whether merging the piece would bring in a predecessor's work that has not landed."""
        here, commit = self._directory, predecessor.commit
        if commit in self._merged or tips.has_landed(here, self._head, commit):
            return False
        amended = (*self._sources.get(predecessor.dispatch_id, ()), *self._merged)
        if not tips.holds(here, piece.commit, commit) or any(tips.holds(here, it, commit) for it in amended):
            return False
        return self._merge_trees(self._head, commit)[:2] != (True, self._tree)

    def _with_squashed(self, piece: Piece) -> str:
        """Return a stand-in for the head, whose history has what the piece holds that was landed by squash.

        Without it git would merge that work a second time, and conflict wherever the piece has changed it.
        """
        landed = [each.commit for each in piece.after] + self._sources.get(piece.landing_id, [])
        if piece.after and tips.has_landed(self._directory, self._head, piece.commit):
            landed = [piece.commit]  # The retry of its predecessor went on from it, and has landed.
        shared = [each for each in dict.fromkeys(landed) if tips.holds(self._directory, piece.commit, each)]
        if shared:
            # If the piece has merged the squash as well, a second merge base would only conflict with that.
            common = git.run(self._directory, "merge-base", self._head, piece.commit)
            shared = [each for each in shared if not tips.has_landed(self._directory, common, each)]
        return self._commit(self._tree, [self._head, *shared], "Stand-in\n") if shared else self._head

    @functools.cached_property
    def _sources(self) -> dict[str, list[str]]:
        """The commits that have landed for each dispatch."""
        shape = f"--format=%(trailers:key={TRAILER},key={SOURCE_TRAILER},valueonly,separator=%x20)"
        log = git.run(
            self._directory, "log", "--first-parent", f"-{_SQUASHES_REMEMBERED}", shape, self._onto, "--"
        )
        found: dict[str, list[str]] = {}
        for words in map(str.split, log.splitlines()):
            if len(words) == 2:
                found.setdefault(words[0], []).append(words[1])
        return found


def _message(piece: Piece, squash: bool) -> str:
    title = text.one_line(piece.title, 200)
    if not piece.dispatch_id:
        return f"Merge {title[:1].lower()}{title[1:]}\n"
    subject = (title or piece.dispatch_id) if squash else f"Merge {piece.dispatch_id}: {title}".rstrip(": ")
    return f"{subject}\n\n{TRAILER}: {piece.dispatch_id}\n{SOURCE_TRAILER}: {piece.commit}\n"
