"""Finding what a dispatch has changed, without the work that it began on."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vnxd.client.intake import await_intake
from vnxd.client.lookup import receipts_of
from vnxd.core.errors import VnxdError
from vnxd.host import git, text
from vnxd.host.landing import tips
from vnxd.host.paths import Home
from vnxd.host.worktrees import protected, side_effects, staging
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.merged import is_merged
from vnxd.ledger.reader import Row

MAX_PATCH_CHARACTERS = 2_000_000
_WITH_ITS_COMMIT = ("workspace_committed", "dispatch_completed", "dispatch_failed", "dispatch_cancelled")


class Change(Struct, frozen=True):
    """The two commits or trees between which a dispatch's own work lies."""

    attempt: int
    base: str
    head: str
    running: bool = False
    """`head` is its worktree as it is now, with what is not committed."""


class Patch(Change, frozen=True, kw_only=True):
    text: str
    cut: bool


def diff(
    home: Home, dispatch_id: str, paths: Sequence[str] = (), directory: Path | None = None
) -> list[Patch]:
    """Return each of the dispatch's `changes` as a unified diff. `paths` are in `directory`, or the root."""
    patches = []
    for each in changes(home, dispatch_id):
        options = ("--no-ext-diff", "--no-color", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/")
        whole = git.run(directory or home.root, "diff", *options, each.base, each.head, "--", *paths)
        shown, cut = text.visible(whole[:MAX_PATCH_CHARACTERS]), len(whole) > MAX_PATCH_CHARACTERS
        patches.append(Patch(each.attempt, each.base, each.head, each.running, text=shown, cut=cut))
    return patches


def changes(home: Home, dispatch_id: str) -> list[Change]:
    """Return a dispatch's work, the oldest first.

    There is more than one change only if it was retried after its work had landed, and began again on that.
    """
    await_intake(home, dispatch_id)
    rows = receipts_of(home, dispatch_id)
    if not rows:
        raise VnxdError(f"no dispatch has the id {dispatch_id}; see `vnxd list`")
    if not (attempts := _attempts(home.root, rows)):
        raise VnxdError(f"cannot show the changes of {dispatch_id}: {_why_none(rows)}")
    last = next(row for row in reversed(rows) if "commit" in row or "workspace" in row)
    if "workspace" in last and (tree := _working_tree(Path(last["workspace"]), last["branch"])):
        attempts[-1] = replace(attempts[-1], head=tree, running=True)
    elif "workspace" in last and (tip := git.commit_of(home.root, f"refs/heads/{last['branch']}")):
        attempts[-1] = replace(attempts[-1], head=tip)  # It was committed this very moment.
    found = [attempts.pop()]
    for each in reversed(attempts):
        later = found[0]
        if each.base not in (each.head, later.base) and _began_on(home.root, later, each):
            found.insert(0, each)
    return [_still_in_git(home.root, dispatch_id, each) for each in found]


def _attempts(repository: Path, rows: list[Row]) -> list[Change]:
    """List what each attempt began on and ended with."""
    found: dict[int, Change] = {}
    for row in rows:
        number, event = row.get("attempt") or 1, row["event_type"]
        if event == "workspace_prepared":
            found[number] = Change(number, row["base_commit"], row["base_commit"])
        elif event in _WITH_ITS_COMMIT and row.get("commit"):
            base = found[number].base if number in found else row.get("base_commit") or row["commit"]
            found[number] = Change(number, base, row["commit"])
            for kept in (each for each in row.get("kept", ()) if each["kind"] == "merge"):
                unfinished = git.commit_of(repository, f"refs/{kept['branch']}")
                found[number] = Change(number, base, unfinished or base)
    return list(found.values())


def _why_none(rows: list[Row]) -> str:
    events = {row["event_type"] for row in rows}
    if "dispatch_started" in events:
        return "it worked in your checkout, and has no branch; see `git diff`"
    if "fork_started" in events:
        return "the fork has no result yet; name one of the branches that `vnxd show` lists"
    return "no agent has worked on it" + " on this host" * ("dispatch_shared" in events)


def _working_tree(worktree: Path, branch: str) -> str | None:
    """Return the tree that a commit would have now, if the worktree has that branch. No index changes."""
    if not Inventory.exists(worktree) or (listed := Inventory(worktree)).record.branch != branch:
        return None
    listed.record.foreign |= listed.stamps(listed.placeholders())
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        if protected.is_swapped(listed):  # A check runs with the protected tests as they were.
            index.write_bytes(side_effects.staged_work(worktree).read_bytes())
        else:
            staging.stage(worktree, listed.is_foreign, staging.copy_index(worktree, index))
        tree = git.run(worktree, "write-tree", index=index)
    return tree if Inventory(worktree).record.branch == branch else None


def _began_on(repository: Path, later: Change, earlier: Change) -> bool:
    """Say whether the later attempt's base has the earlier work, so that its own diff leaves that out."""
    if git.commit_of(repository, earlier.head):
        return is_merged(repository, later.base, earlier.head)
    return _squash_of(repository, earlier.head) is not None


def _still_in_git(repository: Path, dispatch_id: str, change: Change) -> Change:
    """Return the change, or the squash that it landed as if git has pruned its own commits."""
    if len(tips.objects(repository, [change.base, change.head])) == len({change.base, change.head}):
        return change
    if squash := _squash_of(repository, change.head):
        return replace(change, base=git.run(repository, "rev-parse", f"{squash}^"), head=squash)
    raise VnxdError(
        f"cannot show the changes of {dispatch_id}: its branch is deleted, and git no longer has its commits"
    )


def _squash_of(repository: Path, commit: str) -> str | None:
    trailer = f"--grep=^{tips.SOURCE_TRAILER}: {commit}$"
    return git.run(repository, "rev-list", "-1", "--branches", "--basic-regexp", trailer, "--") or None
