"""A Codex rollout. It alone shows that a turn has failed."""

import re
from pathlib import Path

from vnxd.agents.codex import rows
from vnxd.agents.codex.decisions import Decisions
from vnxd.agents.codex.rows import Count, Failure, Row
from vnxd.agents.transcripts import usage_windows
from vnxd.agents.transcripts.log import NOWHERE, Log
from vnxd.agents.transcripts.resets import reset_time
from vnxd.billing.codex import CodexRequests
from vnxd.core.model.readings import Compaction, Outcome, Turn, full_until
from vnxd.core.model.words import find_closed

_OUTCOMES = {
    "context_window": Outcome.CONTEXT_FULL,
    r"usage_limit|rate_limit|quota|\b429\b": Outcome.USAGE_LIMIT,
    r"unauthorized|\b401\b": Outcome.LOGIN,
}
_LEFT_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.M)
_INIT = "Generate a file named AGENTS.md that serves as a contributor guide"
"""So begins the prompt of `/init`, which the rollout has as it has a typed one."""
_CUT = "Warning: truncated output"
"""So begins what a hook has added, if Codex has taken out its middle."""


class Rollout(Log):
    request_reader = CodexRequests

    def __init__(self, path: Path = NOWHERE, since: float = 0.0) -> None:
        super().__init__(path, since)
        self.running = False
        self.end: Turn | None = None
        self.subagents: dict[Path, bool] = {}
        """Each one's rollout, and whether it is at work."""
        self.background: dict[str, str] = {}
        self.usage_windows: usage_windows.Windows = {}
        self.usage_windows_at = 0.0
        self._commands: dict[str, str] = {}
        self._decisions = Decisions()
        self._started_at = 0.0
        self._earlier_context_tokens: int | None = None

    def advance(self) -> None:
        for row in self._rows(rows.decode):
            self._count(row)
            self._follow(row)
            self._follow_commands(row)
            self.call_ends += self._decisions.read(row)
        for path in self.subagents:
            for row in self._rows(rows.decode, path):
                self.call_ends += self._decisions.read(row)
                if row.kind in ("task_started", "task_complete", "turn_aborted"):
                    self.subagents[path] = row.kind == "task_started"

    def _count(self, row: Row) -> None:
        """Count a row's tokens.

        A usage record comes with the response, but `token_count` only once the response's tool has run.
        """
        payload = row.payload
        self.window = payload.model_context_window or self.window
        if row.type == "token_usage_record" and payload.usage:
            self._earlier_context_tokens = self.context_tokens
            self._measure(row.at, payload.usage.input_tokens or None)
            self._time_response(row.at)
            self._asked_at = row.at
        elif row.kind == "token_count":
            if windows := usage_windows.from_rollout(payload.rate_limits):
                self.usage_windows = windows  # A refused request has no measure to give its time.
                self.usage_windows_at = row.at if full_until(windows.values()) else self.measured_at
            if payload.info:
                self.context_tokens = self._context(payload.info)
        elif row.kind == "compacted":  # The last request was for the summary, and may have been cut to fit.
            before = max(self.context_tokens or 0, self._earlier_context_tokens or 0) or None
            self._compact(
                row.at, Compaction("auto" if self.prompted_at >= self._started_at else "manual", before)
            )
        elif row.kind == "turn_context":
            self.model = payload.model

    def _context(self, count: Count) -> int | None:
        """Return the size of the context.

        Without an input figure it is Codex's own: an estimate after a compaction, or a full window.
        """
        last, total = count.last_token_usage, count.total_token_usage
        if not total.input_tokens and total.total_tokens:
            return total.total_tokens
        return last.input_tokens or last.total_tokens or None

    def _follow(self, row: Row) -> None:
        payload, kind = row.payload, row.kind
        self.steps += 1
        if kind == "task_started":
            self.running, self._started_at = True, row.at
        elif kind == "UserMessage" and payload.item:
            self._prompt(row.at, payload.item.text)
            self.end, self._asked_at = None, row.at
            if not payload.item.text.startswith(_INIT):
                self._note_typed(payload.item.text)
        elif kind == "message" and payload.role == "developer":
            for part in payload.content or ():
                self.words |= set() if part.text.startswith(_CUT) else find_closed(part.text)
        elif kind == "HookPrompt":
            self._end_reply()
        elif kind == "AgentMessage":
            self.turns += 1
            self._remark(payload.item.text if payload.item else "")
        elif kind.endswith("_call_output"):
            self._remark(calls_tool=True)
            self._asked_at = row.at
        elif kind == "turn_aborted":
            self.running, self.ended_at, self.end = False, row.at, Turn(Outcome.INTERRUPTED)
        elif kind == "task_complete":
            unsent = max(self.prompted_at, self.measured_at) < self._started_at
            if unsent and not payload.error and not payload.last_agent_message:
                self._refuse_prompt(row.at, "")  # Only the screen has the reason.
            self.running, self.ended_at = False, row.at
            if payload.error:
                self.end = self._failed(payload.error, self.utc(row.at))
            elif self.prompted_at >= self._started_at or payload.last_agent_message:  # Not a `/compact`.
                self.end = Turn(Outcome.ANSWERED, payload.last_agent_message or "")

    def _failed(self, error: Failure, at: float) -> Turn:
        info = str(error.codex_error_info)
        outcome = next((each for sign, each in _OUTCOMES.items() if re.search(sign, info)), Outcome.API_ERROR)
        reset = full_until(self.usage_windows.values(), at) or reset_time(error.message, at)
        return Turn(outcome, error.message, reset if outcome is Outcome.USAGE_LIMIT else None)

    def _follow_commands(self, row: Row) -> None:
        payload = row.payload
        if row.kind == "function_call" and payload.name == "exec_command":
            self._commands[payload.call_id] = str(payload.given.get("cmd"))
        elif row.kind == "function_call_output" and (command := self._commands.pop(payload.call_id, None)):
            if left := _LEFT_RUNNING.search(str(payload.output)[:200]):
                self.background[left[1]] = command
        elif row.kind == "CommandExecution" and payload.item:
            self.background.pop(payload.item.process_id or "", None)
