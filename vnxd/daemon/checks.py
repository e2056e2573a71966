"""Running the user's commands in a workspace: the checks, and the set-up of a worktree."""

import dataclasses
import math
import re
from collections.abc import Mapping
from pathlib import Path

from vnxd.core import effects
from vnxd.daemon import launcher
from vnxd.host import commands, files, text
from vnxd.host.paths import Home
from vnxd.settings import Settings

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)


async def run(home: Home, settings: Settings, job: effects.RunCheck, directory: Path) -> effects.CheckOutcome:
    """Run one check, and keep its output."""
    variables = {"VNXD_DISPATCH_ID": job.dispatch_id or "", "VNXD_BASE": job.base_commit or ""}
    check = job.check
    ran = await run_command(
        home, settings, job.terminal, check.command, directory, check.timeout_seconds, variables, job.answer
    )
    path = home.check_output(job.dispatch_id, job.ref, check.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write(path, f"$ {check.command}\n{ran.output}")
    last = last_line(ran.stdout)
    return effects.CheckOutcome(
        seconds=ran.seconds,
        output_path=str(path),
        exit_status=ran.exit_status,
        timed_out=ran.timed_out,
        number=float(last) if _NUMBER.fullmatch(last) and math.isfinite(float(last)) else None,
        last_line=last_line(ran.output) if ran.exit_status != 0 else last,
    )


async def run_command(
    home: Home,
    settings: Settings,
    terminal: str,
    command: str,
    directory: Path,
    seconds: float,
    variables: Mapping[str, str] = {},
    given: str = "",
) -> commands.Ran:
    """Run a shell command with the environment of the terminal's agent."""
    site = launcher.site(home, settings, terminal)
    environment = {**site.environment, **variables, "VNXD_ROOT": str(home.root)}
    marker = launcher.command_marker(home, terminal)
    ran = await commands.run(command, directory, environment, seconds, marker, given)
    output, stdout = (launcher.scrub(_plain(each), site.settings) for each in (ran.output, ran.stdout))
    return dataclasses.replace(ran, output=output, stdout=stdout)


def _plain(output: str) -> str:
    """As a terminal would leave it: without colours, and with only the last state of a progress bar."""
    return re.sub(r"(?m)^.*\r", "", re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r+$", "", output.replace("\r\n", "\n")))


def last_line(output: str) -> str:
    return text.one_line(output.strip().rpartition("\n")[2], 200)
