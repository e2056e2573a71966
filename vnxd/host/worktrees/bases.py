"""Finding the branch that a dispatch starts from."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from vnxd.core.reasons import Cause, Reason
from vnxd.host import git

_OWN = ("vnxd/", "vnxd-rescued/", "vnxd-landed/")
DETACHED = "refs/vnxd-bases"
"""Commits of the user's that are on no branch. Once vnxd's branches hold one, only this tells whose it is."""


class Base(NamedTuple):
    branch: str | None
    commit: str


def resolve(repository: Path, name: str | None) -> Base | Reason:
    """Return the branch of that name, or with no name the checkout's own, unless that is one of vnxd's."""
    if not name:
        return _default(repository)
    for ref in (f"refs/heads/{name}", f"refs/remotes/{name}"):
        if commit := git.commit_of(repository, ref):
            return Base(name, commit)
    remotes = git.run(repository, "for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{name}").split()
    if len(set(remotes)) == 1:
        return Base(name, remotes[0])
    detail = (
        f"the base branch {name} does not exist here; make it with `git branch {shlex.quote(name)} COMMIT`"
    )
    return Reason(Cause.NO_SUCH_BASE, detail)


def current_branch(repository: Path) -> str | None:
    return git.run(repository, "branch", "--show-current") or None


def _default(repository: Path) -> Base | Reason:
    branch, head = current_branch(repository), git.commit_of(repository, "HEAD")
    if head and branch and not branch.startswith(_OWN):
        return Base(branch, head)
    if head and not branch and not _has_dispatched_work(repository, head):
        return Base(None, head)
    listing = git.run(repository, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
    ordinary = {name for name in listing if not name.startswith(_OWN)}
    moves = git.run(repository, "log", "--walk-reflogs", "--format=%gs", "HEAD", "--") if head else ""
    left = re.findall(r"^checkout: moving from (\S+) to ", moves, re.M)
    for name in (*left, "main", "master", *(ordinary if len(ordinary) == 1 else ())):
        if name in ordinary:
            return resolve(repository, name)
    detail = "your checkout is on none of your own branches; switch to one, or set dispatch.base"
    return Reason(Cause.NO_SUCH_BASE, detail)


def _has_dispatched_work(repository: Path, commit: str) -> bool:
    """Say whether the commit builds on one that only vnxd's branches have.

    If it does not, and is on no branch, it gets a ref under `DETACHED` that marks it as the user's.
    """
    users = [
        *(f"--exclude={prefix}*" for prefix in _OWN),
        "--branches",
        *(f"--exclude=*/{prefix}*" for prefix in _OWN),
        "--remotes",
        f"--glob={DETACHED}/*",
    ]
    beyond_users, beyond_all = (
        int(git.run(repository, "rev-list", "--count", commit, "--not", *users, *more, "--"))
        for more in ((), ("--branches", "--remotes"))
    )
    if beyond_users and beyond_users == beyond_all:
        git.run(repository, "update-ref", f"{DETACHED}/{commit}", commit)
    return beyond_users > beyond_all
