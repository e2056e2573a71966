"""Where each terminal works, and the git commands and the set-up that the daemon runs there."""

import contextlib
import shlex
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeVar

import anyio

from vnxd.core import effects
from vnxd.core.dispatch.workspace import TROUBLE
from vnxd.core.errors import VnxdError
from vnxd.core.model.values import ORCHESTRATOR, Reason
from vnxd.core.notation import format_duration
from vnxd.daemon import checks
from vnxd.host import files, git, text
from vnxd.host.paths import CONFIG_NAME, Home
from vnxd.host.worktrees import bases
from vnxd.host.worktrees.set_aside import some_of
from vnxd.host.worktrees.untracked import INSTRUCTIONS
from vnxd.host.worktrees.worktree import Worktree
from vnxd.settings import Settings

R = TypeVar("R")


def choose(home: Home, settings: Settings) -> Reason:
    """`worktree` or `shared`, and what that means for the user."""
    wanted, several = settings.fleet.workspace, settings.parallel > 1
    missing = _lack(home) if wanted == "worktree" or (wanted == "auto" and several) else None
    if missing and wanted == "worktree":
        raise VnxdError(f'cannot use worktrees: {missing}; mend that, or set fleet.workspace = "shared"')
    if wanted == "worktree" or (wanted == "auto" and several and not missing):
        if git.commit_of(home.root, "refs/heads/vnxd"):
            raise VnxdError(
                "cannot make branches vnxd/<id> beside your branch vnxd; run `git branch -m vnxd try-vnxd`"
            )
        _require_filters(home)
        return Reason("worktree", "each worker has a git worktree, and each dispatch a branch vnxd/<id>")
    return Reason("shared", f"every terminal works in {home.root}" + (f", as {missing}" if missing else ""))


def _require_filters(home: Home) -> None:
    """Refuse if git is set up to run Git LFS or git-crypt but the program is gone, as checkouts fail."""
    for name, program in (("lfs", "git-lfs"), ("git-crypt", "git-crypt")):
        command = git.setting(home.root, f"filter.{name}.smudge")
        if command and not shutil.which(shlex.split(command)[0]) and name in git.filters(home.root, "HEAD"):
            raise VnxdError(f"cannot make worktrees: the repository needs {program}; install it")


def _lack(home: Home) -> str | None:
    """Why the project can have no worktrees."""
    if not git.find(home.root):
        return "it is not in a git repository"
    if not shutil.which("git"):
        return "git is not installed"
    return None if git.commit_of(home.root, "HEAD") else "its repository has no commit yet"


def warning(home: Home, settings: Settings) -> Reason | None:
    """What could surprise the user about the mode, and what to do about it."""
    if choose(home, settings).code == "shared":
        fix = 'use a git repository with a commit and fleet.workspace = "auto", or set fleet.workers = 1'
        detail = f"{settings.parallel} workers share one checkout, and can undo each other's edits; {fix}"
        return Reason("shared_checkout", detail) if settings.parallel > 1 else None
    return _filter_trouble(home) or _base_trouble(home, settings) or _unseen(home, settings)


def _filter_trouble(home: Home) -> Reason | None:
    """Say so if the repository uses Git LFS or git-crypt, and git cannot run it."""
    for name in sorted(git.filters(home.root, "HEAD")):
        if name == "lfs" and not git.has_filter(home.root, name):
            detail = "the workers get pointers in place of Git LFS files, and commit such files whole"
            return Reason("git_lfs", f"{detail}; install git-lfs and run `git lfs install`")
        if name.startswith("git-crypt") and not git.has_filter(home.root, name):
            detail = "git-crypt is locked, so the workers cannot read its files, and commit them unencrypted"
            return Reason("git_crypt", f"{detail}; run `git-crypt unlock` before the first start")
    return None


def _base_trouble(home: Home, settings: Settings) -> Reason | None:
    base = bases.resolve(home.root, settings.dispatch.base)
    return base if isinstance(base, Reason) else None


def _unseen(home: Home, settings: Settings) -> Reason | None:
    """Say so if the workers' worktrees lack something that the user may expect there."""
    top = git.top_of(home.root)
    empty = git.submodule_paths(top) - git.checked_out_submodules(top).keys()
    if empty and not settings.worktree.setup:
        fix = "run `git submodule update --init --recursive`, or set worktree.setup to that"
        return Reason("submodules", f"submodules are empty in the workers' worktrees; {fix}")
    unseen = [path for path in git.changes(home.root) if Path(path).name not in (CONFIG_NAME, INSTRUCTIONS)]
    named = text.visible(some_of(unseen))
    detail = f"the workers will not see your uncommitted changes to {named}; commit what they need"
    return Reason("uncommitted", detail) if unseen else None


