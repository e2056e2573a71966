"""Moving work between hosts through the team's git remote. Each attempt has a branch of its own there."""

import tempfile
from pathlib import Path

import anyio

from vnxd.cluster.context import ClusterContext
from vnxd.cluster.records import Work
from vnxd.core.model.dispatch import Dispatch
from vnxd.host import git
from vnxd.host.worktrees.worktree import Worktree, branch_name


def branch(dispatch_id: str, work: Work) -> str:
    return f"{branch_name(dispatch_id)}@{work.host}.{work.attempt}"


async def push(context: ClusterContext, dispatch_id: str, work: Work) -> None:
    """Push an attempt's commit to its branch on the remote.

    The push is forced, as one snapshot does not follow from the last. No one else writes that branch.
    """
    if (remote := context.settings.cluster.remote) and work.pushed:
        refspec = f"+{work.pushed}:refs/heads/{branch(dispatch_id, work)}"
        if await _uses_lfs(context.home.root, work.pushed):  # Its hook would do this, but vnxd runs no hooks.
            await _git(context.home.root, "lfs", "push", remote, work.pushed)
        await _git(context.home.root, "push", "--quiet", remote, refspec)


async def fetch(context: ClusterContext, dispatch_id: str, work: Work) -> str | None:
    """Fetch an attempt's work and return its local branch, or None if it was never pushed or is deleted."""
    if not (remote := context.settings.cluster.remote) or not work.pushed:
        return None
    ref, root = f"refs/heads/{branch(dispatch_id, work)}", context.home.root
    if not await _git(root, "ls-remote", remote, ref):
        return None
    await _git(root, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", remote, f"+{ref}:{ref}")
    if await _uses_lfs(root, ref):
        await _git(root, "lfs", "fetch", remote, ref)
    return branch(dispatch_id, work)


async def fetch_base(context: ClusterContext, base: str) -> None:
    """Fetch a base branch that this host has no branch for, if the remote has it."""
    ref, root, remote = f"refs/heads/{base}", context.home.root, context.settings.cluster.remote
    if remote and not await _git(root, "for-each-ref", ref) and await _git(root, "ls-remote", remote, ref):
        known = remote in (await _git(root, "remote")).split()  # It may be an address.
        tracking = f"refs/remotes/{remote if known else 'vnxd-cluster'}/{base}"
        await _git(
            root, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", remote, f"+{ref}:{tracking}"
        )


async def _uses_lfs(root: Path, commit: str) -> bool:
    def uses() -> bool:
        return "lfs" in git.filters(root, commit) and git.has_filter(root, "lfs")

    return await anyio.to_thread.run_sync(uses)


async def _git(root: Path, *arguments: str) -> str:
    return await anyio.to_thread.run_sync(lambda: git.run(root, *arguments), abandon_on_cancel=True)


async def snapshot(context: ClusterContext, dispatch: Dispatch) -> str | None:
    """Return a commit of the dispatch's work as it is now. Its agent's branch and index stay as they are."""

    def commit(worktree: Path) -> str:
        message = f"Save the work on {dispatch.id} at a handover"
        with tempfile.TemporaryDirectory(dir=context.home.run) as scratch:
            return Worktree(worktree, context.home.root).snapshot(message, Path(scratch, "index"))

    if not context.settings.cluster.remote or not (own := dispatch.branch):
        return None
    if not own.terminal:
        return own.commit
    return await anyio.to_thread.run_sync(commit, context.home.worktree(own.terminal))
