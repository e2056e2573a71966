"""What the CLIs' checks of a user's set-up have in common."""

import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

from vnxd.agents.base import Hindrance, LaunchSpec
from vnxd.host import awake

_TRIAL_SECONDS = 20


def plan_mode(spec: LaunchSpec, mode: str | None, instead: str) -> list[Hindrance]:
    if mode != "plan" or spec.is_personal:
        return []
    detail = "workers start in plan mode, where they change nothing until a person approves their plan"
    return [Hindrance("permissions", detail, f'set agent.permission_mode = "{instead}"')]


def broken_sandbox(spec: LaunchSpec, title: str, trial: list[str], fix: str) -> list[Hindrance]:
    """Run a command that succeeds only if the CLI's sandbox can start."""
    try:
        done = awake.run(trial, _TRIAL_SECONDS, cwd=spec.home.root, env=spec.environment)
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    else:
        if not done.returncode:
            return []
        said = done.stderr.decode(errors="replace").strip()[-300:]
    return [Hindrance("sandbox", f"{title}'s sandbox is on, and cannot start: {said}", fix)]


def hook_commands(layers: Iterable[Mapping[str, Any]], event: str) -> list[str]:
    """List the commands that these settings hook onto the event. One that runs unawaited cannot refuse."""
    found = []
    for settings in layers:
        groups = settings["hooks"].get(event) if isinstance(settings.get("hooks"), dict) else None
        for group in groups if isinstance(groups, list) else ():
            for hook in group.get("hooks") or () if isinstance(group, dict) else ():
                match hook:
                    case {"command": str(command)} if not hook.get("async") and "args" not in hook:
                        found.append(command)
    return found
