"""Telling whether a branch's work has been merged, also by a squash or a rebase that left no trace of it."""

from pathlib import Path

from vnxd.host import git
from vnxd.host.landing import tips

CLEANED = "refs/vnxd-cleaned"
"""Keeps the commits of each squashed branch that `vnxd clean` has removed, as no branch has them."""
_COMMITS_TRIED = 50
_PATHS_FOLLOWED = 100


def cleaned(repository: Path) -> set[str]:
    """List the commits that `vnxd clean` has found to be merged, although their base does not hold them."""
    return set(git.run(repository, "for-each-ref", "--format=%(objectname)", CLEANED).split())


def is_merged(repository: Path, holder: str, commit: str) -> bool:
    """Say whether the holder has the commit's work. What git cannot tell counts as not merged."""
    try:
        return tips.has_landed(repository, holder, commit) or _adds_nothing(repository, holder, commit)
    except git.GitError:
        return False


def _adds_nothing(repository: Path, holder: str, commit: str) -> bool:
    """Say whether merging the commit would change nothing in the holder, now or at some earlier time.

    Later work may have rewritten the same lines, so the first commits to touch its files are tried too.
    """
    changed = git.paths(
        repository, "diff", "--name-only", "--no-renames", "--no-relative", f"{holder}...{commit}"
    )
    if not changed:  # Its commits cancel out, so no merge shows that anybody has taken them.
        return False
    paths = (f":(top,literal){path}" for path in changed[:_PATHS_FOLLOWED])
    later = git.run(repository, "rev-list", "--reverse", holder, f"^{commit}", "--", *paths).split()
    if not later:
        return False
    tried = [holder, *later[:_COMMITS_TRIED]]
    trees = git.run(repository, "rev-parse", *(f"{each}^{{tree}}" for each in tried)).split()
    given = "".join(f"{each} {commit}\n" for each in tried)
    merges = git.run(repository, "merge-tree", "--stdin", "--name-only", "--no-messages", given=given)
    return any(merge == f"1\0{tree}" for merge, tree in zip(merges.split("\0\0"), trees, strict=False))
