"""Keeping a branch at the commit that is under review.

A reviewer has a worktree of its own, but in the same repository, so its git commands can reach the
author's branch. A note in the author's git directory says where that belongs, and `restore` puts it back.
"""

from vnxd.core.receipts import Kept
from vnxd.host import files, git
from vnxd.host.worktrees.branches import Branches
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.set_aside import Folder

_NOTE = "vnxd-under-review"


def begin(listed: Inventory, branch: str, commit: str) -> None:
    files.write(listed.git_dir / _NOTE, f"{branch} {commit}")


def restore(listed: Inventory) -> None:
    """Put the branch, HEAD and the index back. Commits that were made meanwhile get a branch of their own."""
    if not (noted := files.read_text(listed.git_dir / _NOTE)):
        return
    branch, commit = noted.split()
    branches = Branches(listed.root)
    if (tip := branches.tip(branch)) != commit:
        rescued = branches.create(branch.replace("/", "-rescued/", 1), tip, free=False)[0] if tip else None
        Folder(listed.root, branch).note(Kept(kind="check", path=f"the branch {branch}", branch=rescued))
        git.run(listed.root, "update-ref", f"refs/heads/{branch}", commit)
    git.run(listed.root, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
    git.run(listed.root, "read-tree", "--reset", commit)
    (listed.git_dir / _NOTE).unlink()
