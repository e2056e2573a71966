"""Telling whether a branch's work has been merged, also by a squash or a rebase that left no trace of it."""

import re
from pathlib import Path

from vnxd.host import git
from vnxd.host.landing import tips

CLEANED = "refs/vnxd-cleaned"
"""Keeps the commits of each squashed branch that `vnxd clean` has removed, as no branch has them."""
_COMMITS_TRIED = 50
_PATHS_FOLLOWED = 100
_DRIVER = re.compile(r"merge\..+\.driver")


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
    found = zip(tried, _would_change(repository, tried, commit), strict=True)
    having = [each for each, changes in found if changes is False]
    if not having:
        return False
    first = next((each for each in having if each != holder), holder)
    return not _takes_back(repository, {first, holder}, commit)


def _takes_back(repository: Path, holders: set[str], commit: str) -> bool:
    """Say whether the commit undoes something that a holder has from an earlier commit of its branch.

    A plain merge cannot show that, as it does not know that the holder has squashed the earlier commit.
    So each holder's files are put on top of each earlier commit, and merged from there.
    """
    listing = (
        "rev-list",
        "--first-parent",
        "--skip=1",
        f"-{_COMMITS_TRIED}",
        commit,
        "--not",
        *holders,
        "--",
    )
    squashes = [
        git.run(repository, "commit-tree", f"{holder}^{{tree}}", "-p", earlier, "-m", "Trial", identity=True)
        for earlier in git.run(repository, *listing).split()
        for holder in holders
    ]
    return bool(squashes) and any(_would_change(repository, squashes, commit))


def _would_change(repository: Path, holders: list[str], commit: str) -> list[bool | None]:
    """Say for each holder whether merging the commit changes it, or None if there is a conflict."""
    # A merge driver of the user's may drop a side, as `merge=ours` does.
    settings = git.run(repository, "config", "--list", "--name-only").splitlines()
    no_drivers = (word for name in settings if _DRIVER.fullmatch(name) for word in ("-c", f"{name}=false"))
    command = (*no_drivers, "merge-tree", "--stdin", "--name-only", "--no-messages")
    merges = git.run(repository, *command, given="".join(f"{each} {commit}\n" for each in holders))
    trees = git.run(repository, "rev-parse", *(f"{each}^{{tree}}" for each in holders)).split()
    return [
        merge != f"1\0{tree}" if merge.startswith("1\0") else None
        for merge, tree in zip(merges.split("\0\0"), trees, strict=False)
    ]
