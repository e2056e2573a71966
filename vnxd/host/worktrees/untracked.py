"""Moving untracked files out of and into a worktree as its dispatches come and go. None is deleted."""

import json
import os
import shutil
from pathlib import Path

from vnxd.core.receipts import Kept
from vnxd.host import files, git
from vnxd.host.worktrees import inventory
from vnxd.host.worktrees.inventory import Inventory, Stamp
from vnxd.host.worktrees.set_aside import Folder, some_of

CARRIED_BYTES = 100 * 2**20
CARRIED_FILES = 10_000
"""An ignored file or directory over either limit is not copied for later work."""
INSTRUCTIONS = "CLAUDE.local.md"


def make_room(listed: Inventory, prefix: str, commit: str, aside: Folder) -> None:
    """Set aside what lies where `commit` has files. Git would overwrite it if ignored, or else refuse."""
    directory = listed.root / prefix
    raw = git.paths(directory, "diff-tree", "-r", "--ignore-submodules=none", "HEAD", commit)
    changes = [
        (*modes[1:].split()[:2], prefix + path) for modes, path in zip(raw[::2], raw[1::2], strict=True)
    ]
    for old, new, path in changes:
        if old == "160000" != new and (listed.root / path / ".git").exists():
            aside.take([path])
            (listed.root / path).mkdir(parents=True)
    added = {path for old, _, path in changes if old == "000000"}
    needed = {each for path in added for each in git.ancestry(path)}
    if not any(_blocks(listed.root / path, is_file=path in added) for path in needed):
        return
    in_the_way = [
        path
        for path in listed.untracked()
        if path.rstrip("/") in needed or not added.isdisjoint(git.ancestry(path))
    ]
    if listed.record.set_up:  # So that the set-up runs again once they are missed.
        listed.record.set_up = sorted({*listed.record.set_up, *listed.from_set_up(in_the_way)})
        listed.save()
    aside.take(in_the_way)


def _blocks(path: Path, *, is_file: bool) -> bool:
    plain_directory = path.is_dir() and not path.is_symlink() and not (path / ".git").exists()
    return os.path.lexists(path) and (is_file or not plain_directory)


def sweep(listed: Inventory, aside: Folder) -> bool:
    """Set aside what this checkout does not ignore, but for the set-up's files. Say if there was any."""
    swept, staying = False, listed.placeholders() | listed.record.instructions.keys()
    while True:  # One of them may have been a `.gitignore`.
        shown = set(listed.untracked("--exclude-standard"))
        if not (leaving := shown - staying - listed.from_set_up(shown)):
            return swept
        aside.take(leaving)
        swept = True


def evacuate(listed: Inventory, aside: Folder) -> None:
    """Set aside all that an agent may have written, before the worktree is removed."""
    paths, finished = listed.stamps(listed.untracked()), inventory.stamp(f"{listed.git_dir}/vnxd-setup")
    spent = {
        path for path in listed.from_set_up(paths) if finished and paths[path][1:] <= finished[1:]
    } | listed.placeholders()
    spent |= {path for path, stamp in listed.record.instructions.items() if paths.get(path) == stamp}
    parents = {each for path in paths for each in git.ancestry(os.path.dirname(path))}
    caches = {each for each in parents if inventory.is_cache(listed.root / each)}
    aside.take(path for path in paths if path not in spent and caches.isdisjoint(git.ancestry(path)))


def carry(listed: Inventory, present: dict[str, Stamp], folder: Folder) -> None:
    """Copy the dispatch's ignored files to its branch's folder, for a retry or a dependent on any worker.

    Those that may be its work are named, as the checks had them and the branch does not.
    """
    record = listed.record
    own = {path for path in present if not listed.is_foreign(path)}
    entries: dict[str, list[str]] = {each.rstrip("/"): [] for each in listed.untracked("--directory")}
    for path in present:
        entries.get(next((each for each in git.ancestry(path) if each in entries), ""), []).append(path)
    carried = {
        entry: paths
        for entry, paths in entries.items()
        if (entry in record.restored or not own.isdisjoint(paths))
        and not (listed.from_set_up([entry]) or inventory.is_cache(listed.root / entry))
        and len(paths) <= CARRIED_FILES
        and sum(sum(present[path][:1]) for path in paths) <= CARRIED_BYTES
    }
    store = folder.path / "ignored"
    folder.forget("ignored")
    if work := listed.without_by_products(sorted(own - listed.from_set_up(own))):
        whole = set(work) <= {path for paths in carried.values() for path in paths if path[-1] != "/"}
        folder.note(Kept(kind="ignored", path=some_of(work), place=str(store if whole else listed.root)))
    if not carried and not store.exists():
        return
    shutil.rmtree(store, ignore_errors=True)  # The worktree was given all of it, so it has the later word.
    store.mkdir(parents=True)
    copied = {
        entry: [path for path in paths if _copy(listed.root / path, store / path)]
        for entry, paths in carried.items()
    }
    listing = {"entries": copied, "own": [path for paths in copied.values() for path in paths if path in own]}
    files.write(folder.path / "ignored.json", json.dumps(listing))


def _copy(source: Path, target: Path) -> bool:
    """Copy a file or a link, and nothing else that a directory may hold, such as a socket."""
    if not (source.is_symlink() or source.is_file()):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy2(source, target, follow_symlinks=False)
    except (FileNotFoundError, PermissionError):  # A server that the agent started may own it.
        return False
    return True


def restore(listed: Inventory, folder: Folder, aside: Folder) -> list[str]:
    """Bring in the ignored files that `carry` kept for a branch. Return those that its own agent wrote."""
    listing = json.loads(files.read_text(folder.path / "ignored.json") or '{"entries": {}, "own": []}')
    store, root = folder.path / "ignored", listed.root
    tracked = git.paths(root, "ls-files", "--recurse-submodules") if listing["entries"] else []
    occupied, tracked_files = {each for path in tracked for each in git.ancestry(path)}, set(tracked)
    for entry, paths in listing["entries"].items():
        blocked = entry in occupied or not tracked_files.isdisjoint(git.ancestry(entry))
        if blocked or entry in listed.record.restored or listed.from_set_up([entry]):
            continue
        listed.record.restored.append(entry)
        if all(listed.stamp(path) == inventory.stamp(f"{store}/{path}") for path in paths):
            continue
        if os.path.lexists(root / entry):
            aside.take([entry])
        for path in paths:
            _copy(store / path, root / path)
    return [path for path in listing["own"] if listed.stamp(path) == inventory.stamp(f"{store}/{path}")]


def copy_instructions(listed: Inventory, project: Path, aside: Folder) -> None:
    """Give the worktree the user's untracked `CLAUDE.local.md` files, from the project's directory up."""
    top = git.top_of(project)
    copies = listed.record.instructions
    for directory in (project.relative_to(top), *project.relative_to(top).parents):
        path = str(directory / INSTRUCTIONS)
        source, target = top / path, listed.root / path
        if not source.is_file() and path not in copies:
            continue
        if git.paths(listed.root, "ls-files", "--", f":(literal){path}"):
            copies.pop(path, None)
            continue
        if os.path.lexists(target) and listed.stamp(path) != copies.get(path):
            aside.take([path])
        target.unlink(missing_ok=True)
        copies.pop(path, None)
        if source.is_file() and not git.paths(top, "ls-files", "--", f":(literal){path}"):
            copies[path] = inventory.stamp(str(source.resolve())) or []
            listed.save()
            _copy(source.resolve(), target)
