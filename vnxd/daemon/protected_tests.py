"""Running a dispatch's check, and running it again with its protected paths as they were."""

import contextlib
import os
import re
from pathlib import Path

import anyio
from msgspec.structs import replace

from vnxd.core import effects
from vnxd.core.dispatch.checks import judge
from vnxd.core.reasons import Cause, Reason
from vnxd.core.receipts import ChangedTests
from vnxd.daemon import checks
from vnxd.daemon.workspaces import Workspaces
from vnxd.host import files, git, text
from vnxd.host.paths import Home
from vnxd.host.worktrees import altered_tests, beside_tree, protected, side_effects
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.protected import Change
from vnxd.settings import Settings

LISTED_FILES = 40
LISTED_TESTS = 20
_READ_BYTES = 2**20
_NO_TESTS = re.compile(
    r"\bno (?:tests? (?:ran|found|collected|to run)|test files found)|^Ran 0 tests", re.I | re.M
)


async def run(
    home: Home, settings: Settings, workspaces: Workspaces, job: effects.RunCheck, directory: Path
) -> effects.CheckOutcome:
    """Run the check. If it passes on work that has touched a protected path, run it again without that."""
    worktree, touched = home.worktree(job.terminal), {}
    try:
        async with workspaces.checking(job):
            for commit in job.protected_commits if job.check.protect else ():
                touched[commit] = await anyio.to_thread.run_sync(_changes, worktree, directory, job, commit)
            alone = bool(job.base_commit) and await anyio.to_thread.run_sync(
                beside_tree.holds_only_the_work, worktree
            )
            outcome = await checks.run(home, settings, job, directory)
        for commit, found in touched.items():
            if found and judge(job.check, outcome).passed:
                async with workspaces.checking(job):
                    changed = await anyio.to_thread.run_sync(_describe, worktree, found, commit)
                    again = await _run_without(home, settings, job, directory, found, commit)
                seconds = round(outcome.seconds + again.seconds, 3)
                if judge(job.check, again).passed:  # The agent's versions had no part in this number.
                    outcome = replace(again, seconds=seconds)
                elif not _had_no_tests(found, again):
                    outcome = replace(again, seconds=seconds, changed_tests=changed)
    except git.GitError as error:
        why = Reason(Cause.WORKSPACE_ERROR, text.visible(f"its protected paths cannot be compared: {error}"))
        return effects.CheckOutcome(seconds=0, output_path="", error=why)
    return replace(outcome, saw_other_files=not alone)


async def _run_without(
    home: Home,
    settings: Settings,
    job: effects.RunCheck,
    directory: Path,
    found: dict[str, Change],
    commit: str,
) -> effects.CheckOutcome:
    """Run the check with these changes undone. Its output is kept beside the first run's."""
    worktree, check = home.worktree(job.terminal), replace(job.check, name=f"{job.check.name}.protected")
    try:
        await anyio.to_thread.run_sync(protected.swap, Inventory(worktree), found, commit)
        return await checks.run(home, settings, replace(job, check=check), directory)
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(protected.restore, Inventory(worktree))


def _changes(worktree: Path, directory: Path, job: effects.RunCheck, commit: str) -> dict[str, Change]:
    """Return what the second run undoes. A new file that the command itself names has to stay."""
    listed = Inventory(worktree)
    if listed.record.before_command is None:
        raise git.GitError("git could not stage the work")
    found = protected.changes(
        listed, side_effects.staged_work(worktree), directory, job.check.protect, commit
    )
    named = {os.path.normpath(directory / word) for word in re.split(r"[\s'\";&|()]+|::", job.check.command)}
    return {
        path: change
        for path, change in found.items()
        if change != "added" or str(worktree / path) not in named
    }


def _had_no_tests(found: dict[str, Change], second: effects.CheckOutcome) -> bool:
    """Return whether the second run failed only because the dispatch wrote the project's first tests."""
    output = files.read_text(Path(second.output_path))
    return set(found.values()) == {"added"} and _NO_TESTS.search(output.partition("\n")[2]) is not None


def _describe(worktree: Path, found: dict[str, Change], commit: str) -> tuple[ChangedTests, ...]:
    """List the changes for a person, with new files last, as they are seldom the cause."""
    described = []
    for path in sorted(found, key=lambda path: (found[path] == "added", path))[:LISTED_FILES]:
        before = ""
        with contextlib.suppress(git.GitError):  # A new file has no earlier text.
            before = git.run(worktree, "cat-file", "blob", f"{commit}:{path}")
        after = files.read_text(worktree / path, _READ_BYTES)
        names = altered_tests.altered(before, after) if len(before) < _READ_BYTES else []
        tests = tuple(text.one_line(name, 100) for name in names[:LISTED_TESTS])
        described.append(ChangedTests(path=text.visible(path), change=found[path], tests=tests))
    return tuple(described)
