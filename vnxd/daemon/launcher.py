"""What an agent is started with: its directory, its environment, and the script that sets both."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from vnxd import agents
from vnxd.agents.base import Agent, LaunchSpec
from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.core.errors import VnxdError
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.core.notation import LANE_LETTERS
from vnxd.host import files, git, own_tmux, processes
from vnxd.host.masking import Secrets
from vnxd.host.paths import Home
from vnxd.host.worktrees.branch_code import BranchCode
from vnxd.settings import Settings
from vnxd.settings.tables import AgentSettings

_NOT_INHERITED = re.compile(
    r"TERM|TERM_PROGRAM.*|COLUMNS|LINES|PWD|OLDPWD|SHLVL|_|PPID|UID|EUID|SHELLOPTS|BASH.*|OPTIND|"
    r"VNXD_.*__ENV(__.*)?|VNXD_ALERTS.*|VNXD_CLUSTER.*|(?i:VNXD_WEB.*)"
)


def launch_spec(
    home: Home,
    settings: Settings,
    terminal: str,
    *,
    provider: str = "",
    model: str | None = None,
    worktree: bool = False,
    left_to_compact: bool = False,
) -> LaunchSpec:
    own = settings.of(terminal)
    agent = own.agent
    if provider and provider != agent.provider:
        agent = (settings.agents | settings.review_agents).get(provider, agent)
    if model:
        agent = agent.model_copy(update={"model": model})
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.isidentifier() and name.isascii() and not _NOT_INHERITED.fullmatch(name)
    }
    environment |= {name: str(value) for name, value in agent.env.items()}
    environment |= {"VNXD_HOME": str(home.path), "VNXD_TERMINAL": terminal}
    environment["PATH"] = os.pathsep.join((str(home.path / "bin"), environment.get("PATH", os.defpath)))
    directory = home.root
    if worktree and (checkout := git.find(home.root)):
        directory = home.worktree(terminal) / home.root.relative_to(checkout.top)
    headless = terminal.startswith(LANE_LETTERS["headless"])
    return LaunchSpec(
        home,
        terminal,
        directory,
        agent,
        environment,
        headless,
        own.rotation.mode == "auto" and not left_to_compact,
        settings.dollars,
        has_dollar_budget=bool(settings.budget.dispatch_usd or settings.budget.daily_usd),
        is_personal=terminal == ORCHESTRATOR,
        leads_fleet=terminal == ORCHESTRATOR,
        watches_loops=terminal != ORCHESTRATOR and settings.loops.enabled,
        night_shift=terminal == ORCHESTRATOR and settings.night_shift.enabled,
    )


def secrets(settings: Settings) -> Secrets:
    """Return the secrets of every agent, as one agent's words are given to another."""
    own = (settings.of(name).agent for name in ("", *settings.terminals))
    return Secrets((each.env for each in (*own, *settings.agents.values())), settings.web.token)


def scrub(words: str, agent: AgentSettings) -> str:
    """Hide one agent's secrets in text that is to be shown."""
    return Secrets([agent.env]).mask(words)


def branch_code(home: Home, terminal: str, directory: Path, environment: dict[str, str]) -> BranchCode | None:
    """Return what makes commands in this directory run its code, if it is in the terminal's worktree."""
    worktree, checkout = home.worktree(terminal), git.find(home.root)
    if not checkout or not directory.is_relative_to(worktree):
        return None
    return BranchCode(checkout.top, worktree, home.path / "python" / terminal, environment)


def check_rules(home: Home, settings: Settings) -> None:
    for name in settings.rules.files:
        if not (home.root / os.path.expanduser(name)).is_file():
            raise VnxdError(f"cannot find the rule file {name}; create it, or take it out of rules.files")


def check(home: Home, settings: Settings) -> None:
    check_rules(home, settings)
    for each in launch_specs(home, settings):
        agents.get(each.settings.provider).check(each)


def launch_specs(home: Home, settings: Settings) -> list[LaunchSpec]:
    """List the launch specs of the permanent terminals, and a slot's for each provider that only the other
    lanes run.
    """
    found = [launch_spec(home, settings, name) for name in settings.names]
    permanent = {each.settings.provider for each in found}
    named = {settings.of(name).agent.provider for name in (*settings.terminals, *[""] * (not found))}
    named |= settings.review_agents.keys()
    return found + [launch_spec(home, settings, "S1", provider=name) for name in sorted(named - permanent)]


def marker(home: Home, terminal: str, launch: int) -> str:
    return str(home.launch(terminal, launch))


def command_marker(home: Home, terminal: str) -> str:
    """Return the marker of a check or a set-up command, of which a terminal runs one at a time."""
    return str(home.run / terminal / "command")


def prepare(agent: Agent, spec: LaunchSpec, launch_dir: LaunchDirectory, launch: int) -> Path:
    """Write the launch script, and return its path.

    The environment may hold keys, so it is never an argument of any process: it is in this private
    file, which removes itself. `env -i` drops whatever the tmux server happened to start with.
    """
    for earlier in launch_dir.path.parent.glob("*/"):
        shutil.rmtree(earlier, ignore_errors=True)
    launch_dir.create(inbox=spec.headless)
    _install_command(spec.home)
    command, extra = agent.prepare(spec, launch_dir)
    mark = marker(spec.home, spec.terminal, launch)
    environment = spec.environment | extra | {processes.MARKER: mark} | own_tmux.create(mark)
    if code := branch_code(spec.home, spec.terminal, spec.directory, environment):
        environment = environment | code.variables()
    script = launch_dir.path / "launch.sh"
    lines = [
        '[ "$1" ] || exec env -i TERM="$TERM" /bin/sh "$0" clean',
        'command -p rm -f -- "$0"',
        *(f"export {name}={shlex.quote(value)}" for name, value in environment.items()),
        f"cd {shlex.quote(str(spec.directory))} || exit",
        f"exec {shlex.join(command)}",
    ]
    files.write(script, "\n".join(lines) + "\n", durable=False)
    return script


def _install_command(home: Home) -> None:
    """Put this installation's `vnxd` on the agents' PATH, without the rest of its virtual environment."""
    (home.path / "bin").mkdir(exist_ok=True)
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m vnxd "$@"\n'
    if files.read_text(home.path / "bin" / "vnxd") != script:
        files.write(home.path / "bin" / "vnxd", script, durable=False, mode=0o700)
