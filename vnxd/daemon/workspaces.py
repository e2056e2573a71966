"""Where each terminal works, and the git commands and the set-up that the daemon runs there."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeVar

import anyio

from vnxd.core import effects
from vnxd.core.errors import VnxdError
from vnxd.core.notation import format_duration
from vnxd.core.rules.workspace import TROUBLE
from vnxd.core.values import ORCHESTRATOR, Reason
from vnxd.daemon import checks
from vnxd.host import files, git, text
from vnxd.host.paths import CONFIG_NAME, Home
from vnxd.host.worktree import Worktree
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
        return Reason("worktree", "each worker has a git worktree, and each dispatch a branch vnxd/<id>")
    return Reason("shared", f"every terminal works in {home.root}" + (f", as {missing}" if missing else ""))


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
    checkout = git.find(home.root)
    if checkout and (checkout.top / ".gitmodules").exists() and not settings.worktree.setup:
        fix = 'set worktree.setup = "git submodule update --init --recursive"'
        return Reason("submodules", f"submodules are empty in the workers' worktrees; {fix}")
    unseen = [path for path in git.changes(home.root) if Path(path).name != CONFIG_NAME]
    named = ", ".join(map(text.visible, unseen[:3])) + (f" and {len(unseen) - 3} more" if unseen[3:] else "")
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
        """Make the worktree if need be, and run the set-up command until it has succeeded there once."""
        worktree, settings = self._worktree(terminal), self._settings().worktree
        async with self._adding:  # Git reads every worktree's entry as it adds one.
            await anyio.to_thread.run_sync(worktree.ensure)
        directory.mkdir(parents=True, exist_ok=True)
        stamp = await anyio.to_thread.run_sync(lambda: worktree.git_dir / "vnxd-setup")
        if not settings.setup or files.read_text(stamp) == settings.setup:
            return
        async with self.locks[terminal]:
            ran = await checks.run_command(
                self._home, self._settings(), terminal, settings.setup, directory, settings.timeout
            )
            log = worktree.path.with_suffix(".setup.log")
            files.write(log, ran.output, durable=False)
            if ran.exit_status != 0:
                fate = f"ran past {format_duration(settings.timeout)}" if ran.timed_out else "failed"
                raise VnxdError(
                    f"worktree.setup {fate}: {checks.last_line(ran.output)} (all of it is in {log})"
                )
            files.write(stamp, settings.setup)

    @contextlib.asynccontextmanager
    async def checking(self, job: effects.RunCheck) -> AsyncIterator[None]:
        """Keep git work out of the terminal's workspace while a check runs there."""
        async with self.locks[job.terminal]:
            yield

    async def prepare(self, job: effects.PrepareWorkspace) -> effects.Prepared | Reason:
        return await self._git(job.terminal, lambda worktree: worktree.prepare(job))

    async def commit(self, job: effects.CommitWorkspace) -> effects.Committed | Reason:
        return await self._git(job.terminal, lambda worktree: worktree.commit(job))

    async def remove(self, job: effects.RemoveWorkspace) -> str | Reason:
        async with self._adding:
            return await self._git(job.terminal, lambda worktree: worktree.remove(job.launch))

    async def publish(self, job: effects.PublishResult) -> effects.Published | Reason:
        root = self._home.root
        return await self._git(ORCHESTRATOR, lambda _: Worktree(root, root).publish(job))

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
