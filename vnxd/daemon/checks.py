"""Running the user's commands in a workspace: the checks, and the set-up of a worktree."""

import dataclasses
import math
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import anyio
from msgspec.structs import replace

from vnxd.core import effects
from vnxd.core.reasons import Reason
from vnxd.daemon import launcher, unrunnable
from vnxd.host import commands, files, masking, text
from vnxd.host.paths import Home
from vnxd.host.worktrees import python_startup
from vnxd.settings import Settings

_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NOT_RUNNABLE = (126, 127)


async def run(
    home: Home, settings: Settings, job: effects.RunCheck, directory: Path, log: Path | None = None
) -> effects.CheckOutcome:
    """Run one check, and keep its output in `log`, or else with its dispatch."""
    check, secrets = job.check, launcher.secrets(settings)
    environment = launcher.launch_spec(home, settings, job.terminal).environment
    code = launcher.branch_code(home, job.terminal, directory, environment)
    error = await anyio.to_thread.run_sync(code.refusal, check.command, directory) if code else None
    ran = commands.Ran(None, False, 0.0, error.detail if error else "", "")
    path = log or home.check_output(job.dispatch_id, job.ref, check.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not error:
        # It lies with the output, so that one which a killed daemon has left is cleaned up with that.
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".imports-") as report:
            variables = {"VNXD_DISPATCH_ID": job.dispatch_id or "", "VNXD_BASE": job.base_commit or ""}
            variables[python_startup.REPORT] = report.name
            ran = await _run(
                home,
                settings,
                job.terminal,
                check.command,
                directory,
                check.timeout_seconds,
                variables,
                job.answer,
            )
            imports = files.read_text(Path(report.name))
        if code:
            error = await anyio.to_thread.run_sync(code.doubt, check.command, directory, imports, ran.output)
    masking.write(path, secrets.mark(f"$ {check.command}\n{ran.output}"))
    last = last_line(ran.stdout)
    outcome = effects.CheckOutcome(
        seconds=ran.seconds,
        output_path=str(path),
        exit_status=ran.exit_status,
        timed_out=ran.timed_out,
        number=float(last) if _NUMBER.fullmatch(last) and math.isfinite(float(last)) else None,
        last_line=last_line(secrets.mask(ran.output if ran.exit_status != 0 else ran.stdout)),
        error=error or unrunnable.bad_syntax(ran.output, ran.exit_status),
    )
    if not outcome.error and not ran.timed_out:
        outcome = await anyio.to_thread.run_sync(_attributed, outcome, ran, job, home, directory, environment)
    return replace(
        outcome, error=outcome.error and Reason(outcome.error.code, secrets.mask(outcome.error.detail))
    )


def _attributed(
    outcome: effects.CheckOutcome,
    ran: commands.Ran,
    job: effects.RunCheck,
    home: Home,
    directory: Path,
    environment: Mapping[str, str],
) -> effects.CheckOutcome:
    """Make an error of a check that lacked what it runs, or a failure if that is the agent's doing."""
    lack = unrunnable.missing(job.check.command, ran.output, ran.exit_status, environment)
    if not lack:
        return outcome
    failed = ran.exit_status not in (0, *_NOT_RUNNABLE)
    if job.dispatch_id and job.base_commit and unrunnable.taken_away(lack, directory, job.base_commit):
        return outcome if failed else replace(outcome, exit_status=1, number=None)
    if job.dispatch_id and lack.kind != "command" and (failed or (lack.kind == "path" and ran.exit_status)):
        # The task may have been to add it. And without a base commit, nothing shows what was there.
        task = files.read_text(home.instruction(job.dispatch_id))
        if re.search(rf"(?<!\w){re.escape(Path(lack.name).name)}\b", task) or not job.base_commit:
            return outcome if failed else replace(outcome, exit_status=1, number=None)
    return replace(outcome, error=lack.reason)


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
    """Run a shell command with the environment of the terminal's agent. Its output is fit to be shown."""
    ran = await _run(home, settings, terminal, command, directory, seconds, variables, given)
    mask = launcher.secrets(settings).mask
    return dataclasses.replace(ran, output=mask(ran.output), stdout=mask(ran.stdout))


async def _run(
    home: Home,
    settings: Settings,
    terminal: str,
    command: str,
    directory: Path,
    seconds: float,
    variables: Mapping[str, str],
    given: str,
) -> commands.Ran:
    environment = launcher.launch_spec(home, settings, terminal).environment
    environment |= {**variables, "VNXD_ROOT": str(home.root)}
    if code := launcher.branch_code(home, terminal, directory, environment):
        environment = environment | await anyio.to_thread.run_sync(code.variables)
    marker, adapted = launcher.command_marker(home, terminal), code.adapted(command) if code else command
    try:
        ran = await commands.run(adapted, directory, environment, seconds, marker, given)
    finally:
        if code:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(code.point_back, command)
    return dataclasses.replace(ran, output=_plain(ran.output), stdout=_plain(ran.stdout))


def _plain(output: str) -> str:
    """Remove colours, and all but the last state of a progress bar, as a terminal would."""
    lines = _COLOUR.sub("", output).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def last_line(output: str) -> str:
    return text.one_line(output.strip().rpartition("\n")[2], 200)
