"""Fast-forwarding the user's base branch to the landed commit."""

from pathlib import Path

from vnxd.core.errors import VnxdError
from vnxd.host import git
from vnxd.host.landing import tips

_ONLY_FORWARD = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--quiet")


def fast_forward(repository: Path, base_branch: str, commit: str) -> bool:
    """Move the branch forward to the commit, and return False if it has that already.

    Where the branch is checked out, its files follow. Git refuses, and changes nothing, if that would
    overwrite an uncommitted, untracked or ignored file.
    """
    refusal = f"cannot fast-forward {base_branch}"
    if not (found := tips.local_branches(repository, base_branch).get(base_branch)):
        raise VnxdError(f"{refusal}: you have no branch of that name")
    current, checkout = found
    if tips.holds(repository, current, commit):
        return False
    if not tips.holds(repository, commit, current):
        raise VnxdError(f"{refusal}: it has commits that have not landed; see `vnxd status`")
    try:
        if checkout:
            no_options = ("-c", f"branch.{base_branch}.mergeOptions=")
            git.run(Path(checkout), *no_options, "merge", *_ONLY_FORWARD, commit)
        else:  # Unlike `update-ref`, this refuses a branch that is being rebased or bisected.
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            git.run(repository, "fetch", *options, ".", f"{commit}:refs/heads/{base_branch}")
    except git.GitError as error:
        said = str(error).partition(f" failed in {checkout or repository}: ")[2] or str(error)
        raise VnxdError(f"{refusal}, and nothing was changed. Git says:\n{said}") from None
    return True
