"""The command line of one launch. All goes by flags: the user's `config.toml` is only ever read."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator

from vnxd.agents.base import LaunchSpec
from vnxd.agents.codex import config
from vnxd.agents.codex.hooks import EVENTS
from vnxd.agents.codex.server import Server
from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.agents.live.program import Program
from vnxd.core.errors import VnxdError, nearest
from vnxd.host import awake, files, git, toml

PROGRAM = Program("Codex CLI", ("codex",), "@openai/codex")
_PROBE_SECONDS = 30
_LEAVE_SECONDS = 10
_NEVER_TOKENS = 10**9
_PERMISSION_MODES = {
    **dict.fromkeys(("read-only", "workspace-write", "danger-full-access"), "--sandbox"),
    **dict.fromkeys(("on-request", "never"), "--ask-for-approval"),
}
_AS_SETTINGS = {"-m": "model", "--model": "model", "-s": "sandbox_mode", "--sandbox": "sandbox_mode"}
NO_INTERRUPTIONS: dict[str, object] = {
    "check_for_update_on_startup": False,
    "notice.hide_rate_limit_model_nudge": True,
}
"""Else Codex stops for an answer: at its start after each release, and at 90% of a usage limit."""
_HANDLERS = {event: {"additionalContextLimit": 20_000} for event in ("UserPromptSubmit", "PostToolUse")}
"""In tokens. Without it Codex takes the middle out of whatever a hook adds over 10,000 bytes."""
_NO_SANDBOX = ("--yolo", "--dangerously-bypass-approvals-and-sandbox")


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _flags(settings: dict[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


def command(spec: LaunchSpec) -> list[str]:
    """Return the command line as the user has set it, before vnxd adds anything."""
    words, model, mode = PROGRAM.command(spec), spec.settings.model, spec.settings.permission_mode
    if mode and mode not in _PERMISSION_MODES:
        raise VnxdError(
            f"cannot use agent.permission_mode `{mode}` for Codex on {spec.terminal}; "
            + nearest(mode, _PERMISSION_MODES)
        )
    return words + (["--model", model] if model else []) + ([_PERMISSION_MODES[mode], mode] if mode else [])


def prepare(spec: LaunchSpec, launch_dir: LaunchDirectory) -> list[str]:
    calls = {event: launch_dir.call(event) for event in EVENTS}
    hooks = _flags(
        {
            f"hooks.{event}": [{"hooks": [{"type": "command", "command": call} | _HANDLERS.get(event, {})]}]
            for event, call in calls.items()
        }
    )
    settings: dict[str, object] = _prior_answers(spec, hooks, set(calls.values())) | NO_INTERRUPTIONS
    if spec.rotated:  # Codex caps this at 90% of the window, where the hook's veto takes over.
        settings["model_auto_compact_token_limit"] = _NEVER_TOKENS
    if spec.is_personal:  # Its sandbox must let it queue work, and write its handover first.
        settings |= _also_writable(spec, [str(spec.home.queue), str(spec.home.handovers)])
    if spec.headless:
        server = [*_for_server(spec), *hooks, *_flags(settings), "app-server"]
        return [sys.executable, "-P", "-m", "vnxd.agents.codex.relay", str(launch_dir.path), *server]
    settings["tui.status_line"] = list(dict.fromkeys(("session-id", "run-state", *_status_line(spec))))
    # A shared background server would outlive the pane, and give its hooks another terminal's variables.
    words = [word for word in command(spec) if word != "--no-daemon"]
    return [*words, "--no-daemon", *hooks, *_flags(settings)]


def has_sandbox(spec: LaunchSpec) -> bool:
    """Return whether Codex confines commands. A flag prevails over the setting."""
    words = command(spec)
    if not any(word.partition("=")[0] in ("-s", "--sandbox") for word in words):
        words.append(str(config.setting(spec, "sandbox_mode")))
    return not any(sign in " ".join(words) for sign in (*_NO_SANDBOX, "danger-full-access"))


def prompt_hooks(spec: LaunchSpec) -> list[str]:
    """List the prompt hooks that the user has trusted, which only Codex can tell."""
    words = [*PROGRAM.executable(spec), "app-server"]
    with (
        contextlib.suppress(VnxdError, OSError, LookupError),
        _probe(spec, words, subprocess.DEVNULL) as server,
    ):
        listed = server.ask("hooks/list", cwds=[str(spec.directory)])["data"][0]["hooks"]
        active = (
            each for each in listed if each["enabled"] and each["trustStatus"] in ("trusted", "managed")
        )
        return [each["command"] for each in active if each["eventName"] == "userPromptSubmit"]
    return []


def _prior_answers(spec: LaunchSpec, hooks: list[str], ours: set[str]) -> dict[str, object]:
    """Build the settings that mark vnxd's hooks as trusted, and each offer of a newer model as declined.

    Codex runs a hook only if its hash is marked as trusted, and only Codex can say what the hash is.
    """
    hooks = [*hooks, *_flags(NO_INTERRUPTIONS)]
    with tempfile.TemporaryFile() as errors:
        try:
            with _probe(spec, [*PROGRAM.executable(spec), *hooks, "app-server"], errors.fileno()) as server:
                listed = server.ask("hooks/list", cwds=[str(spec.directory)])["data"][0]["hooks"]
                upgrades = _upgrades(server)
            state: dict[str, object] = {
                hook["key"]: {"trusted_hash": hook["currentHash"]}
                for hook in listed
                if hook["source"] == "sessionFlags" and hook.get("command") in ours
            }
        except (VnxdError, OSError, LookupError, TypeError) as error:
            errors.seek(0)
            said = errors.read()[-500:].decode(errors="replace").strip()
            raise VnxdError(f"cannot register vnxd's hooks with Codex: {said or error}") from None
    if len(state) < len(ours):
        raise VnxdError("Codex does not take vnxd's hooks; turn its `hooks` feature on, or lift any policy")
    return {"hooks.state": state, "notice.model_migrations": upgrades}


def _upgrades(server: Server) -> dict[str, str]:
    """Return each model's successor. Codex stops at every start to offer it, until that is answered."""
    with contextlib.suppress(VnxdError, OSError, LookupError, TypeError):
        models = server.ask("model/list", includeHidden=True)["data"]
        return {each["model"]: each["upgrade"] for each in models if each.get("upgrade")}
    return {}


