"""What new work starts from while `land.auto` is on."""

from pathlib import Path

from vnxd.core.model.landing import LANDED_PREFIX
from vnxd.host import git
from vnxd.host.landing import tips


def start_commit(directory: Path, base_branch: str, base_commit: str) -> str:
    """Return the landed branch's commit, with any commits of the user's that it has yet to take in.

    A person who commits a file and then queues a task about it expects the agent to find that file.
    If their commits conflict with what has landed, the work starts without them.
    """
    landed = git.commit_of(directory, f"refs/heads/{LANDED_PREFIX}{base_branch}")
    if not landed or tips.holds(directory, base_commit, landed):
        return base_commit
    if tips.holds(directory, landed, base_commit):
        return landed
    if not git.succeeds(directory, "merge-base", landed, base_commit):  # Its first commit was rewritten.
        return landed
    given = f"{landed} {base_commit}\n"
    status, tree, *_ = git.run(directory, "merge-tree", "--stdin", "--no-messages", given=given).split("\0")
    if status != "1":
        return landed
    parents, message = ("-p", landed, "-p", base_commit), f"Merge your new commits on {base_branch}"
    return git.run(directory, "commit-tree", tree, *parents, "-m", message, identity=True)
