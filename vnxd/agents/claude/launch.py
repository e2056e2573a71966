"""The command line and the `--settings` file of one launch. The user's own settings are only ever read."""

import contextlib
import functools
import json
import operator
import os
import re
import sys
from pathlib import Path
from typing import Any

import msgspec

from vnxd.agents.base import LaunchSpec
from vnxd.agents.claude.hooks import EVENTS, STATUS_LINE, WAIT_SECONDS
from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.agents.live.program import Program
from vnxd.core.errors import VnxdError
from vnxd.host import files

_ORCHESTRATOR_COMMANDS = ("add", "status", "show", "wait")
_NIGHT_SHIFT_COMMANDS = ("retry", "tell", "cancel")
_NOT_FOR_WORKERS = ("EnterWorktree", "Agent(isolation:worktree)", "CronCreate(durable:true)")
"""The first two would put edits on a branch that is no dispatch's. A durable timer outlives its process."""
_MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
_WITHOUT_HOOKS = {"--bare": "CLAUDE_CODE_SIMPLE", "--safe-mode": "CLAUDE_CODE_SAFE_MODE"}
"""The flags that turn hooks off, each with the variable that does the same."""
_HANDOFFS = ("skills/handoff/SKILL.md", "commands/handoff.md")
_NAMED_IN_PROMPTS = (
    "notes.md",
    "instruction.md",
    "task.md",
    "additions-*.md",
    "with-additions.md",
    "final-message.md",
)
"""The files of a dispatch that a prompt may tell the agent to read."""
_BUILT_IN = {
    "clear",
    "compact",
    "config",
    "exit",
    "login",
    "logout",
    "model",
    "new",
    "permissions",
    "quit",
    "reset",
    "resume",
}
_NOT_INLINE = re.compile(r"^(?:user-invocable:\s*false|context:\s*fork)", re.M)


class _Permissions(msgspec.Struct):
    allow: list[Any] = []
    deny: list[Any] = []


class _Filesystem(msgspec.Struct, rename="camel"):
    allow_write: list[Any] = []


class _Sandbox(msgspec.Struct):
    filesystem: _Filesystem = msgspec.field(default_factory=_Filesystem)


class _Extended(msgspec.Struct):
    """The shape of the settings that vnxd adds to."""

    permissions: _Permissions = msgspec.field(default_factory=_Permissions)
    sandbox: _Sandbox = msgspec.field(default_factory=_Sandbox)
    hooks: dict[str, list[Any]] = {}
    env: dict[str, Any] = {}


def _object(text: str) -> dict[str, Any] | None:
    try:
        document = json.loads(text)
    except ValueError:
        return None
    return document if isinstance(document, dict) else None