@contextlib.contextmanager
def _probe(spec: LaunchSpec, words: list[str], errors: int) -> Iterator[Server]:
    with subprocess.Popen(
        words,
        cwd=spec.directory,
        env=spec.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        start_new_session=True,
    ) as process:

        def end() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        def end_if_late() -> None:
            while not over.wait(awake.BEAT_SECONDS):
                if awake.now() > deadline:
                    end()

        over, deadline = threading.Event(), awake.now() + _PROBE_SECONDS
        threading.Thread(target=end_if_late).start()
        try:
            yield Server(process)
            # It may be in the middle of setting up the user's Codex home, so it is let finish.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_LEAVE_SECONDS)
        finally:
            over.set()
            end()


def _for_server(spec: LaunchSpec) -> Iterator[str]:
    """Turn flags into settings for Codex's server, which would take the flags and ignore them."""
    rest, directories = iter(command(spec)), []
    for word in rest:
        flag, _, value = word.partition("=")
        if flag in _AS_SETTINGS:
            yield from _flags({_AS_SETTINGS[flag]: value or next(rest, "")})
        elif flag == "--add-dir":
            directories.append(os.path.abspath(value or next(rest, "")))
        else:
            yield from _flags({"sandbox_mode": "danger-full-access"}) if word in _NO_SANDBOX else [word]
    yield from _flags(_also_writable(spec, directories)) if directories else ()


def _also_writable(spec: LaunchSpec, directories: list[str]) -> dict[str, object]:
    """Build the setting that adds to the sandbox's writable directories, since it replaces the user's."""
    roots = "sandbox_workspace_write.writable_roots"
    return {roots: [*(config.setting(spec, roots) or ()), *directories]}


def _status_line(spec: LaunchSpec) -> list[str]:
    with contextlib.suppress(ValueError):
        match toml.loads(files.read_text(spec.folder("CODEX_HOME", ".codex") / "config.toml")):
            case {"tui": {"status_line": list(items)}}:
                return [str(item) for item in items]
    return ["model-with-reasoning", "current-dir"]


def skills(spec: LaunchSpec) -> set[str]:
    bases = [spec.folder("CODEX_HOME", ".codex"), spec.folder("HOME") / ".agents"]
    checkout = git.find(spec.directory)
    for folder in {spec.directory, checkout.top if checkout else spec.directory}:
        bases += [folder / ".agents", folder / ".codex"]
    found = set()
    for base in bases:
        for path in (*base.glob("skills/*/SKILL.md"), *base.glob("skills/*/*/SKILL.md")):
            named = re.search(r"^name: *[\"']?([\w:-]+)", files.read_text(path, 4096), re.M)
            found.add(named[1] if named else path.parent.name)
    return found
