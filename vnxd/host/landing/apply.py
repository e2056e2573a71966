"""Fast-forwarding the user's base branch to the landed commit."""

from pathlib import Path

from vnxd.core.errors import VnxdError
from vnxd.core.model.landing import LANDED_PREFIX
from vnxd.host import git, text
from vnxd.host.landing import tips
from vnxd.host.worktrees.set_aside import some_of

_ONLY_FORWARD = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--quiet")
_MAKING_A_COMMIT = ("commit", "cherry-pick", "revert", "rebase", "am:")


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
    if dropped := _taken_off(repository, base_branch, current, commit):
        landed = LANDED_PREFIX + base_branch
        raise VnxdError(
            f"{refusal}: that would bring back what you took off it: {some_of(dropped)}. To have that too, "
            f"run `git merge {landed}` on it; to keep it out, delete {landed} and land the work again"
        )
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


def _taken_off(repository: Path, base_branch: str, current: str, commit: str) -> list[str]:
    """Describe the user's commits that the branch once had, and that only the landed commit still has.

    The reflog knows them. One that was only rebased, reworded or added to is left out.
    """
    log = git.run(repository, "log", "--walk-reflogs", "--format=%H %gs", f"refs/heads/{base_branch}", "--")
    entries = (line.partition(" ") for line in log.splitlines())
    made = {name for name, _, action in entries if action.startswith(_MAKING_A_COMMIT)}
    coming = git.run(repository, "rev-list", "--no-merges", commit, f"^{current}", "--").split()
    lost = (each for each in coming if each in made and not _has_change(repository, current, each))
    return [
        text.one_line(git.run(repository, "log", "-1", "--format=%h %s", each, "--"), 80) for each in lost
    ]


def _has_change(repository: Path, holder: str, commit: str) -> bool:
    """Say whether the holder has a twin of the commit, or would stay the same if the commit were merged."""
    if f"- {commit}" in git.run(repository, "cherry", holder, commit).splitlines():
        return True
    given = f"{holder} {commit}\n"
    options = ("--stdin", "--no-messages", "--allow-unrelated-histories")
    status, tree, *_ = git.run(repository, "merge-tree", *options, given=given).split("\0")
    return status == "1" and tree == git.run(repository, "rev-parse", f"{holder}^{{tree}}")
