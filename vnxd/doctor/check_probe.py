"""Trying the checks on the last commit, in a scratch worktree, for `vnxd doctor`."""

import contextlib
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import anyio
from msgspec.structs import replace

from vnxd.core.dispatch.checks import judge
from vnxd.core.effects import RunCheck
from vnxd.core.errors import VnxdError
from vnxd.core.model.policy import Check
from vnxd.core.notation import format_duration
from vnxd.core.reasons import Cause
from vnxd.daemon import checks, launcher, unrunnable
from vnxd.host import git
from vnxd.host.paths import CONFIG_NAME, Home
from vnxd.host.worktrees import protected
from vnxd.host.worktrees.worktree import Worktree
from vnxd.settings import Settings

CHECK_SECONDS = 30.0
"""A check that cannot run shows it at once, so a slow one need not be waited for."""
Result = tuple[Literal["ok", "warning", "error"], str, str | None]
"""A level, what was found, and the fix."""


def run(
    home: Home, settings: Settings, progress: Callable[[str], None], *, worktrees: bool
) -> Iterator[Result]:
    """Try the set-up and each check. Without `worktrees`, allow for files that only the checkout has."""
    named = settings.policy(home.handovers, worktrees=worktrees).checks
    wanted = {name: check for name, check in named.items() if check.kind != "review"}
    wanted.pop(settings.validation.check or "", None)  # It marks an answer, and there is none.
    setup, checkout = settings.worktree.setup if worktrees else None, git.find(home.root)
    if not wanted and not setup:
        return
    terminal = next((name for name in settings.names if name != "T0"), "T1")
    if not checkout or not (base := git.commit_of(home.root, "HEAD")):
        for check in wanted.values():
            yield _untried(home, settings, terminal, check, "a git commit")
        return
    for check in wanted.values():
        yield from _unmatched(home.root, check)
    with _scratch(home, terminal) as scratch:
        directory = scratch.worktree(terminal) / home.root.relative_to(checkout.top)
        directory.mkdir(parents=True, exist_ok=True)
        if setup:
            seconds = settings.worktree.timeout
            progress(f"Running worktree.setup in a scratch worktree, for up to {format_duration(seconds)}")
            ran = anyio.run(checks.run_command, scratch, settings, terminal, setup, directory, seconds)
            if ran.exit_status != 0:
                fate = ran.failure(seconds)
                fix = "correct worktree.setup, or raise worktree.timeout"
                yield "error", f"worktree.setup {fate}: {checks.last_line(ran.output)}", fix
                return
        for check in wanted.values():
            seconds = min(check.timeout_seconds, CHECK_SECONDS)
            progress(f"Trying the check {check.name}, for up to {format_duration(seconds)}")
            job = RunCheck(
                check=replace(check, timeout_seconds=seconds), terminal=terminal, ref=0, base_commit=base
            )
            yield _try(scratch, settings, job, directory, check, worktrees)


def _unmatched(root: Path, check: Check) -> Iterator[Result]:
    """Warn of protected patterns that match nothing, as one that is mistyped protects nothing."""
    patterns = [each for each in check.protect if not each.startswith("!")]
    unmatched = [each for each in patterns if not protected.matching(root, [each])]
    if unmatched != patterns:  # A file that pytest would obey is worth protecting before it exists.
        unmatched = [each for each in unmatched if each not in protected.PYTEST_FILES]
    if unmatched:
        fix = f"correct checks.{check.name}.protect, unless that is meant for files still to come"
        yield "warning", f"{check.name} protects {', '.join(unmatched)}, which matches no tracked file", fix


def _try(
    home: Home, settings: Settings, job: RunCheck, directory: Path, check: Check, worktrees: bool
) -> Result:
    outcome = anyio.run(checks.run, home, settings, job, directory)
    (passed, why, _), name = judge(job.check, outcome), check.name
    if not why:
        return "ok", f"{name} passes on the last commit", None
    if outcome.timed_out and not outcome.error and job.check.timeout_seconds < check.timeout_seconds:
        return "ok", f"{name} starts, and was stopped after {format_duration(CHECK_SECONDS)}", None
    if passed is False or outcome.timed_out:
        fix = "unless the work is meant to make it pass, mend it first: each dispatch that runs it is blamed"
        return "warning", f"{name} fails on the last commit: {why.detail}", fix
    detail, _, fix = why.detail.rpartition("; ") if outcome.error else (why.detail, "", "")
    if not worktrees and (why.code is Cause.WRONG_CODE or _only_in_checkout(check, home.root)):
        return _untried(home, settings, job.terminal, check, "your checkout itself")
    return "error", f"{name}: {detail}", fix or f"correct checks.{name}.command"


def _untried(home: Home, settings: Settings, terminal: str, check: Check, needed: str) -> Result:
    """Report on a check that cannot be run here, by looking only at whether its program exists."""
    environment = launcher.launch_spec(home, settings, terminal).environment
    if lack := unrunnable.missing(check.command, "", None, environment):
        detail, _, fix = lack.reason.detail.rpartition("; ")
        return "error", f"{check.name}: {detail}", fix
    return "warning", f"{check.name} was not tried, as that needs {needed}", "run it once yourself"


def _only_in_checkout(check: Check, root: Path) -> bool:
    """Say whether the command may use files that are not committed, such as a virtual environment's."""
    others = git.run(root, "ls-files", "--others", "--directory", "-z").split("\0")
    named = any(each in check.command or each == "node_modules/" for each in filter(None, others))
    return named or any(Path(each).name != CONFIG_NAME for each in git.changes(root))


@contextlib.contextmanager
def _scratch(home: Home, terminal: str) -> Iterator[Home]:
    """Make a temporary home with one worktree, and remove both afterwards, even on a signal."""
    directory = tempfile.TemporaryDirectory(prefix="vnxd-", ignore_cleanup_errors=True)
    scratch = Home(Path(directory.name).resolve(), home.root)
    path = scratch.worktree(terminal)
    endings = (signal.SIGTERM, signal.SIGHUP)
    before = {each: signal.signal(each, lambda number, _: sys.exit(128 + number)) for each in endings}
    try:
        Worktree(path, home.root).ensure()
        yield scratch
    except OSError as error:
        raise VnxdError(f"cannot try the checks in {path}: {error}") from None
    finally:
        directory.cleanup()
        git.succeeds(home.root, "worktree", "remove", "--force", "--force", str(path))
        for number, handler in before.items():
            signal.signal(number, handler)