def _own_settings(spec: LaunchSpec, arguments: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Take any `--settings` out of the arguments: the CLI heeds only one, so it is merged into vnxd's."""
    rest: list[str] = []
    settings: dict[str, Any] = {}
    words = iter(arguments)
    for word in words:
        flag, _, value = word.partition("=")
        if flag != "--settings":
            rest.append(word)
            continue
        value = value or next(words, "")
        given = _object(
            value
            if value.lstrip().startswith("{")
            else files.read_text(spec.home.root / os.path.expanduser(value))
        )
        if given is None:
            raise VnxdError(
                "cannot use the `--settings` in agent.args: it is no JSON object, nor a file with one"
            )
        try:
            msgspec.convert(given, _Extended)
        except msgspec.ValidationError as error:
            raise VnxdError(
                f"cannot use the `--settings` in agent.args: {error}; correct that value"
            ) from None
        settings |= given
    return rest, settings


def _managed() -> dict[Path, dict[str, Any]]:
    """Return the settings that an administrator has put on this machine, the ones that prevail first."""
    paths = (
        *sorted(_MANAGED.glob("managed-settings.d/*.json"), reverse=True),
        _MANAGED / "managed-settings.json",
    )
    return {path: _object(files.read_text(path)) or {} for path in paths}


def layers(spec: LaunchSpec, config_dir: Path) -> dict[str, dict[str, Any]]:
    """Return each source of settings by its name, the one that prevails first."""
    project = spec.directory if spec.directory.is_dir() else spec.home.root  # A worktree may be yet to come.
    paths = (
        spec.directory / ".claude/settings.local.json",
        spec.home.root / ".claude/settings.local.json",
        project / ".claude/settings.json",
        config_dir / "settings.json",
    )
    found = {str(path): settings for path, settings in _managed().items()}
    with contextlib.suppress(VnxdError):  # The launch reports it.
        found["agent.args"] = _own_settings(spec, list(spec.settings.args))[1]
    return found | {str(path): _object(files.read_text(path)) or {} for path in paths}


def setting(spec: LaunchSpec, config_dir: Path, dotted: str) -> tuple[Any, str]:
    """Return a setting's value by the CLI's order of precedence, and where it is set."""
    for source, settings in layers(spec, config_dir).items():
        with contextlib.suppress(LookupError, TypeError):
            return functools.reduce(operator.getitem, dotted.split("."), settings), source
    return None, ""


def permission_mode(spec: LaunchSpec, config_dir: Path) -> str | None:
    flags = re.findall(r"--permission-mode[ =](\w+)", " ".join(spec.settings.args))
    default: str | None = setting(spec, config_dir, "permissions.defaultMode")[0]
    return spec.settings.permission_mode or (flags[-1] if flags else default)


def voids_allow_rules(spec: LaunchSpec, config_dir: Path) -> bool:
    """Return whether the CLI will ask before it writes a handover or notes, although vnxd allows that."""
    locked = any(each.get("allowManagedPermissionRulesOnly") for each in _managed().values())
    return locked or permission_mode(spec, config_dir) == "plan"


def _effective(key: str, own: dict[str, Any], spec: LaunchSpec, config_dir: Path) -> tuple[Any, str]:
    """Return a top-level setting and where it is set, leaving out the administrator's managed settings."""
    if key in own:
        return own[key], "agent.args"
    local = ".claude/settings.local.json"
    for path in (
        spec.directory / local,
        spec.home.root / local,
        spec.directory / ".claude/settings.json",
        config_dir / "settings.json",
    ):
        if key in (settings := _object(files.read_text(path)) or {}):
            return settings[key], str(path)
    return None, ""


def check(spec: LaunchSpec, program: Program, config_dir: Path) -> None:
    command, own = _own_settings(spec, program.command(spec))
    for flag, variable in _WITHOUT_HOOKS.items():
        if flag in command or spec.environment.get(variable, "").lower() in ("1", "true", "yes", "on"):
            raise VnxdError(
                f"cannot supervise {spec.terminal}: {flag if flag in command else variable} turns hooks off, "
                "and vnxd needs its own; remove that"
            )
    for path, settings in _managed().items():
        for name in filter(settings.get, ("allowManagedHooksOnly", "disableAllHooks")):
            raise VnxdError(
                f"cannot supervise {spec.terminal}: {path} sets {name}, and vnxd needs its hooks; "
                "ask your administrator to lift that, or use another provider"
            )
    disabled, source = _effective("disableAllHooks", own, spec, config_dir)
    if disabled:
        raise VnxdError(
            f"cannot supervise {spec.terminal}: {source} sets disableAllHooks. Remove that, or turn hooks on "
            """for vnxd's agents alone with agent.args = ["--settings", '{"disableAllHooks": false}']"""
        )


def prepare(spec: LaunchSpec, launch_dir: LaunchDirectory, program: Program, config_dir: Path) -> list[str]:
    command, settings = _own_settings(spec, program.command(spec))
    settings["statusLine"] = _status_line(
        spec, launch_dir, _effective("statusLine", settings, spec, config_dir)[0]
    )
    for event in EVENTS:
        waits = event == "PermissionRequest" and not spec.headless
        command_hook = {"type": "command", "command": launch_dir.command(event, waits=waits)}
        hook = {"hooks": [command_hook | {"timeout": WAIT_SECONDS} if waits else command_hook]}
        settings.setdefault("hooks", {}).setdefault(event, []).append(hook)
    settings.setdefault("permissions", {}).setdefault("allow", []).extend(_allowed(spec))
    # The hooks and the pipes that they wait on are there, and the home may lie inside the project.
    settings["permissions"].setdefault("deny", []).append(f"Edit({_rule_path(spec.home.run)}/**)")
    if not spec.is_personal:  # Otherwise a `cd` lasts into the next dispatch.
        settings.setdefault("env", {})["CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"] = "1"
        settings["permissions"].setdefault("deny", []).extend(_NOT_FOR_WORKERS)
    else:  # If it has a sandbox, that must let it queue work.
        writable = (
            settings.setdefault("sandbox", {}).setdefault("filesystem", {}).setdefault("allowWrite", [])
        )
        writable.append(str(spec.home.queue))
    path = launch_dir.path / "settings.json"
    files.write(path, json.dumps(settings, indent=2), durable=False)
    for flag, value in (
        ("--model", spec.settings.model),
        ("--permission-mode", spec.settings.permission_mode),
    ):
        command += [flag, value] if value else []
    if spec.headless:
        command = [sys.executable, "-P", "-m", "vnxd.agents.claude.relay", str(launch_dir.path), *command]
    elif not any(
        (base / name).exists() for base in (config_dir, spec.directory / ".claude") for name in _HANDOFFS
    ):
        command += ["--plugin-dir", str(_handoff_plugin(launch_dir))]
    return [*command, "--settings", str(path)]


def _handoff_plugin(launch_dir: LaunchDirectory) -> Path:
    """Write a plugin that gives this process `/handoff`.

    Adding it with `--add-dir` would raise a trust dialog.
    """
    directory = launch_dir.path / "plugin"
    for name, content in (
        (".claude-plugin/plugin.json", json.dumps({"name": "vnxd"})),
        (_HANDOFFS[0], Path(__file__).with_name("handoff.md").read_text()),
    ):
        (directory / name).parent.mkdir(parents=True)
        files.write(directory / name, content, durable=False)
    return directory


def _status_line(spec: LaunchSpec, launch_dir: LaunchDirectory, theirs: Any) -> dict[str, Any]:
    """Build vnxd's status line, which also calls the user's own.

    Hooks from `--settings` are added to the user's, but a status line replaces theirs.
    """
    theirs = theirs if isinstance(theirs, dict) and isinstance(theirs.get("command"), str) else {}
    show = theirs.get("command") or f"echo vnxd {spec.terminal}"
    script = (
        "input=$(cat)\n"
        f"""printf '%s\\n' "$input" | ({launch_dir.command(STATUS_LINE)})\n"""
        f"""printf '%s\\n' "$input" | (\n{show}\n)"""
    )
    if spec.has_dollar_budget:  # It has the cost, and a background subagent's requests do not make it run.
        theirs = theirs | {"refreshInterval": 1}
    return {**theirs, "type": "command", "command": script}


def _rule_path(path: Path) -> str:
    return "/" + re.sub(r"([\\\[\]*?()])", r"\\\1", str(path))


def _allowed(spec: LaunchSpec) -> list[str]:
    dispatches = _rule_path(spec.home.dispatches)
    rules = [
        f"Edit({_rule_path(spec.home.handovers)}/*-{spec.terminal}-ROTATION-HANDOVER.md)",
        f"Read({_rule_path(spec.home.handovers)}/*)",
        f"Edit({dispatches}/*/notes.md)",
        *(f"Read({dispatches}/*/{name})" for name in _NAMED_IN_PROMPTS),
        "Bash(vnxd log:*)",
    ]
    if spec.leads_fleet:
        rules += [f"Bash(vnxd {verb}:*)" for verb in _ORCHESTRATOR_COMMANDS]
    if spec.night_shift:
        rules += [f"Bash(vnxd {verb}:*)" for verb in _NIGHT_SHIFT_COMMANDS]
    return rules


def is_skill(role: str, directory: Path, config_dir: Path) -> bool:
    """Return whether `/role <dispatch>` would load a skill into the main thread and do nothing else."""
    if role.lower() in _BUILT_IN:
        return False
    for base in (config_dir, directory / ".claude"):
        for path in (base / "skills" / role / "SKILL.md", base / "commands" / f"{role}.md"):
            if text := files.read_text(path):
                # A skill can put its arguments, here the dispatch's text, into a shell command.
                feeds_shell = re.search(r"!`[^`]*\$|```![^`]*\$", text)
                return not feeds_shell and not _NOT_INLINE.search(text)
    return False
