"""Judging the worktrees that no terminal has, and the files that were set aside."""

import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from vnxd.daemon.cleaning import branches
from vnxd.daemon.cleaning.candidate import LANDING, Candidate, InUse, last_change, walk
from vnxd.host import files, git
from vnxd.host.paths import Home
from vnxd.host.replies import CleanedKind
from vnxd.host.worktrees import inventory, staging
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.set_aside import Folder, some_of
from vnxd.host.worktrees.submodules import Submodules

_BOOKKEEPING = ("facts.json", "ignored.json")


def idle(home: Home, in_use: InUse) -> Iterator[Candidate]:
    for path in sorted((home.path / "worktrees").glob("*/")):
        name, git_dir = path.name, git.directory_of(path)
        if why := in_use.get(name) or _work_in(home, path):
            yield Candidate("worktree", name, why_kept=why)
        else:
            paths = (path, git_dir, path.with_suffix(".setup.log"), home.path / "python" / name)
            yield Candidate("worktree", name, (name,), paths, changed_at=last_change([git_dir]))


def _work_in(home: Home, path: Path) -> str | None:
    """Say what a worktree has that is nowhere else, if anything."""
    git_dir, project = git.directory_of(path), git.find(home.root)
    registered = (git_dir / files.read_text(git_dir / "gitdir").strip()).resolve() == (
        path / ".git"
    ).resolve()
    if not (project and registered) or git_dir.parent != (project.common_dir / "worktrees").resolve():
        return "it is not a worktree of this repository"
    if (git_dir / "locked").exists():
        return "it is locked"
    if path.name == LANDING:  # All that is written there is a check's.
        return None
    try:
        listed = Inventory(path)
        changed = _changed(path)
        untracked = set(listed.untracked()) - listed.placeholders() - listed.record.instructions.keys()
        own = _without_caches(path, untracked - _untouched_since_set_up(listed, untracked))
        if changed or own:
            return f"it has files that are on no branch: {some_of([*changed, *own])}"
        if Submodules(listed, home.root).with_other_commits() or listed.edited_clones():
            return "it has work in a repository of its own"
        held = git.run(path, "for-each-ref", "--count=1", "--contains=HEAD")
    except (git.GitError, OSError) as error:
        return str(error)
    return None if held else "it has commits that are on no branch"


def _changed(worktree: Path) -> list[str]:
    """List the tracked files that differ from HEAD, staged or on disk, even if git is told to skip them."""
    diff = ("diff", "--name-only", "--ignore-submodules=untracked")
    with tempfile.TemporaryDirectory() as scratch:
        index = staging.copy_index(worktree, Path(scratch, "index"))
        staging.reveal(worktree, index)
        on_disk = git.paths(worktree, *diff, "HEAD", "--", index=index)
    return sorted({*on_disk, *git.paths(worktree, *diff, "--cached", "HEAD", "--")})


def _untouched_since_set_up(listed: Inventory, paths: set[str]) -> set[str]:
    finished = inventory.stamp(f"{listed.git_dir}/vnxd-setup")
    return {
        path
        for path, stamp in listed.stamps(listed.from_set_up(paths)).items()
        if finished and stamp[1:] <= finished[1:]
    }


def _without_caches(root: Path, paths: set[str]) -> list[str]:
    """Leave out what a tool can make again. A log may be somebody's only copy, so it is not left out."""
    parents = {each for path in paths for each in git.ancestry(os.path.dirname(path))}
    caches = {it for it in parents if Path(it).name == "node_modules" or inventory.is_cache(root / it)}
    return sorted(path for path in paths if caches.isdisjoint(git.ancestry(path)))


def set_aside(home: Home, staying: set[str]) -> Iterator[Candidate]:
    """Judge each folder of `set-aside`, but for those of the branches that stay."""
    root = home.path / "set-aside"
    found = (*root.glob("[!.]*/"), *root.glob("vnxd/*/"), *root.glob("vnxd-rescued/*/"))
    for name in sorted({str(each.relative_to(root)) for each in found} - {"vnxd", "vnxd-rescued"} - staying):
        folder = Folder(home.worktree("any"), name)
        users = (name, name.removeprefix("vnxd/"))
        lacking = _not_in_base(home.root, folder)
        why = f"its files are on no branch: {some_of(lacking)}" if lacking else None
        kind: CleanedKind = "set_aside" if any(folder.path.glob("*/")) else "run_files"  # Only its facts.
        yield Candidate(kind, name, users, (folder.path,), why, last_change([folder.path]))


def _not_in_base(repository: Path, folder: Folder) -> list[str]:
    """List the folder's files that are no cache, and whose content is in no file of its base branch."""
    found = {
        str(path.relative_to(folder.path)): status
        for path, status in walk(each for each in folder.path.iterdir() if each.name not in _BOOKKEEPING)
        if not stat.S_ISDIR(status.st_mode)
    }
    if not (paths := _without_caches(folder.path, set(found))):
        return []
    plain = [path for path in paths if stat.S_ISREG(found[path].st_mode) and path.isprintable()]
    if not (base := branches.base(repository, folder.facts.base_branch)):
        return paths
    given = "".join(f"{folder.path / path}\n" for path in plain)
    blobs = git.run(repository, "hash-object", "--no-filters", "--stdin-paths", given=given).split()
    merged = {each.split()[2] for each in git.paths(repository, "ls-tree", "-r", "--full-tree", base.commit)}
    spare = {path for path, blob in zip(plain, blobs, strict=True) if blob in merged}
    return [path for path in paths if path not in spare]
