"""Running the git commands and the set-up in each terminal's worktree, one at a time."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeVar

import anyio

from vnxd.core import effects
from vnxd.core.errors import VnxdError
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.core.reasons import Cause, Reason
from vnxd.daemon import checks, launcher, logs, reviews
from vnxd.host import files, git, text
from vnxd.host.paths import Home
from vnxd.host.worktrees.worktree import Worktree
from vnxd.settings import Settings

R = TypeVar("R")


class Workspaces:
    def __init__(self, home: Home, settings: Callable[[], Settings]) -> None:
        self._home = home
        self._settings = settings
        self.locks: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._adding = anyio.Lock()

    def _worktree(self, terminal: str) -> Worktree:
        return Worktree(self._home.worktree(terminal), self._home.root)

    async def ensure(self, name: str) -> None:
        """Make the worktree, unless it is there."""
        async with self._adding:  # Git reads every worktree's entry as it adds one.
            await anyio.to_thread.run_sync(self._worktree(name).ensure, self._settings().dispatch.base)

    async def set_up(self, terminal: str, directory: Path) -> None:
        """Make the worktree ready for an agent's start."""
        worktree = self._worktree(terminal)
        await self.ensure(terminal)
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
            fate = ran.failure(settings.timeout)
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
                return Reason(Cause.WORKSPACE_ERROR, str(error))
        return prepared

    async def examine(self, job: effects.ExamineMerge) -> effects.Examined | Reason:
        return await self._git(job.terminal, lambda worktree: worktree.examine(job.merge))

    async def commit(self, job: effects.CommitWorkspace) -> effects.Committed | Reason:
        return await self._git(job.terminal, lambda worktree: worktree.commit(job))

    async def remove(self, job: effects.RemoveWorkspace) -> effects.Removed | Reason:
        async with self._adding:
            return await self._git(
                job.terminal, lambda worktree: worktree.remove(job.launch, job.review_branch)
            )

    async def begin_review(self, job: effects.BeginReview) -> effects.Reviewable | Reason:
        return await self._git(job.terminal, lambda worktree: reviews.begin(self._home, job, worktree))

    async def freeze(self, job: effects.FreezeWork) -> bool:
        await self._git(job.terminal, lambda worktree: worktree.freeze(job.branch, job.commit))
        return True

    async def end_review(self, job: effects.EndReview) -> str:
        # Where git fails, the next step tries again, and the commit says why.
        await self._git(job.terminal, lambda worktree: worktree.after_command())
        return str(self._home.final_message(job.reviewer_id))

    async def publish(self, job: effects.PublishResult) -> effects.Published | Reason:
        return await self._git(ORCHESTRATOR, lambda worktree: worktree.publish(job))

    async def _git(self, terminal: str, work: Callable[[Worktree], R]) -> R | Reason:
        """Run git work in a worktree. A failure, even an unexpected one, costs only that work.

        It is tried twice, as another git in the same repository may hold a lock for a moment.
        """
        async with self.locks[terminal]:
            for last in (False, True):
                try:
                    return await anyio.to_thread.run_sync(work, self._worktree(terminal))
                except git.GitError as error:
                    trouble = Reason(Cause.WORKSPACE_ERROR, text.visible(str(error)))
                    await anyio.sleep(0 if last else 1)
                except OSError:
                    raise
                except Exception as error:
                    secrets = launcher.secrets(self._settings())
                    return Reason(Cause.WORKSPACE_ERROR, logs.exception(terminal, "use git", error, secrets))
        return trouble
