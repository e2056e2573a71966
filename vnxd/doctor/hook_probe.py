"""Trying the user's prompt hooks on a sample dispatch, without the CLI, so that no token is spent."""

import contextlib
import json
import subprocess

from vnxd.agents.base import Agent, LaunchSpec
from vnxd.core.terminal.opening import opening_line
from vnxd.daemon import launcher
from vnxd.host import text

_SECONDS = 10
_TRIES = 2
_SAMPLE = f"{opening_line(1, 'dispatch sample')}\n\nCarry out the task below.\n\n<task>\nSay hello.\n</task>"


def refusal(agent: Agent, spec: LaunchSpec) -> str | None:
    """Describe the first hook that refuses the sample every time."""
    for command in agent.prompt_hooks(spec):
        reasons = [_run(agent, spec, command) for _ in range(_TRIES)]
        if all(reasons):
            found = f"your prompt hook `{command}` refuses a plain dispatch: {reasons[-1]}"
            return text.one_line(launcher.scrub(found, spec.settings), 500)
    return None


def _run(agent: Agent, spec: LaunchSpec, command: str) -> str | None:
    """Return the hook's reason for refusing, or None if it lets the prompt through."""
    directory = str(spec.directory)
    payload = {
        "session_id": "vnxd-doctor",
        "transcript_path": "/dev/null",
        "cwd": directory,
        "hook_event_name": agent.hook_protocol.prompt_event,
        "prompt": _SAMPLE,
    }
    with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=directory,
            env=spec.environment | dict.fromkeys(("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"), directory),
            input=json.dumps(payload).encode(),
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
        if done.returncode == 2:
            return done.stderr.decode(errors="replace").strip() or "it exits with 2"
        match json.loads(done.stdout):
            case ({"decision": "block" | "deny"} | {"continue": False}) as reply:
                return str(reply.get("reason") or reply.get("stopReason") or "it gives no reason")
    return None
