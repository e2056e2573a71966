"""One launch of Gemini, which has no flag for settings.

So each process gets a home of its own, in which everything is a link to the user's, but for
`settings.json`: that is a copy, with vnxd's hooks added. Nothing of the user's is changed.
"""

import contextlib
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from vnxd.agents.base import LaunchSpec
from vnxd.agents.gemini.hooks import EVENTS, MATCHERS
from vnxd.agents.live import keys
from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.agents.live.program import Program
from vnxd.core.errors import VnxdError, nearest
from vnxd.host import files

PROGRAM = Program("Gemini CLI", ("gemini",), "@google/gemini-cli")
_APPROVAL_MODES = ("default", "auto_edit", "yolo", "plan")
_COMPRESSION_SHARE = 0.95
_READABLE_SCREEN = {
    "useBackgroundColor": False,  # The input box then has rules above and below it.
    "errorVerbosity": "full",  # Else it retries in silence.
    "dynamicWindowTitle": True,
    "hideWindowTitle": False,
    "showStatusInTitle": False,
}
_NO_UPDATES = {"enableAutoUpdate": False, "enableAutoUpdateNotification": False}
"""Else each process that starts after a release installs it, under the others."""
_POLICY_FILE = "policy.toml"
# At the lowest priority, so that a rule of the user's comes first.
_POLICY = """[[rule]]
toolName = "run_shell_command"
commandPrefix = "vnxd log"
decision = "allow"
priority = 0
"""
_STRING_OR_COMMENT = re.compile(r'("(?>(?:[^"\\]++|\\.)*)"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)
Settings = dict[str, Any]


def _uncommented(path: Path) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", files.read_text(path))


def _read(path: Path) -> Settings:
    source = _uncommented(path)
    try:
        return dict(json.loads(source.strip() or "{}"))
    except (ValueError, TypeError) as error:
        raise VnxdError(f"cannot read {path}: {error}; Gemini CLI cannot either, so mend it") from None


def _table(settings: Settings, name: str) -> Settings:
    if not isinstance(settings.get(name), dict):
        settings[name] = {}
    table: Settings = settings[name]
    return table


def _user_dir(spec: LaunchSpec) -> Path:
    return spec.folder("GEMINI_CLI_HOME") / ".gemini"


def check(spec: LaunchSpec) -> None:
    PROGRAM.command(spec)
    if (mode := spec.settings.permission_mode) and mode not in _APPROVAL_MODES:
        raise VnxdError(
            f"cannot use agent.permission_mode `{mode}` for Gemini on {spec.terminal}; "
            + nearest(mode, _APPROVAL_MODES)
        )
    system = spec.environment.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "/etc/gemini-cli/settings.json")
    paths = (Path(system), spec.directory / ".gemini/settings.json", _user_dir(spec) / "settings.json")
    layers = {path: _read(path) for path in paths}
    for path, settings in layers.items():
        if (enabled := _table(settings, "hooksConfig").get("enabled")) is False:
            raise VnxdError(f"cannot supervise {spec.terminal}: {path} turns hooks off; remove that setting")
        if enabled:
            break
    # A choice made inside one of vnxd's terminals would go into the copy, and be asked for again.
    if not any(_table(_table(each, "security"), "auth").get("selectedType") for each in layers.values()):
        raise VnxdError(f"Gemini CLI has no login for {spec.terminal}; run `gemini` once, and choose one")


def own_settings(spec: LaunchSpec) -> list[Settings]:
    """Return the project's settings, if the user trusts it, and then the user's."""
    trusted = _trusted(spec.home.root, _read(Path(_trust_file(spec))))
    folders = [spec.home.root / ".gemini"] * trusted + [_user_dir(spec)]
    return [_read(folder / "settings.json") for folder in folders]


def overridden_settings(spec: LaunchSpec) -> list[str]:
    """Name the settings of vnxd's that the project's own, which come first, give another value."""
    return [
        f"{table}.{key}"
        for project in own_settings(spec)[:-1]
        for table, needed in _needed(spec).items()
        for key, value in needed.items()
        if _table(project, table).get(key, value) != value
    ]


def approval_mode(spec: LaunchSpec) -> str | None:
    flags = re.findall(r"--approval-mode[ =](\w+)", " ".join(spec.settings.args))
    defaults = [_table(each, "general").get("defaultApprovalMode") for each in own_settings(spec)]
    return next(filter(None, (spec.settings.permission_mode, *flags, *defaults)), None)


