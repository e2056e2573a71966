"""A Claude Code transcript."""

import os
from pathlib import Path

from vnxd.agents.claude import rows
from vnxd.agents.claude.decisions import Decisions
from vnxd.agents.claude.rows import Message, Row
from vnxd.agents.transcripts import usage_windows
from vnxd.agents.transcripts.log import NOWHERE, Log
from vnxd.billing.claude import ClaudeRequests
from vnxd.core.model.readings import Compaction
from vnxd.core.model.words import find_closed
from vnxd.core.terminal.opening import find_opening

_INTERRUPTED = "[Request interrupted by user"
_TIMER_TOOLS = ("CronCreate", "ScheduleWakeup", "Monitor")


class Transcript(Log):
    request_reader = ClaudeRequests
    tells_cache_lifetime = True

    def __init__(self, path: Path = NOWHERE, since: float = 0.0) -> None:
        super().__init__(path, since)
        self.error: str | None = None
        self.refused_by: usage_windows.Windows = {}
        """The usage window that the latest error names."""
        self.interrupted = False
        self.answered_at: float | None = None
        """When the model gave its last word, if nothing has been said to it since."""
        self.timer_set_at = self.spoken_to_at = 0.0
        self.woke_itself = False
        self._led_by_person = False
        self._sidechain: bool | None = None
        self._response_id: str | None = None
        self._began_at = 0.0
        self._decisions = Decisions()

    def advance(self) -> None:
        for row in self._rows(rows.decode):
            self.call_ends += self._decisions.read(row)
            if self._sidechain is None and row.type in ("user", "assistant"):
                self._sidechain = row.is_sidechain
            if row.is_sidechain == bool(self._sidechain):
                self._follow(row)
        self._read_others()

    def _read_others(self) -> None:
        """Subagents, and the CLI's own requests such as compaction, each have a file of their own."""
        for directory, _, names in os.walk(self.main.path.with_suffix("") / "subagents"):
            for path in (Path(directory, name) for name in names if ".jsonl" in name):
                for row in self._rows(rows.decode, path):
                    self.call_ends += self._decisions.read(row)

    def _follow(self, row: Row) -> None:
        # A tool's result is written once the tool and any permission dialog are done with.
        # Each try of a request has a line of its own, so waiting to retry is left out as well.
        if row.type in ("user", "api-request"):
            self._asked_at = max(self._asked_at, row.at)
        if row.type == "user":
            self._note_speaker(row)
        if row.type == "assistant" and row.message:
            self._response(row, row.message)
        elif row.subtype == "turn_duration":
            self.ended_at = row.at
        elif row.subtype == "stop_hook_summary":
            self._end_reply()
        elif (unsent := row.prompt_submit_ending) and unsent.ending and "hook" in unsent.ending.kind:
            self._refuse_prompt(row.at, unsent.ending.reason or "it gave no reason", kept=unsent.prompt_kept)
        elif row.subtype == "compact_boundary":
            # The CLI's own estimate leaves out the system prompt and the tools, so the size is unknown.
            metadata = row.compact_metadata or rows.CompactMetadata()
            self._compact(row.at, Compaction(metadata.trigger, metadata.pre_tokens))
        elif row.attachment and row.attachment.type == "hook_additional_context":
            self.words |= find_closed(bytes(row.attachment.content).decode(errors="replace"))
        elif (prompt := row.prompt) is not None:
            self.steps += 1
            self.interrupted = prompt.startswith(_INTERRUPTED)
            if self.interrupted:
                self.ended_at = row.at
            else:
                self.error = None
                self._prompt(row.at, prompt)
                self._note_typed(row.typed)

    def _note_speaker(self, row: Row) -> None:
        self.answered_at, self.spoken_to_at = None, row.at
        if row.prompt_source == "system":  # A timer, or news of a background task.
            self.woke_itself = not self._led_by_person
        elif prompt := row.prompt:
            self.woke_itself, self._led_by_person = False, find_opening(prompt) is None

    def _response(self, row: Row, message: Message) -> None:
        """Take in one line of a response. A response has a line for each of its blocks."""
        self.steps += 1
        if row.is_api_error_message:
            self.error, self.text, self.ended_at = str(row.error or "unknown"), message.text, row.at
            self.refused_by = usage_windows.from_refusal(row.quota_limits)
        if message.model == rows.SYNTHETIC:
            return
        if message.id != self._response_id:
            self._response_id, self.text, self._began_at = message.id, "", self._asked_at
            self._time_response(row.at)
        elif self._timings:
            self._timings[-1] = max(0.0, row.at - self._began_at)
        self.turns += bool(message.text.strip()) and not self.text.strip()
        self.text = "\n".join(filter(None, (self.text, message.text)))
        self._remark(message.text, calls_tool=any(each.type == "tool_use" for each in message.blocks))
        self.model, self.ended_at, self.error = message.model, None, None
        self.answered_at = row.at if message.stop_reason == "end_turn" else None
        if any(each.type == "tool_use" and each.name in _TIMER_TOOLS for each in message.blocks):
            self.timer_set_at = row.at
        self._measure(row.at, message.usage.context() if message.usage else None)
