"""Making a worktree's submodules follow each checkout, and keeping the edits made in them."""

import os
from collections.abc import Iterator
from pathlib import Path

from vnxd.core.reasons import Cause, Reason
from vnxd.core.receipts import Kept
from vnxd.host import git, text
from vnxd.host.worktrees import untracked
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.set_aside import Folder

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")


def _copies(top: Path) -> Iterator[Path]:
    """Yield the checked-out submodules of a checkout, and theirs."""
    for path in git.checked_out_submodules(top):
        yield top / path
        yield from _copies(top / path)


class Submodules:
    def __init__(self, listed: Inventory, project: Path) -> None:
        self._listed, self._root = listed, listed.root
        self._users = git.top_of(project)

    def heads(self) -> dict[str, str]:
        prefixes = self._listed.repositories()[1:]
        return {each[:-1]: git.run(self._root / each, "rev-parse", "HEAD") for each in prefixes}

    def _stores(self, path: str) -> list[Path]:
        """List the submodule's repositories that outlive the worktree: the user's, and one of vnxd's."""
        users, spare = self._users / path, self._spare(path)
        return [users] * (users / ".git").exists() + [spare] * spare.exists()

    def _spare(self, path: str) -> Path:
        return Folder(self._root, f"submodules/{path}.git").path

    def follow(self, aside: Folder, prefix: str = "") -> Reason | None:
        """Check out in each submodule the commit that its parent has for it."""
        parent = self._root / prefix
        if not (registered := git.submodule_paths(parent)):
            return None
        for name, commit in git.gitlinks(parent).items():
            path, directory = prefix + name, parent / name
            if name not in registered or not directory.is_dir():  # A sparse checkout leaves it out.
                continue
            if not (directory / ".git").exists() and not self._fill(parent, name, path, commit, aside):
                continue
            if git.commit_of(directory, "HEAD") != commit:
                if not self._obtain(path, commit):
                    detail = f"the submodule {path} lacks the commit {commit[:12]}; fetch it in your checkout"
                    return Reason(Cause.SUBMODULE_MISSING, text.visible(detail))
                untracked.make_room(self._listed, f"{path}/", commit, aside)
                git.run(directory, "checkout", "--quiet", "--force", "--detach", commit, "--")
            if trouble := self.follow(aside, f"{path}/"):
                return trouble
        return None

    def _fill(self, parent: Path, name: str, path: str, commit: str, aside: Folder) -> bool:
        """Clone an empty submodule from a copy on this machine, or have git do it if it is initialised."""
        directory = self._root / path
        if any(directory.iterdir()):
            aside.take([path])
            directory.mkdir(parents=True)
        source = next((each for each in self._stores(path) if git.commit_of(each, "HEAD")), None)
        # The branch may have moved it, so that the user has it under another path.
        source = source or next((each for each in _copies(self._users) if git.commit_of(each, commit)), None)
        if not source:
            git.succeeds(parent, "submodule", "update", "--checkout", "--", f":(literal){name}")
            return (directory / ".git").exists()
        clone = aside.scratch("clone")  # It is moved in whole, so that a crash leaves no half of it.
        git.run(source, "clone", "--quiet", "--origin=origin", str(source), str(clone))
        if url := git.setting(source, "remote.origin.url"):
            git.run(clone, "remote", "set-url", "origin", url)
        self._listed.record.submodules[path] = git.run(clone, "rev-parse", "HEAD")
        self._listed.save()
        clone.rename(directory)
        return True

    def _obtain(self, path: str, commit: str) -> bool:
        directory = self._root / path
        local = (*self._stores(path), *(each for each in _copies(self._users) if git.commit_of(each, commit)))
        attempts = [*((str(each), commit) for each in local), ("origin",), ("origin", commit)]
        return bool(git.commit_of(directory, commit)) or any(
            git.succeeds(directory, *_FETCH, "--update-shallow", *each) and git.commit_of(directory, commit)
            for each in attempts
        )

    def has_moved(self, path: str, head: str, pointer: str) -> bool:
        """Say whether the agent moved the submodule to `head`, rather than left it behind its pointer."""
        if began := self._listed.record.submodules.get(path):
            return head != began
        ahead = git.succeeds(self._root / path, "merge-base", "--is-ancestor", pointer, head)
        return ahead or not self._is_published(path, head)

    def _is_published(self, path: str, commit: str) -> bool:
        directory = self._root / path
        return not git.run(directory, "rev-list", "-1", commit, "--not", "--remotes", "--")

    def keep(self, path: str, commit: str, branch: str) -> Kept | None:
        """If only this worktree has the commit, put it on a branch in a repository that outlives it."""
        directory = self._root / path
        if commit == self._listed.record.submodules.get(path) or not git.commit_of(directory, commit):
            return None
        if self._is_published(path, commit) or self._is_released(path, commit):
            return None
        store = next(iter(self._stores(path)), self._spare(path))
        if store == self._spare(path):
            store.mkdir(parents=True, exist_ok=True)
            git.run(store, "init", "--quiet", "--bare")
        fetch = (*_FETCH, "--update-shallow", str(directory))
        if not git.succeeds(store, *fetch, f"{commit}:refs/heads/{branch}"):  # It is in use, or has diverged.
            branch = f"{branch}-{commit[:10]}"
            git.run(store, *fetch, f"{commit}:refs/heads/{branch}")
        if store == self._spare(path):
            git.run(store, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
        return Kept(kind="submodule", path=path, place=str(store), branch=branch)

    def _is_released(self, path: str, commit: str) -> bool:
        """Say whether a tag of the user's copy holds the commit, as with a release that is on no branch."""
        users = self._users / path
        has = (users / ".git").exists() and git.commit_of(users, commit)
        return bool(has and git.run(users, "tag", "--contains", commit))

    def stray_files(self) -> list[str]:
        """List the submodules that are not checked out but have files. Git does not look there."""
        return [
            prefix + name
            for prefix in self._listed.repositories()
            for name in git.gitlinks(self._root / prefix)
            if (directory := self._root / prefix / name).is_dir()
            and (found := os.listdir(directory))
            and ".git" not in found
        ]

    def with_other_commits(self) -> list[Path]:
        """List the git directories of submodules that have a local branch or a stash which no remote has."""
        unpublished = ("rev-list", "-1", "--branches", "--glob=refs/stas[h]", "--not", "--remotes", "--")
        directories = (self._root / prefix for prefix in self._listed.repositories()[1:])
        return [git.directory_of(each) for each in directories if git.run(each, *unpublished)]
