"""Judging vnxd's branches, and deleting those whose base has their work."""

import functools
from collections.abc import Iterator
from pathlib import Path

from vnxd.daemon.cleaning.candidate import Candidate, InUse
from vnxd.host import git
from vnxd.host.landing import tips
from vnxd.host.paths import Home
from vnxd.host.worktrees import bases
from vnxd.host.worktrees.merged import CLEANED, is_merged
from vnxd.host.worktrees.set_aside import Folder
from vnxd.ledger.index import Filter, Index

_RESCUED = "vnxd-rescued/"


def judge(home: Home, in_use: InUse) -> Iterator[Candidate]:
    root = home.root
    shape = "--format=%(refname:lstrip=2)%00%(objectname)%00%(committerdate:unix)%00%(worktreepath)%00"
    fields = git.run(root, "for-each-ref", shape, "refs/heads/vnxd", f"refs/heads/{_RESCUED}").split("\0")
    listed = {fields[at].strip(): fields[at + 1 : at + 4] for at in range(0, len(fields) - 1, 4)}
    with Index(home.ledger) as index:
        known = {each.branch: each for each in (index.summaries(Filter()) if listed else ()) if each.branch}
    base_of = functools.cache(functools.partial(base, root))
    held = functools.cache(lambda holder: tips.held_by(root, holder, {tip for tip, *_ in listed.values()}))
    unfinished = git.run(root, "for-each-ref", "--format=%(refname)", "refs/vnxd/*/unfinished").split()
    for name, (tip, seconds, checkout) in listed.items():
        own = name if name in known else name.removesuffix("-before")
        summary, folder = known.get(own), Folder(home.worktree("any"), own)
        if not (summary or folder.path.exists() or name.startswith(_RESCUED)):
            continue  # It is the user's, or another project's in this repository.
        meant_for = base_of((summary and summary.base_branch) or folder.facts.base_branch)
        users = (name, own, *([summary.dispatch_id] if summary else _owners(name)))
        squashed = bool(meant_for and tip not in held(meant_for.commit))
        why = None
        if not in_use.keys().isdisjoint(users):
            why = next(in_use[each] for each in users if each in in_use)
        elif not meant_for:
            why = "its base branch is gone"
        elif f"refs/{name}/unfinished" in unfinished:
            why = "it has an unfinished merge"
        elif squashed and not is_merged(root, meant_for.commit, tip):
            why = f"it is not merged into {meant_for.branch or 'your checkout'}"
        elif checkout:
            why = f"it is checked out in {checkout}"
        yield Candidate("branch", name, users, (), why, float(seconds), tip, squashed)


def _owners(branch: str) -> list[str]:
    """List the ids that a child's branch may be working for. Its own id begins with its owner's."""
    name = branch.removeprefix("vnxd/")
    return [name[:at] for at, letter in enumerate(name) if letter in ".-"]


def base(repository: Path, name: str | None) -> bases.Base | None:
    """Return the branch of that name, or the one that work is now meant for if there is none."""
    found = (bases.resolve(repository, each) for each in (name, None))
    return next((each for each in found if isinstance(each, bases.Base) and each.branch), None)


def delete(repository: Path, branch: Candidate) -> str | None:
    """Delete a branch that is where it was judged, or say why not. Git refuses one that is checked out."""
    if not branch.tip or git.commit_of(repository, f"refs/heads/{branch.name}") != branch.tip:
        return "it has just moved"
    if branch.squashed:
        git.run(repository, "update-ref", f"{CLEANED}/{branch.name}/{branch.tip}", branch.tip)
    git.run(repository, "branch", "--delete", "--force", branch.name)
    return None


def cleaned_refs(repository: Path) -> Iterator[Candidate]:
    shape = "--format=%(refname) %(objectname) %(committerdate:unix)"
    for ref, tip, seconds in map(str.split, git.run(repository, "for-each-ref", shape, CLEANED).splitlines()):
        yield Candidate("record", ref, tip=tip, changed_at=float(seconds))
