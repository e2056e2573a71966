"""The headless lane's pane: `python -m vnxd.agents.claude.relay LAUNCH_DIR COMMAND...`.

It runs the CLI in print mode and feeds it each prompt in the launch's inbox, once. Being in tmux and
not in the daemon, it outlives a restart as any agent does.
"""

import contextlib
import json
import queue
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

from vnxd.agents.claude.hooks import INTERIM, STATUS_LINE
from vnxd.agents.live.launch_directory import HEADLESS, LaunchDirectory
from vnxd.agents.transcripts import usage_windows
from vnxd.host import text

_PRINT_MODE = ("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json")
_COST_REQUEST = {"type": "control_request", "request_id": "cost", "request": {"subtype": "get_session_cost"}}
_COST = re.compile(r"cost:\s+\$(\d[\d,]*\.\d+)")
_COST_SECONDS = 1.0
"""How often to poll for the cost, as a background subagent spends without a line of output."""
_ROUNDING_USD = 0.0051
"""From fifty cents up, the answer is in whole cents."""


class Relay:
    """Talks to the CLI, and announces the cost and the usage windows, as print mode has no status line."""

    def __init__(self, launch_dir: LaunchDirectory, agent: IO[bytes]) -> None:
        self._launch_dir = launch_dir
        self._agent = agent
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._session_id: object = None
        self._cost_usd = 0.0
        self._windows: dict[str, dict[str, float]] = {}

    def feed(self) -> None:
        for prompt in self._launch_dir.prompts():
            self._outbox.put({"type": "user", "message": {"role": "user", "content": prompt}})

    def write(self) -> None:
        """Send each message, and ask for the cost whenever there is none. Only this thread may block."""
        with contextlib.suppress(OSError):
            while True:
                try:
                    message = self._outbox.get(timeout=_COST_SECONDS if self._session_id else None)
                except queue.Empty:
                    message = _COST_REQUEST
                self._agent.write(json.dumps(message).encode() + b"\n")
                self._agent.flush()

    def hear(self, row: Any) -> None:
        match row:
            case {"type": "system", "subtype": "init", "session_id": session_id}:
                self._session_id = session_id
                self._announce(interim=True)
                self._outbox.put(_COST_REQUEST)
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                _show(blocks)
            case {"type": "user"}:  # A tool's result, so the request before it has been counted.
                self._outbox.put(_COST_REQUEST)
            case {"type": "rate_limit_event", "rate_limit_info": {"unifiedWindows": windows}}:
                self._windows = usage_windows.as_in_status_line(windows)
                self._announce(interim=True)
            case {"type": "control_response", "response": {"response": {"text": str(words)}}}:
                found = _COST.search(words)
                if found and (cost := float(found[1].replace(",", ""))) > self._cost_usd + _ROUNDING_USD:
                    self._cost_usd = cost
                    self._announce(interim=True)
            case {"type": "result", "session_id": session_id, "total_cost_usd": int(cost) | float(cost)}:
                self._session_id, self._cost_usd = session_id, cost
                self._announce(interim=False)

    def _announce(self, *, interim: bool) -> None:
        status = {"cost": {"total_cost_usd": self._cost_usd}, "rate_limits": self._windows, INTERIM: interim}
        self._launch_dir.announce(STATUS_LINE, session_id=self._session_id, **status)


def _show(blocks: list[Any]) -> None:
    for block in blocks:
        given = block.get("input") or {}
        call = f"{block.get('name')}({given.get('command') or given.get('file_path') or ''})"
        if shown := call if block.get("type") == "tool_use" else block.get("text"):
            print(text.visible(shown), flush=True)


def main(directory: str, *command: str) -> int:
    print(HEADLESS, flush=True)
    with subprocess.Popen([*command, *_PRINT_MODE], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        assert agent.stdin
        assert agent.stdout
        relay = Relay(LaunchDirectory(Path(directory)), agent.stdin)
        for task in (relay.feed, relay.write):
            threading.Thread(target=task, daemon=True).start()
        for line in agent.stdout:
            with contextlib.suppress(ValueError, AttributeError, OSError):
                relay.hear(json.loads(line))
    return agent.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