def submit_keys(spec: LaunchSpec) -> tuple[str, ...]:
    path, bound = _user_dir(spec) / "keybindings.json", {("input.submit", "enter")}
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):  # The CLI passes it over.
        for entry in json.loads(_uncommented(path)):
            binding = {(entry["command"].removeprefix("-"), keys.normal(entry["key"]))}
            bound = bound - binding if entry["command"].startswith("-") else bound | binding
    in_dialogs = {key for command, key in bound if command.startswith(("basic.", "nav."))}
    return keys.choose([key for command, key in bound if command == "input.submit"], in_dialogs, path)


def prepare(spec: LaunchSpec, launch_dir: LaunchDirectory) -> tuple[list[str], dict[str, str]]:
    trust_file = _trust_file(spec)
    variables = {
        "GEMINI_CLI_HOME": str(_mirror(spec, launch_dir)),
        "GEMINI_CLI_TRUSTED_FOLDERS_PATH": trust_file,
    }
    if spec.directory != spec.home.root and _trusted(spec.home.root, _read(Path(trust_file))):
        variables["GEMINI_CLI_TRUST_WORKSPACE"] = "true"  # A worktree is the project that the user trusts.
    command = PROGRAM.command(spec)
    for flag, value in (("--model", spec.settings.model), ("--approval-mode", spec.settings.permission_mode)):
        command += [flag, value] if value else []
    if any(word.partition("=")[0] == "--policy" for word in command):  # The flag then replaces the setting.
        command.append(f"--policy={launch_dir.path / _POLICY_FILE}")
    if spec.headless:
        command = [sys.executable, "-P", "-m", "vnxd.agents.gemini.relay", str(launch_dir.path), *command]
    return command, variables


def _mirror(spec: LaunchSpec, launch_dir: LaunchDirectory) -> Path:
    theirs, ours = _user_dir(spec), launch_dir.path / "home" / ".gemini"
    for name in ("tmp", "history"):  # Chats and checkpoints go there, and must outlast the launch.
        (theirs / name).mkdir(parents=True, exist_ok=True)
    ours.mkdir(parents=True)
    for entry in theirs.iterdir():
        if entry.name != "settings.json" and not entry.name.endswith(".lock"):
            (ours / entry.name).symlink_to(entry)
    for name in (".agents", ".env"):
        if (theirs.parent / name).exists():
            (ours.parent / name).symlink_to(theirs.parent / name)
    files.write(launch_dir.path / _POLICY_FILE, _POLICY, durable=False)
    files.write(ours / "settings.json", json.dumps(_settings(spec, launch_dir), indent=2), durable=False)
    return ours.parent


def _needed(spec: LaunchSpec) -> dict[str, Settings]:
    model: Settings = {"compressionThreshold": _COMPRESSION_SHARE} if spec.rotated else {}
    if spec.watches_loops:  # Its own opens a dialog at the fifth equal call, even one that polls.
        model["disableLoopDetection"] = True
    return {"general": _NO_UPDATES, "ui": _READABLE_SCREEN, "model": model}


def _settings(spec: LaunchSpec, launch_dir: LaunchDirectory) -> Settings:
    settings = _read(_user_dir(spec) / "settings.json")
    for table, needed in _needed(spec).items():
        _table(settings, table).update(needed)
    _table(settings["ui"], "accessibility")["screenReader"] = False
    settings["policyPaths"] = [
        *(settings.get("policyPaths") or _usual_policies(spec)),
        str(launch_dir.path / _POLICY_FILE),
    ]
    hooks = _table(settings, "hooks")
    for event in EVENTS:
        # A Gemini that the agent itself starts inherits this home, but is no session of the terminal's.
        hook = {
            "type": "command",
            "name": "vnxd",
            "command": f'[ -n "$GEMINI_CLI" ] || {launch_dir.call(event)}',
        }
        hooks[event] = [*(hooks.get(event) or ()), {"matcher": MATCHERS.get(event, "*"), "hooks": [hook]}]
    return settings


def _usual_policies(spec: LaunchSpec) -> list[str]:
    """List the user's folder of policies, which Gemini reads only while no setting names any path."""
    folder = _user_dir(spec) / "policies"
    named = any(each.get("policyPaths") for each in own_settings(spec))
    return [str(folder)] if folder.is_dir() and not named else []


def _trust_file(spec: LaunchSpec) -> str:
    named = spec.environment.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
    return named or str(_user_dir(spec) / "trustedFolders.json")


def _trusted(folder: Path, rules: Settings) -> bool:
    """Return whether Gemini trusts the folder. It goes by the longest rule that covers it."""
    covering = {
        rule: level
        for rule, level in rules.items()
        if folder.is_relative_to(os.path.realpath(os.path.dirname(rule) if level == "TRUST_PARENT" else rule))
    }
    return covering.get(max(covering, key=len, default="")) in ("TRUST_FOLDER", "TRUST_PARENT")