class Workspaces:
    def __init__(self, home: Home, settings: Callable[[], Settings]) -> None:
        self._home = home
        self._settings = settings
        self.locks: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._adding = anyio.Lock()

    def _worktree(self, terminal: str) -> Worktree:
        return Worktree(self._home.worktree(terminal), self._home.root)

    async def set_up(self, terminal: str, directory: Path) -> None:
        """Make the worktree ready for an agent's start."""
        worktree = self._worktree(terminal)
        async with self._adding:  # Git reads every worktree's entry as it adds one.
            await anyio.to_thread.run_sync(worktree.ensure, self._settings().dispatch.base)
        await anyio.to_thread.run_sync(worktree.remove_placeholders)
        if not self.locks[terminal].locked():  # A check may run for long, and its dispatch has the copies.
            async with self.locks[terminal]:
                await anyio.to_thread.run_sync(worktree.copy_instructions)
        await self._run_set_up(terminal, directory)

    async def _run_set_up(self, terminal: str, directory: Path) -> None:
        """Run the set-up command, unless it has succeeded here and what it made is still there."""
        worktree, settings = self._worktree(terminal), self._settings().worktree
        directory.mkdir(parents=True, exist_ok=True)
        if not settings.setup or files.read_text(worktree.set_up_stamp) == settings.setup:
            return
        async with self.locks[terminal], self._apart(worktree, setting_up=True):
            ran = await checks.run_command(
                self._home, self._settings(), terminal, settings.setup, directory, settings.timeout
            )
        log = worktree.path.with_suffix(".setup.log")
        files.write(log, ran.output, durable=False)
        if ran.exit_status != 0:
            fate = f"ran past {format_duration(settings.timeout)}" if ran.timed_out else "failed"
            raise VnxdError(f"worktree.setup {fate}: {checks.last_line(ran.output)} (all of it is in {log})")
        files.write(worktree.set_up_stamp, settings.setup)

    @contextlib.asynccontextmanager
    async def checking(self, job: effects.RunCheck) -> AsyncIterator[None]:
        """Keep git work out of the workspace while a check runs, and what the check writes off the branch."""
        async with self.locks[job.terminal], contextlib.AsyncExitStack() as stack:
            if job.base_commit:
                await stack.enter_async_context(self._apart(self._worktree(job.terminal)))
            yield

    @contextlib.asynccontextmanager
    async def _apart(self, worktree: Worktree, *, setting_up: bool = False) -> AsyncIterator[None]:
        """Keep what is written meanwhile off the branch. If this is cut short, the next step finishes it."""
        # Where git fails, the commit fails too, and that says why.
        with contextlib.suppress(git.GitError):
            await anyio.to_thread.run_sync(lambda: worktree.before_command(setting_up=setting_up))
        yield
        with contextlib.suppress(git.GitError):
            await anyio.to_thread.run_sync(worktree.after_command)

    async def prepare(self, job: effects.PrepareWorkspace) -> effects.Prepared | Reason:
        prepared = await self._git(job.terminal, lambda worktree: worktree.prepare(job))
        if isinstance(prepared, effects.Prepared):
            inside = self._home.root.relative_to(git.top_of(self._home.root))
            try:
                await self._run_set_up(job.terminal, prepared.workspace / inside)
            except VnxdError as error:
                return Reason(TROUBLE, str(error))
        return prepared

    async def commit(self, job: effects.CommitWorkspace) -> effects.Committed | Reason:
        return await self._git(job.terminal, lambda worktree: worktree.commit(job))

    async def remove(self, job: effects.RemoveWorkspace) -> effects.Removed | Reason:
        async with self._adding:
            return await self._git(job.terminal, lambda worktree: worktree.remove(job.launch))

    async def publish(self, job: effects.PublishResult) -> effects.Published | Reason:
        return await self._git(ORCHESTRATOR, lambda worktree: worktree.publish(job))

    async def _git(self, terminal: str, work: Callable[[Worktree], R]) -> R | Reason:
        """Tried twice, as another git in the same repository may hold a lock for a moment."""
        async with self.locks[terminal]:
            for last in (False, True):
                try:
                    return await anyio.to_thread.run_sync(work, self._worktree(terminal))
                except git.GitError as error:
                    trouble = Reason(TROUBLE, text.visible(str(error)))
                    await anyio.sleep(0 if last else 1)
        return trouble
