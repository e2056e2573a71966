"""What the simulated agent tells the outside: hooks, status line, transcript and registry."""

import contextlib
import json
import os
import subprocess
import threading
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vnxd.host import files

Json = dict[str, Any]
TRANSCRIPT_LAG_SECONDS = 0.1
STATUS_LINE_LAG_SECONDS = 0.3
USD_PER_TOKEN = {
    "input_tokens": 3e-6,
    "output_tokens": 15e-6,
    "cache_read_input_tokens": 0.3e-6,
    "cache_creation_input_tokens": 3.75e-6,
}


def usage(context_tokens: int, previous_tokens: int) -> dict[str, int]:
    """Make a response's token counts: the last request's are cache reads, and the rest cache writes."""
    cached = min(previous_tokens, context_tokens - 10)
    return {
        "input_tokens": 10,
        "output_tokens": 50,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": context_tokens - 10 - cached,
    }


class Records:
    def __init__(self, settings: Json, model: str, window: int, lag: float) -> None:
        self._settings = settings
        self._config = Path(os.environ["CLAUDE_CONFIG_DIR"])
        self._registry = self._config / "sessions" / f"{os.getpid()}.json"
        self._registry.parent.mkdir(parents=True, exist_ok=True)
        self._lag = lag
        self._lock = threading.Lock()
        self._unflushed: list[tuple[Path, str]] = []
        self._status_timer: threading.Timer | None = None
        self.model = model
        self.window = window
        self.session_id = ""
        self.cost_usd = 0.0

    @property
    def transcript(self) -> Path:
        return self._config / "projects" / "simulated" / f"{self.session_id}.jsonl"

    def begin(self, source: str) -> None:
        self.flush()
        self.session_id, self.cost_usd = str(uuid.uuid4()), 0.0
        self.register("idle")
        self.hook("SessionStart", source=source)
        self.status_line()

    def _session_fields(self) -> Json:
        return {
            "session_id": self.session_id,
            "transcript_path": str(self.transcript),
            "cwd": os.getcwd(),
            "context_window": {"context_window_size": self.window},
        }

    def _run_command(self, command: str, payload: Json) -> str:
        data = json.dumps(payload, separators=(",", ":"), ensure_ascii=False).encode()
        return subprocess.run(
            command, shell=True, input=data, capture_output=True, check=False
        ).stdout.decode()

    def hook(self, event: str, **fields: Any) -> Json:
        reply: Json = {}
        for group in self._settings.get("hooks", {}).get(event, ()):
            for hook in group["hooks"]:
                with contextlib.suppress(ValueError):
                    reply |= json.loads(
                        self._run_command(
                            hook["command"], self._session_fields() | {"hook_event_name": event} | fields
                        )
                    )
        return reply

    def status_line(self) -> None:
        def run() -> None:
            payload = self._session_fields() | {
                "model": {"id": self.model},
                "cost": {"total_cost_usd": self.cost_usd},
            }
            self._run_command(self._settings.get("statusLine", {}).get("command", "true"), payload)

        if self._status_timer:
            self._status_timer.cancel()
        self._status_timer = self._later(STATUS_LINE_LAG_SECONDS, run)

    def _later(self, seconds: float, action: Any) -> threading.Timer:
        timer = threading.Timer(seconds * self._lag, action)
        timer.daemon = True
        timer.start()
        return timer

    def register(self, status: str) -> None:
        with self._lock, contextlib.suppress(OSError):
            entry = {"pid": os.getpid(), "sessionId": self.session_id, "status": status}
            files.write(self._registry, json.dumps(entry), durable=False)

    def write(self, row: Json, agent_id: str | None = None) -> None:
        path = (
            self.transcript.with_suffix("") / "subagents" / f"agent-{agent_id}.jsonl"
            if agent_id
            else self.transcript
        )
        stamp = {
            "uuid": str(uuid.uuid4()),
            "timestamp": datetime.now(UTC).isoformat(),
            "isSidechain": bool(agent_id),
        }
        with self._lock:
            if not self._unflushed:
                self._later(TRANSCRIPT_LAG_SECONDS, self.flush)
            self._unflushed.append((path, json.dumps(stamp | row) + "\n"))

    def response(self, blocks: list[Json], tokens: dict[str, int], agent_id: str | None) -> None:
        """Write a response to the transcript: a line for each block, all with its id and full usage."""
        self.cost_usd += sum(count * USD_PER_TOKEN[kind] for kind, count in tokens.items())
        message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": self.model, "usage": tokens}
        for block in blocks:
            self.write({"type": "assistant", "message": message | {"content": [block]}}, agent_id)

    def flush(self) -> None:
        with self._lock:
            for path, line in self._unflushed:
                with contextlib.suppress(OSError):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("a") as file:
                        file.write(line)
            self._unflushed = []

    def close(self) -> None:
        self.flush()
        self._registry.unlink(missing_ok=True)
