"""Laying out what a reviewer is given: a copy of the commit, its task and its diff."""

import re
import tempfile
from pathlib import Path

from vnxd.core.effects import BeginReview, CommitWorkspace, Reviewable
from vnxd.host import files, git
from vnxd.host.paths import Home
from vnxd.host.worktrees import protected
from vnxd.host.worktrees.worktree import Worktree

DIFF_CHARACTERS = 60_000
LISTED_FILES = 200
_OBEYED = ("CLAUDE*.md", "AGENTS*.md", "GEMINI.md", ".claude", ".codex", ".gemini", ".agents", ".mcp.json")
_PLAIN = ("--no-ext-diff", "--no-textconv", "--find-renames", "--src-prefix=a/", "--dst-prefix=b/")


def begin(home: Home, job: BeginReview, worktree: Worktree) -> Reviewable:
    """Commit the author's work, and copy it as one commit that has none of the author's messages."""
    commit = job.work if isinstance(job.work, str) else _commit(worktree, job.work)
    top, message = git.top_of(home.root), "The change under review"
    copy = git.run(
        top,
        "commit-tree",
        _tree_to_review(worktree, job.base_commit, commit),
        "-p",
        job.base_commit,
        "-m",
        message,
        identity=True,
    )
    home.review_task(job.reviewer_id).parent.mkdir(parents=True, exist_ok=True)
    files.write(home.review_task(job.reviewer_id), files.read_text(home.instruction(job.author_id)))
    files.write(
        home.review_diff(job.reviewer_id), _diff(home, job.base_commit, commit).encode(errors="replace")
    )
    return Reviewable(commit, copy)


def _commit(worktree: Worktree, job: CommitWorkspace) -> str:
    """Commit the work. It needs no ref of its own, as it stays on its branch."""
    commit = worktree.commit(job).commit
    git.run(worktree.path, "update-ref", "-d", f"refs/{job.branch}/{job.snapshot}")
    return commit


def _tree_to_review(worktree: Worktree, base: str, commit: str) -> str:
    """Return the commit's tree, but with the files that a CLI obeys as they are at the base.

    Through those the author could instruct its own reviewer. The diff still shows what it did to them.
    """
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        git.run(worktree.path, "read-tree", commit, index=index)
        git.run(worktree.path, "reset", "--quiet", base, "--", *protected.pathspecs(_OBEYED), index=index)
        return git.run(worktree.path, "write-tree", index=index)


def _diff(home: Home, base: str, commit: str) -> str:
    """Return the list of changed files, and then the diff of each that fits, whole.

    It is made in the user's checkout, where no `.gitattributes` of the author's can call a file binary.
    """
    top, span = git.top_of(home.root), (base, commit, "--")
    listing = git.run(
        top, "diff", *_PLAIN, "--stat=200", f"--stat-count={LISTED_FILES}", "--stat-graph-width=1", *span
    )
    shown, left_out, room = [], [], DIFF_CHARACTERS
    for part in filter(None, re.split("\n(?=diff --git )", git.run(top, "diff", *_PLAIN, *span))):
        if len(part) <= room:
            shown.append(part)
            room -= len(part)
        else:
            left_out.append(part.partition("\n")[0].rpartition(" b/")[2])
    named = ", ".join(left_out[:LISTED_FILES]) + ", …" * (len(left_out) > LISTED_FILES)
    omitted = [f"\n(Too long to show here: {named})"] if left_out else []
    return "\n".join([listing, "", *shown, *omitted]).strip()
