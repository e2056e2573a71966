"""Reading and moving a landed branch."""

import re
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from vnxd.core.landing.jobs import MoveBranch, Tips
from vnxd.core.model.landing import LANDED_PREFIX
from vnxd.host import git, text
from vnxd.host.worktrees import bases

SOURCE_TRAILER = "Vnxd-Commit"
"""Names the commit that was merged, which after a squash nothing else does."""


def local_branches(repository: Path, *names: str) -> dict[str, tuple[str, str]]:
    """Return the commit of each of these branches that exists, and the checkout that has it, if one does."""
    shape = "--format=%(refname:lstrip=2)%00%(objectname)%00%(worktreepath)%00"
    fields = git.run(repository, "for-each-ref", shape, *(f"refs/heads/{name}" for name in names)).split("\0")
    return {fields[at].strip(): (fields[at + 1], fields[at + 2]) for at in range(0, len(fields) - 2, 3)}


def positions(repository: Path, base_branch: str, branches: dict[str, tuple[str, str]]) -> Tips:
    """Say where the base and its landed branch are, given the local branches."""
    landed, checkout = branches.get(LANDED_PREFIX + base_branch, (None, ""))
    base = branches[base_branch][0] if base_branch in branches else None
    if (
        not base
        and base_branch != "HEAD"
        and isinstance(far := bases.resolve(repository, base_branch), bases.Base)
    ):
        base = far.commit
    return Tips(base=base, landed=landed, obstacle=_in_use(LANDED_PREFIX + base_branch, checkout))


def _in_use(branch: str, checkout: str) -> str | None:
    where = text.visible(checkout)
    return f"{branch} is checked out in {where}; run `git switch --detach` there" if checkout else None


def where(repository: Path, base_branch: str) -> Tips:
    branches = local_branches(repository, base_branch, LANDED_PREFIX + base_branch)
    return positions(repository, base_branch, branches)


def read(repository: Path, base_branch: str, commits: Collection[str] = ()) -> Tips:
    """Say where the two branches are, whether the base is ahead, and which of the commits they hold."""
    found = where(repository, base_branch)
    base, landed = found.base, found.landed
    merged = held_by(repository, landed, [*commits, *filter(None, [base])]) if landed else set()
    if base and base not in merged:
        ahead, merged = bool(landed), merged | held_by(repository, base, commits)
    else:
        ahead = False
    return replace(found, base_is_ahead=ahead, merged=frozenset(merged.intersection(commits)))


def holds(repository: Path, commit: str, ancestor: str) -> bool:
    return commit == ancestor or git.succeeds(repository, "merge-base", "--is-ancestor", ancestor, commit)


def held_by(repository: Path, holder: str, commits: Collection[str]) -> set[str]:
    """Return those of the commits that the holder has in its history."""
    if not commits:
        return set()
    given = "".join(f"{each}\n" for each in (*commits, f"^{holder}"))
    try:
        return set(commits).difference(git.run(repository, "rev-list", "--stdin", given=given).split())
    except git.GitError:  # Git may have pruned one of them.
        if len(left := objects(repository, commits)) == len(set(commits)):
            raise
        return held_by(repository, holder, left)


def objects(repository: Path, names: Collection[str]) -> dict[str, str]:
    """Return the object that each name stands for, and leave out those that stand for none."""
    if not names:
        return {}
    given = "".join(f"{name}\n" for name in names)
    lines = git.run(repository, "cat-file", "--batch-check=%(objectname)", given=given).splitlines()
    return {name: line for name, line in zip(names, lines, strict=True) if " " not in line}


def move(repository: Path, job: MoveBranch) -> Tips:
    """Move the branch by compare-and-swap. The result's `merged` has the commit if that is done."""
    branch = LANDED_PREFIX + job.base_branch
    landed, checkout = local_branches(repository, branch).get(branch, (None, ""))
    obstacle = _in_use(branch, checkout)
    if landed == job.previous and not obstacle:
        ref, note = f"refs/heads/{branch}", ("-m", "vnxd: land")
        try:
            git.run(repository, "update-ref", "--no-deref", *note, ref, job.commit, job.previous or "")
            landed = job.commit
        except git.GitError as error:
            # An earlier try at this very move may have won: a killed daemon's, or one that news overtook.
            landed = local_branches(repository, branch).get(branch, (None, ""))[0]
            obstacle = text.one_line(str(error), 500) if landed == job.previous else None
    made = landed and holds(repository, landed, job.commit)
    merged = frozenset({job.commit} if made else ())
    return Tips(base=None, landed=landed, obstacle=obstacle, merged=merged)


def has_landed(repository: Path, holder: str, commit: str) -> bool:
    """Say whether the holder's history has the commit, a squash of it, or a squash of its repair."""
    if holds(repository, holder, commit):
        return True
    shape = f"--format=%(trailers:key={SOURCE_TRAILER},valueonly)"
    log = git.run(repository, "log", "--first-parent", shape, "--ignore-missing", holder, f"^{commit}", "--")
    if commit in (squashed := [each for each in log.split() if re.fullmatch(r"[0-9a-f]{40,64}", each)]):
        return True
    present = objects(repository, [commit, *squashed])
    if not squashed or not present.pop(commit, None):
        return False
    given = "".join(f"{each}\n" for each in (commit, *(f"^{each}" for each in present)))
    return not git.run(repository, "rev-list", "-1", "--stdin", given=given)
