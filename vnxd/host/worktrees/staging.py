"""Putting an agent's changes into git's index and commits, and keeping other files out of them."""

import os
import shutil
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from vnxd.host import git

IsForeign = Callable[[str], bool]
"""Says of a path that the dispatch did not write it."""
_SEED = ".vnxd-seed"


def copy_index(directory: Path, to: Path) -> Path:
    """Copy the repository's index, so that files can be staged without the agent seeing it."""
    to.with_name(f"{to.name}.lock").unlink(missing_ok=True)
    shutil.copy2(git.directory_of(directory) / "index", to)
    return to


def _is_sparse(directory: Path) -> bool:
    return (git.directory_of(directory) / "info/sparse-checkout").exists()


def reveal(directory: Path, index: Path | None) -> None:
    """Clear the marks by which git overlooks changes. What a sparse checkout leaves out stays out."""
    sparse = _is_sparse(directory)
    tags = git.paths(directory, "ls-files", "-v", index=index)
    _update(directory, index, [each[2:] for each in tags if each[0].islower()], "--no-assume-unchanged")
    skipped = [each[2:] for each in tags if each[0] in "Ss"]
    hidden = [path for path in skipped if not sparse or os.path.lexists(directory / path)]
    _update(directory, index, hidden, "--no-skip-worktree")


def stage(directory: Path, is_foreign: IsForeign, index: Path | None = None) -> None:
    """Stage all that is neither ignored nor foreign. A submodule's pointer stays as the index has it."""
    registered, pointers = git.submodule_paths(directory), git.gitlinks(directory, index)
    reveal(directory, index)
    git.run(directory, "add", "--update", *["--sparse"] * _is_sparse(directory), index=index)
    nested = []
    for path, commit in git.gitlinks(directory, index).items():
        if path not in registered and (directory / path / ".git").exists():
            nested.append(path)
        elif pointers.get(path, commit) != commit:
            point(directory, path, pointers[path], index)
    _update(directory, index, nested, "--force-remove")
    _update(directory, index, _new_files(directory, is_foreign, registered, index), "--add", "--replace")


def point(directory: Path, submodule: str, commit: str, index: Path | None = None) -> None:
    git.run(directory, "update-index", "--add", "--cacheinfo", "160000", commit, submodule, index=index)


def _new_files(
    directory: Path, is_foreign: IsForeign, registered: Collection[str], index: Path | None
) -> list[str]:
    """List the untracked files. Git lists those of a nested repository once the index has a path in it."""
    seeds: list[str] = []
    while True:
        found = [
            path
            for path in git.paths(directory, "ls-files", "--others", "--exclude-standard", index=index)
            if not is_foreign(path)
        ]
        added = [
            path for path in found if path[:-1] in registered and git.commit_of(directory / path, "HEAD")
        ]
        # A `.git` that is a file belongs to another worktree, whose files are no part of this branch.
        nested = [path for path in found if path not in added and _is_repository(directory, path)]
        if not nested:
            _update(directory, index, seeds, "--force-remove")
            return [path for path in found if not path.endswith("/")] + [path[:-1] for path in added]
        empty = git.run(directory, "hash-object", "-w", "--stdin")
        seeds += [path + _SEED for path in nested]
        _update(directory, index, [f"100644 {empty}\t{path}{_SEED}" for path in nested], "--index-info")


def _is_repository(directory: Path, path: str) -> bool:
    return path.endswith("/") and (directory / path / ".git").is_dir()


def _update(directory: Path, index: Path | None, lines: list[str], *options: str) -> None:
    if lines:
        source = () if "--index-info" in options else ("--stdin",)
        given = "".join(f"{line}\0" for line in lines)
        git.run(directory, "update-index", "-z", *options, *source, index=index, given=given)


def unstage_foreign(directory: Path, is_foreign: IsForeign, start: str, index: Path | None = None) -> None:
    """Undo the agent's `git add` of files that it did not write. `start` is the commit that it began at."""
    added = git.paths(
        directory, "diff-index", "--cached", "--name-only", "--diff-filter=A", start, index=index
    )
    _update(directory, index, [path for path in added if is_foreign(path)], "--force-remove")


def foreign_in_commits(directory: Path, is_foreign: IsForeign, start: str, head: str) -> list[str]:
    """List the files that the commits after `start` add, though the agent did not write them."""
    if start == head:
        return []
    options = ("--format=", "--name-only", "--no-renames", "--diff-filter=A", "--no-show-signature")
    added = git.paths(directory, "log", *options, f"{start}..{head}")
    return sorted({path for path in added if is_foreign(path)})


def rewrite_without(directory: Path, paths: list[str], start: str, head: str) -> str:
    """Make the commits after `start` again without those files, and return the last. No ref moves."""
    index, rewritten = git.directory_of(directory) / "vnxd-rewrite", dict[str, str]()
    index.with_suffix(".lock").unlink(missing_ok=True)
    for commit in git.run(directory, "rev-list", "--reverse", "--topo-order", f"{start}..{head}").split():
        git.run(directory, "read-tree", commit, index=index)
        _update(directory, index, paths, "--force-remove")
        rewritten[git.run(directory, "rev-parse", f"{commit}^{{tree}}")] = git.run(
            directory, "write-tree", index=index
        )
        header, _, message = (git.run(directory, "cat-file", "commit", commit) + "\n").partition("\n\n")
        fields = [line.partition(" ")[::2] for line in header.split("\n")]
        if any(rewritten.get(value, value) != value for _, value in fields):
            # A signature and its further lines, which begin with a space, would no longer be true.
            lines = (
                f"{name} {rewritten.get(value, value)}\n"
                for name, value in fields
                if name in ("tree", "parent", "author", "committer", "encoding")
            )
            given = "".join(lines) + "\n" + message
            rewritten[commit] = git.run(
                directory, "hash-object", "-t", "commit", "-w", "--stdin", given=given
            )
    return rewritten.get(head, head)


def commit_index(directory: Path, message: str, merged: Sequence[str] = ()) -> str:
    """Commit what is staged onto a detached HEAD, so that no branch moves, and return HEAD."""
    head, old_tree = git.run(directory, "rev-parse", "HEAD", "HEAD^{tree}").split()
    if (tree := git.run(directory, "write-tree")) != old_tree or merged:
        parents = (word for parent in (head, *merged) for word in ("-p", parent))
        head = git.run(directory, "commit-tree", tree, *parents, identity=True, given=f"{message}\n")
    git.run(directory, "update-ref", "--no-deref", "HEAD", head)
    return head


def nested_repositories(directory: Path) -> list[str]:
    """List the `.git` of each repository whose files the index has as ordinary files."""
    parents = {os.path.dirname(path) for path in git.paths(directory, "ls-files")}
    every = {parent for each in parents for parent in git.ancestry(each)}
    return sorted(f"{each}/.git" for each in every if os.path.lexists(directory / each / ".git"))
