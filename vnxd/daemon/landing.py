"""Carrying out the merge queue's jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync

from vnxd.core.effects import CheckOutcome, LandingJob, RunCheck
from vnxd.core.landing import jobs
from vnxd.core.model.landing import LANDED_PREFIX
from vnxd.core.reasons import Cause, Reason
from vnxd.daemon import checks, launcher
from vnxd.daemon.workspaces import Workspaces
from vnxd.host import files, git, processes, text
from vnxd.host.landing import merging, tips
from vnxd.host.landing.checkout import QueueCheckout
from vnxd.host.paths import Home
from vnxd.host.worktrees import bases
from vnxd.settings import Settings

NAME = "landing"
"""The name of the queue's worktree, which its checks also get as `VNXD_TERMINAL`."""
PUBLISH_SECONDS = 600


def default_base(repository: Path) -> str:
    found = bases.resolve(repository, None)
    return (found.branch if isinstance(found, bases.Base) else None) or "HEAD"


class LandingJobs:
    def __init__(self, home: Home, settings: Callable[[], Settings], workspaces: Workspaces) -> None:
        self._home, self._settings, self._workspaces = home, settings, workspaces
        self._checkout = QueueCheckout(home.worktree(NAME), home.root)
        self._checking, self._publishing = anyio.Lock(), anyio.Lock()
        self._ready = False

    async def run(self, job: LandingJob[Any]) -> object:
        root = self._home.root
        match job:
            case jobs.FindBase():
                return await run_sync(default_base, root)
            case jobs.ReadTips(base_branch, _, None):
                return await run_sync(tips.where, root, base_branch)
            case jobs.ReadTips(base_branch, _, commits):
                return await run_sync(tips.read, root, base_branch, commits or ())
            case jobs.BuildBatch():
                return await self._build(job)
            case jobs.CheckCommit():
                async with self._checking:
                    return await self._check(job)
            case jobs.MoveBranch():
                return await run_sync(tips.move, root, job)
            case jobs.Publish():
                async with self._publishing:
                    return await self._publish(job)
        raise AssertionError(job)

    async def _ensure_worktree(self) -> None:
        if not (self._ready and self._checkout.exists):
            # A check that outlived the last daemon would write into the next candidate's files.
            await run_sync(processes.end, launcher.command_marker(self._home, NAME), None)
            await run_sync(merging.require_recent_git, self._home.root)
            await self._workspaces.ensure(NAME)
            self._ready = True

    async def _build(self, job: jobs.BuildBatch) -> jobs.Batch | Reason:
        try:
            await self._ensure_worktree()
            return await run_sync(merging.build, self._home.worktree(NAME), job, self._home.root)
        except git.GitError as error:
            self._ready = False
            return Reason(Cause.WORKSPACE_ERROR, text.visible(str(error)))

    async def _check(self, job: jobs.CheckCommit) -> CheckOutcome:
        home, settings = self._home, self._settings()
        directory = launcher.launch_spec(home, settings, NAME, worktree=True).directory
        log = self._log(f"{job.ref}-{job.tree[:10]}-{job.check.name}-{job.failures + 1}")
        try:
            await self._ensure_worktree()
            trouble = await run_sync(self._checkout.switch, job.commit) or await self._set_up(directory, log)
        except git.GitError as error:
            self._ready, trouble = False, Reason(Cause.WORKSPACE_ERROR, text.visible(str(error)))
        if trouble:
            if not log.exists():
                files.write(log, trouble.detail + "\n", durable=False)
            return CheckOutcome(seconds=0, output_path=str(log), error=trouble)
        run = RunCheck(
            check=job.check, terminal=NAME, ref=job.ref, dispatch_id=job.dispatch_id, base_commit=job.onto
        )
        return await checks.run(home, settings, run, directory, log)

    async def _set_up(self, directory: Path, log: Path) -> Reason | None:
        """Run the worktree's set-up, unless it has succeeded for these dependencies."""
        settings = self._settings()
        command, seconds = settings.worktree.setup, settings.worktree.timeout
        directory.mkdir(parents=True, exist_ok=True)
        if not command or files.read_text(self._checkout.worktree.set_up_stamp) == command:
            return None
        ran = await checks.run_command(self._home, settings, NAME, command, directory, seconds)
        if ran.exit_status != 0:
            files.write(log, f"$ {command}\n{ran.output}", durable=False)
            fate = ran.failure(seconds)
            return Reason(Cause.WORKSPACE_ERROR, f"worktree.setup {fate}: {checks.last_line(ran.output)}")
        await run_sync(self._checkout.note_set_up, command)
        return None

    async def _publish(self, job: jobs.Publish) -> CheckOutcome:
        variables = {
            "VNXD_LANDED_BRANCH": LANDED_PREFIX + job.base_branch,
            "VNXD_LANDED_COMMIT": job.commit,
            "VNXD_LANDED_IDS": " ".join(job.dispatch_ids),
            "VNXD_BASE_BRANCH": job.base_branch,
        }
        ran = await checks.run_command(
            self._home, self._settings(), "publish", job.command, self._home.root, PUBLISH_SECONDS, variables
        )
        log = self._log(f"publish-{job.commit[:10]}")
        files.write(log, ran.output, durable=False)
        return CheckOutcome(
            seconds=ran.seconds,
            output_path=str(log),
            exit_status=ran.exit_status,
            timed_out=ran.timed_out,
            last_line=checks.last_line(ran.output),
        )

    def _log(self, name: str) -> Path:
        (directory := self._home.path / NAME).mkdir(exist_ok=True)
        return directory / f"{name}.log"
