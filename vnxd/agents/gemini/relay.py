"""The headless lane's pane: `python -m vnxd.agents.gemini.relay LAUNCH_DIR COMMAND...`.

Gemini's non-interactive mode takes one prompt, so each later turn resumes the session in a new process.
"""

import contextlib
import json
import re
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import IO

from vnxd.agents.gemini.hooks import RETRYING, RUN_ENDED
from vnxd.agents.live.launch_directory import HEADLESS, LaunchDirectory
from vnxd.host import text

_RETRY = re.compile(r"Attempt \d+ (failed.{0,300})")
_BLOCKED = "Agent execution blocked: "
_LAST_WORDS_SECONDS = 1


def _pass_on(errors: IO[bytes], retrying: Callable[[str], None]) -> None:
    for line in (each.decode(errors="replace") for each in errors):
        print(text.visible(line), end="", flush=True)
        if failed := _RETRY.match(line):
            retrying(failed[1].partition("Retrying")[0].rstrip(". "))


def _run(
    command: list[str], prompt: str, retrying: Callable[[str], None]
) -> tuple[int, str | None, str | None]:
    """Return the exit status, the error of a turn that failed, and why a hook refused the prompt."""
    error, blocked, answered = None, None, False
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as agent:
        assert agent.stdin
        assert agent.stdout
        errors = threading.Thread(target=_pass_on, args=(agent.stderr, retrying), daemon=True)
        errors.start()
        with contextlib.suppress(BrokenPipeError), agent.stdin:
            agent.stdin.write(prompt.encode())
        for line in agent.stdout:
            with contextlib.suppress(ValueError):
                match json.loads(line):
                    case {"type": "message", "role": "assistant", "content": str(words)}:
                        print(text.visible(words), end="", flush=True)
                        answered = True
                    case {"type": "tool_use", "tool_name": name, "parameters": dict(given)}:
                        subject = given.get("command") or given.get("file_path") or ""
                        print(text.visible(f"\n{name}({subject})"), flush=True)
                    case {"type": "error", "message": str(words)} if not answered and words.startswith(
                        _BLOCKED
                    ):
                        blocked = words.removeprefix(_BLOCKED)
                    case {"type": "result", "error": dict(found)}:
                        error = f"{found.get('type')}: {found.get('message')}"
        errors.join(_LAST_WORDS_SECONDS)
    return agent.returncode, error, blocked


def main(directory: str, *command: str) -> int:
    launch_dir, session_id, flag = LaunchDirectory(Path(directory)), str(uuid.uuid4()), "--session-id"
    print(HEADLESS, flush=True)
    launch_dir.announce(RUN_ENDED, session_id=session_id)

    def retrying(words: str) -> None:
        launch_dir.announce(RETRYING, session_id=session_id, error=words)

    for prompt in launch_dir.prompts():
        status, error, blocked = _run(
            [*command, flag, session_id, "--output-format", "stream-json"],
            prompt,
            retrying,
        )
        if status and not error:
            return status
        launch_dir.announce(RUN_ENDED, session_id=session_id, error=error, blocked=blocked)
        print(flush=True)
        if blocked and flag == "--session-id":  # An empty session can be neither resumed nor begun again.
            session_id = str(uuid.uuid4())
        else:
            flag = "--resume"
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
