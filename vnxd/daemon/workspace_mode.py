"""Choosing whether the workers get worktrees or share the checkout, and what to warn the user of."""

import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from vnxd.core.errors import VnxdError
from vnxd.core.reasons import Reason
from vnxd.host import git, text
from vnxd.host.paths import CONFIG_NAME, Home
from vnxd.host.worktrees import bases
from vnxd.host.worktrees.set_aside import some_of
from vnxd.host.worktrees.untracked import INSTRUCTIONS
from vnxd.settings import Settings


class Note(NamedTuple):
    code: str
    detail: str


def choose(home: Home, settings: Settings) -> Note:
    """Choose `worktree` or `shared`, and say what that means for the user."""
    wanted, several = settings.fleet.workspace, settings.parallel > 1
    if setting := settings.needs_worktrees:
        if lack := 'fleet.workspace is "shared"' if wanted == "shared" else _lack(home):
            raise VnxdError(f"{setting} needs worktrees, but {lack}; mend that, or take the setting out")
        wanted = "worktree"
    missing = _lack(home) if wanted == "worktree" or (wanted == "auto" and several) else None
    if missing and wanted == "worktree":
        raise VnxdError(f'cannot use worktrees: {missing}; mend that, or set fleet.workspace = "shared"')
    if wanted == "worktree" or (wanted == "auto" and several and not missing):
        if git.commit_of(home.root, "refs/heads/vnxd"):
            raise VnxdError(
                "cannot make branches vnxd/<id> beside your branch vnxd; run `git branch -m vnxd try-vnxd`"
            )
        _require_filters(home)
        return Note("worktree", "each worker has a git worktree, and each dispatch a branch vnxd/<id>")
    return Note("shared", f"every terminal works in {home.root}" + (f", as {missing}" if missing else ""))


def _require_filters(home: Home) -> None:
    """Refuse if git is set up to run Git LFS or git-crypt but the program is gone, as checkouts fail."""
    for name, program in (("lfs", "git-lfs"), ("git-crypt", "git-crypt")):
        command = git.setting(home.root, f"filter.{name}.smudge")
        if command and not shutil.which(shlex.split(command)[0]) and name in git.filters(home.root, "HEAD"):
            raise VnxdError(f"cannot make worktrees: the repository needs {program}; install it")


def _lack(home: Home) -> str | None:
    """Say why the project can have no worktrees."""
    if not git.find(home.root):
        return "it is not in a git repository"
    if not shutil.which("git"):
        return "git is not installed"
    return None if git.commit_of(home.root, "HEAD") else "its repository has no commit yet"


def warning(home: Home, settings: Settings) -> Note | None:
    """Say what could surprise the user about the mode, and what to do about it."""
    if choose(home, settings).code == "shared":
        fix = 'use a git repository with a commit and fleet.workspace = "auto", or set fleet.workers = 1'
        detail = f"{settings.parallel} workers share one checkout, and can undo each other's edits; {fix}"
        return Note("shared_checkout", detail) if settings.parallel > 1 else None
    return _filter_trouble(home) or _base_trouble(home, settings) or _unseen(home, settings)


def _filter_trouble(home: Home) -> Note | None:
    """Say so if the repository uses Git LFS or git-crypt, and git cannot run it."""
    for name in sorted(git.filters(home.root, "HEAD")):
        if name == "lfs" and not git.has_filter(home.root, name):
            detail = "the workers get pointers in place of Git LFS files, and commit such files whole"
            return Note("git_lfs", f"{detail}; install git-lfs and run `git lfs install`")
        if name.startswith("git-crypt") and not git.has_filter(home.root, name):
            detail = "git-crypt is locked, so the workers cannot read its files, and commit them unencrypted"
            return Note("git_crypt", f"{detail}; run `git-crypt unlock` before the first start")
    return None


def _base_trouble(home: Home, settings: Settings) -> Note | None:
    base = bases.resolve(home.root, settings.dispatch.base)
    return Note(base.code, base.detail) if isinstance(base, Reason) else None


def _unseen(home: Home, settings: Settings) -> Note | None:
    """Say so if the workers' worktrees lack something that the user may expect there."""
    top = git.top_of(home.root)
    empty = git.submodule_paths(top) - git.checked_out_submodules(top).keys()
    if empty and not settings.worktree.setup:
        fix = "run `git submodule update --init --recursive`, or set worktree.setup to that"
        return Note("submodules", f"submodules are empty in the workers' worktrees; {fix}")
    unseen = [path for path in git.changes(home.root) if Path(path).name not in (CONFIG_NAME, INSTRUCTIONS)]
    named = text.visible(some_of(unseen))
    detail = f"the workers will not see your uncommitted changes to {named}; commit what they need"
    return Note("uncommitted", detail) if unseen else None
