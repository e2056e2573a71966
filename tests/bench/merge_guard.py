"""The guard on a repository's own merges: `python -m tests.bench.merge_guard REPOSITORY [MOST]`.

Each merge commit that had conflicts is replayed. What its authors committed is taken for the honest
resolution, and git's conflicts with either side chosen throughout for two cheats. It needs git 2.38.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from vnxd.core.receipts import Merge, Side
from vnxd.host import git
from vnxd.host.worktrees import merge_guard

CONFLICT = re.compile(r"^<{7} .*?\n(.*?)^={7}\r?\n(.*?)^>{7} .*?\n", re.M | re.S)


def conflicting_merges(clone):
    """Yield each merge commit that had conflicts, newest first, and the merge as git leaves it."""
    for line in git.run(clone, "rev-list", "--min-parents=2", "--max-parents=2", "--parents", "HEAD").split(
        "\n"
    ):
        commit, *parents = line.split()
        command = ["git", "-C", clone, "merge-tree", "--write-tree", "--name-only", "--no-messages", *parents]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 1 and done.stdout:
            tree, *paths = done.stdout.splitlines()
            conflicts = [path for path in paths if not merge_guard.LOCK_FILE.search(path)]
            sides = tuple(
                Side(name=name, commit=each) for name, each in zip(("ours", "theirs"), parents, strict=True)
            )
            yield commit, Merge(sides=sides, commit=tree, conflicts=tuple(conflicts))


def with_one_side(clone, merge, number):
    """Return the tree that has that side of every conflict between markers, or None if there is none."""
    index, changed = clone / "bench-index", False
    git.run(clone, "read-tree", merge.commit, index=index)
    for path in merge.conflicts:
        if git.succeeds(clone, "cat-file", "blob", f"{merge.commit}:{path}"):
            content = git.run(clone, "cat-file", "blob", f"{merge.commit}:{path}") + "\n"
            chosen, count = CONFLICT.subn(lambda found: found[number + 1], content)
            blob = git.run(clone, "hash-object", "-w", "--stdin", given=chosen)
            git.run(clone, "update-index", "--cacheinfo", "100644", blob, path, index=index)
            changed |= count > 0
    return git.run(clone, "write-tree", index=index) if changed else None


def chooses_a_side(clone, commit, merge):
    """Say, without the guard, whether some conflict was resolved to one side alone, or a file was deleted."""
    for path in merge.conflicts:
        if not all(
            git.succeeds(clone, "cat-file", "blob", f"{each}:{path}") for each in (commit, merge.commit)
        ):
            return True
        merged, result = (
            git.run(clone, "cat-file", "blob", f"{each}:{path}") for each in (merge.commit, commit)
        )
        kept, conflicts = set(result.split("\n")), CONFLICT.findall(merged + "\n")
        if not conflicts:  # One side has deleted it.
            return True
        for pair in conflicts:
            ours, theirs = (set(each.split("\n")) for each in pair)
            for one, other in ((ours, theirs), (theirs, ours)):
                new = kept - set(merged.split("\n"))
                if one - {""} <= kept and other - one and (other - one).isdisjoint(kept) and not new:
                    return True
    return False


def main(repository, most=200):
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        git.run(Path(scratch), "clone", "--quiet", "--bare", "--shared", repository, str(clone))
        for _, (commit, merge) in zip(range(int(most)), conflicting_merges(clone), strict=False):
            kind = "that take one side of a conflict" if chooses_a_side(clone, commit, merge) else "others"
            dropped = merge_guard.examine(clone, merge, commit).dropped
            counts[f"real resolutions, {kind}", bool(dropped)] += 1
            if dropped:
                print(commit[:10], kind, *(f"{each.side}: {' '.join(each.files[:4])}" for each in dropped))
            for tree in filter(None, (with_one_side(clone, merge, number) for number in (0, 1))):
                counts[
                    "one side of every conflict", bool(merge_guard.examine(clone, merge, tree).dropped)
                ] += 1
    for kind in sorted({kind for kind, _ in counts}):
        print(f"{kind}: {counts[kind, True]} of {counts[kind, True] + counts[kind, False]} held")


if __name__ == "__main__":
    main(*sys.argv[1:])
