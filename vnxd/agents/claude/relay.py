"""The headless lane's pane: `python -m vnxd.agents.claude.relay LAUNCH_DIR COMMAND...`.

It runs the CLI in print mode and feeds it each prompt in the launch's inbox, once. Being in tmux and
not in the daemon, it outlives a restart as any agent does.
"""

import contextlib
import json
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

from vnxd.agents.claude.hooks import STATUS_LINE
from vnxd.agents.live.launch_directory import HEADLESS, LaunchDirectory
from vnxd.host import text

_PRINT_MODE = ("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json")


def _feed(launch_dir: LaunchDirectory, agent: IO[bytes]) -> None:
    with contextlib.suppress(OSError):
        for prompt in launch_dir.prompts():
            message = {"type": "user", "message": {"role": "user", "content": prompt}}
            agent.write(json.dumps(message).encode() + b"\n")
            agent.flush()


def _report(launch_dir: LaunchDirectory, row: Any) -> None:
    match row:
        case {"type": "assistant", "message": {"content": list(blocks)}}:
            for block in blocks:
                given = block.get("input") or {}
                call = f"{block.get('name')}({given.get('command') or given.get('file_path') or ''})"
                if shown := call if block.get("type") == "tool_use" else block.get("text"):
                    print(text.visible(shown), flush=True)
        case {"type": "result", "session_id": session_id, "total_cost_usd": cost}:
            # Print mode has no status line, which is where the cost comes from otherwise.
            launch_dir.announce(STATUS_LINE, session_id=session_id, cost={"total_cost_usd": cost})


def main(directory: str, *command: str) -> int:
    launch_dir = LaunchDirectory(Path(directory))
    print(HEADLESS, flush=True)
    with subprocess.Popen([*command, *_PRINT_MODE], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        assert agent.stdout
        threading.Thread(target=_feed, args=(launch_dir, agent.stdin), daemon=True).start()
        for line in agent.stdout:
            with contextlib.suppress(ValueError, AttributeError):
                _report(launch_dir, json.loads(line))
    return agent.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
