"""A Gemini chat file. It is a log of operations: a message can be replaced, removed or rewound."""

import re
from pathlib import Path

from vnxd.agents.gemini import decisions, rows
from vnxd.agents.gemini.rows import Row
from vnxd.agents.transcripts.log import NOWHERE, Log
from vnxd.agents.transcripts.resets import reset_time
from vnxd.billing.gemini import GeminiRequests
from vnxd.core.model.readings import Compaction, Outcome, Turn
from vnxd.core.model.words import find_closed

_OUTCOMES = {
    "exceed.{1,20}(context window|maximum number of tokens)": Outcome.CONTEXT_FULL,
    r"quota|usage limit|rate limit|RESOURCE_EXHAUSTED|\b429\b": Outcome.USAGE_LIMIT,
    r"UNAUTHENTICATED|API.key|authentication|\b401\b": Outcome.LOGIN,
}
HOOK_REFUSAL = re.compile(r"Agent execution (blocked|stopped): (.*)", re.S)
_GO_ON = "Please continue."
"""Gemini logs this prompt of its own as it does a person's, and likewise the reason of a hook."""
_LEFT_RUNNING = re.compile(r"background\W+PID: (\d{1,9})\b")
"""A command can print these words too, and a longer number overflows a process id."""


def window(model: str | None) -> int:
    return 256_000 if "gemma" in (model or "") else 1_048_576


def failed_turn(message: str, at_utc: float) -> Turn:
    outcomes = (outcome for sign, outcome in _OUTCOMES.items() if re.search(sign, message, re.I))
    return Turn(next(outcomes, Outcome.API_ERROR), message, reset_time(message, at_utc))


class Chat(Log):
    request_reader = GeminiRequests

    def __init__(self, path: Path = NOWHERE, since: float = 0.0, session_id: str = "") -> None:
        super().__init__(path, since)
        self.window = window(None)
        self.failure: Turn | None = None
        """What cut the latest turn short."""
        self.background: dict[int, str] = {}
        self.asked_to_compress: list[float] = []
        """When a person asked for a compression, which only a hook reports."""
        self._session_id = session_id
        self._contexts: dict[str, int | None] = {}
        """The context size at each message that is still in the conversation, by its id and in order."""
        self._compression = rows.Compression()
        self._subagent_at = 0.0
        self._words_in: dict[str, set[str]] = {}
        """The additions that each message has brought. Esc and a failed request take messages back."""

    @property
    def delegating(self) -> bool:
        """The agent waits for its subagent, and the next thing in its own log is the call's result."""
        return self._subagent_at > self._asked_at

    def advance(self) -> None:
        for row in self._rows(rows.decode):
            for call in row.tool_calls:
                self._restamp(call)
            self.call_ends += decisions.read(row)
            if self._compression.includes(row):
                self._compress(row)
            elif row.id:
                self._follow(row)
            elif row.patch:
                self._remove(row.patch.remove_ids)
            elif row.rewind_to in self._contexts:
                ids = list(self._contexts)
                self._remove(ids[ids.index(row.rewind_to or "") :])
        for path in (self.main.path.parent / self._session_id).glob("*.jsonl") if self._session_id else ():
            for row in self._rows(rows.decode, path):
                for call in row.tool_calls:
                    self._restamp(call, path)
                self.call_ends += decisions.read(row)
                self._subagent_at = max(self._subagent_at, row.at)
                self.swallowed += bool(find_closed(row.results))

    def _follow(self, row: Row) -> None:
        new = row.id not in self._contexts
        self._contexts.setdefault(row.id, None)
        self.steps += 1
        if row.type == "gemini":
            self._response(row, new)
        elif new and row.type == "user":
            self._asked_at = row.at
            if brought := find_closed(row.results + (row.prompt or "")):
                self._words_in[row.id] = brought
                self.words |= brought
                self.dropped -= brought
            if (prompt := row.prompt) is not None:
                self.failure = None
                self._end_reply()  # A hook that sends the agent back does so with a prompt.
                self._prompt(row.at, prompt)
                # A hook's reason is logged with the `typed` of the prompt before it.
                not_typed = {_GO_ON, *(each.reason for each in self.refusals)}
                if not_typed.isdisjoint((prompt.strip(), row.typed.strip())):
                    self._note_typed(row.typed)
        elif new and (refusal := HOOK_REFUSAL.match(row.text)):
            self._refuse_prompt(row.at, refusal[2], kept=refusal[1] == "stopped")
        elif new and not self.failure and (failure := _failure(row, self.utc(row.at))):
            self.failure, self.ended_at = failure, row.at

    def _response(self, row: Row, new: bool) -> None:
        for call in row.tool_calls:
            if call.name == "run_shell_command" and (left := _LEFT_RUNNING.search(str(call.result)[:500])):
                self.background[int(left[1])] = str(call.args.get("command"))
        self._remark(row.text if new else "", calls_tool=bool(row.tool_calls))
        if new:
            self.text, self.failure, self.ended_at = row.text, None, None
            self.turns += bool(row.text.strip())
            self._time_response(row.at)
        if row.tokens and row.tokens.input and not self._contexts[row.id]:
            self._contexts[row.id], self.model = row.tokens.input, row.model
            self.window = window(row.model)
            self._measure(row.at, row.tokens.input)

    def _compress(self, row: Row) -> None:
        if row.is_summary:
            manual = any(self.prompted_at <= at <= row.at for at in self.asked_to_compress)
            self._compact(row.at, Compaction("manual" if manual else "auto", self.context_tokens))
            self._contexts = dict.fromkeys(self._contexts)
        elif row.patch:
            self._remove(row.patch.remove_ids)
        if row.id:
            self._contexts[row.id] = None

    def _remove(self, ids: list[str]) -> None:
        for each in ids:
            self._contexts.pop(each, None)
            self.swallowed += each in self._words_in
            self.dropped |= self._words_in.pop(each, set())
        self.words -= self.dropped
        self.context_tokens = next(filter(None, reversed(self._contexts.values())), None)


def _failure(row: Row, at_utc: float) -> Turn | None:
    if row.type == "info" and row.text.startswith(("Request cancelled", "User cancelled")):
        return Turn(Outcome.INTERRUPTED)
    if (row.type == "error" and "API Error" in row.text) or "might exceed the context window" in row.text:
        return failed_turn(row.text, at_utc)
    return None
