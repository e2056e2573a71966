"""A Codex rollout as events. Its items show what a script did, which the script's own result does not."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from vnxd.agents.codex import rows
from vnxd.agents.codex.rows import Item, Payload, Row
from vnxd.agents.transcripts import patches, tools, trace
from vnxd.agents.transcripts.trace import Event, Limits

_WINDOW = 258_400
_HEADER = re.compile(r"(?:(?:Chunk ID|Wall time|Process|Original token|Exit code|Script)[^\n]*\n)+Output:\n")
_TAG = re.compile(r"\s*<([a-z_ ]{1,40})>|# (AGENTS\.md) instructions")
_FAILED = re.compile(r"Script failed|unsupported call|Exit code: [1-9]|apply_patch verification failed")
_NEWS = ("turn_aborted", "subagent_notification", "user_shell_command", "skill")
"""Tags whose every message says something of its own."""


class CodexTracer(trace.Tracer):
    name = "codex"

    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[str, tuple[str, tools.Arguments]] = {}
        self._effects: dict[str, list[trace.Effect]] = {}
        self._prompts: list[int] = []
        self._prompted = False
        self._contexts = [0, 0]
        self._response_place: int | None = None
        """Where the response begins that has not been counted yet. Some versions count it after its calls."""

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        kinds = ("session_meta", "response_item", "event_msg", "turn_context")
        return record.get("type") in kinds and isinstance(record.get("payload"), dict)

    @staticmethod
    def limits(model: str, window: int | None, context_tokens: int) -> Limits | None:
        """Return the model's limits. Codex offers 95% of the model's window, and compacts at 90%."""
        if not window and not re.search(r"gpt|codex|^o\d", model):
            return None
        return Limits(window or _WINDOW, (window or _WINDOW) * 90 // 95)

    def feed(self, record: bytes) -> Iterable[Event] | None:
        if not (row := rows.decode(record)):
            return None
        self.place += 1
        payload = row.payload
        self.directory = payload.cwd or self.directory
        self.window = trace.plausible(payload.model_context_window) or self.window
        self.model = payload.model or self.model
        return self._item(payload) if row.type == "response_item" else self._happening(row, payload)

    def _happening(self, row: Row, payload: Payload) -> Iterator[Event]:
        if payload.usage and row.type == "token_usage_record":
            yield from self._measure(payload.usage.input_tokens)
        elif payload.info and payload.info.last_token_usage.input_tokens != self._contexts[-1]:
            yield from self._measure(payload.info.last_token_usage.input_tokens)
        elif payload.item and payload.type == "item_completed":
            yield from self._done(payload.item)
        elif row.kind == "patch_apply_end" and payload.success and isinstance(payload.changes, dict):
            # Older versions have this in the place of an item.
            done = Item("FileChange", payload.call_id, status="completed", changes=payload.changes)
            yield from self._done(done)
        elif row.kind == "task_started":
            self._prompted = False
        elif row.kind == "thread_rolled_back" and payload.num_turns > 0 and self._prompts:
            yield trace.Removed(range(self._prompts[-payload.num_turns :][0], self.place))
            del self._prompts[-payload.num_turns :]
        elif row.type == "compacted":
            yield self._compaction(payload)

    def _measure(self, tokens: int) -> Iterator[Event]:
        if tokens:
            self._contexts = [self._contexts[-1], tokens]
            yield trace.Measured(tokens, late=True, response_place=self._response_place)
            self._response_place = None

    def _compaction(self, payload: Payload) -> Event:
        """Build the event of a compaction.

        The last request was for the summary, and may have been cut to fit.
        """
        trigger, before = "auto" if self._prompted else "manual", max(self._contexts) or None
        summary = payload.message if isinstance(payload.message, str) else ""
        copies = (event for item in payload.replacement_history or () for event in self._item(item))
        carried = [each for each in copies if not isinstance(each, trace.Said) or each.text != summary]
        self._prompts, self._contexts = [], [0, self._contexts[-1]]
        return trace.Compacted(trigger, before, carried=[*carried, trace.Said("summary", summary)])

    def _done(self, item: Item) -> Iterator[Event]:
        """Yield the events of a finished item.

        What a script does has no id of a call, and what is left running ends after its call.
        """
        effects: list[trace.Effect] = []
        if item.type == "CommandExecution" and item.exit_code is not None:
            directory = unquote((item.cwd or "").removeprefix("file://")) or self.directory
            effects = [trace.Ran(" ".join(item.command[-1:]), directory, item.exit_code)]
        elif item.type == "FileChange" and item.status == "completed":
            effects = [self._changed(path, change) for path, change in item.changes.items()]
        script = next((each for each, (name, _) in reversed(self._calls.items()) if name == "exec"), None)
        if owner := item.id if item.id in self._calls else script:
            self._effects.setdefault(owner, []).extend(effects)
        else:
            yield from effects

    def _changed(self, path: str, change: object) -> trace.Effect:
        told = change if isinstance(change, dict) else {}
        verb, diff = str(told.get("type")), str(told.get("unified_diff") or "")
        return patches.write(tools.resolve(path, self.directory), verb, diff)

    def _item(self, item: Payload) -> Iterator[Event]:
        if item.type.endswith("_call") or item.role == "assistant":
            self._response_place = self._response_place or self.place
        if item.type in ("function_call", "custom_tool_call"):
            given = item.given or {"input": item.input}
            trace.remember(self._calls, item.call_id, (item.name, given))
            yield tools.called(item.call_id, item.name, given)
        elif item.type in ("function_call_output", "custom_tool_call_output"):
            yield self._result(item)
        elif item.type in ("message", "agent_message"):
            for part in item.content or ():
                yield from self._message(item.role, part.text, part.type == "input_image")

    def _message(self, role: str, text: str, image: bool) -> Iterator[Event]:
        tag = _TAG.match(text)
        if role == "assistant":
            yield trace.Said("agent", text)
        elif tag and tag[1] not in _NEWS and (role == "developer" or tag[2] or "_" in tag[1]):
            yield trace.Reminded(tag[1] or tag[2], text)
        elif text.startswith("<hook_prompt"):  # A Stop hook's words are given the user's role.
            yield trace.Said("harness", text)
        elif role == "user" and not (tag and tag[1] in _NEWS):
            if not self._prompted:
                self._prompts, self._prompted = [*self._prompts[-999:], self.place], True
                self._response_place = None
            yield trace.Said("user", text, images=image)
        elif not text.startswith("You are Codex"):  # The system prompt, which is fixed overhead.
            yield trace.Said("harness", text)

    def _result(self, item: Payload) -> Event:
        parts = item.output if isinstance(item.output, list) else [{"text": item.output}]
        text = "".join(str(part.get("text") or "") for part in parts if isinstance(part, dict))
        name, given = self._calls.pop(item.call_id, ("", {}))
        effects, failed = self._effects.pop(item.call_id, []), bool(_FAILED.match(text))
        header = _HEADER.match(text)
        if name == patches.TOOL and not failed:
            effects = effects or list(patches.writes(str(given.get("input")), self.directory))
        elif not tools.is_shell(name):
            effects = effects or ([] if failed else tools.effects(name, given, self.directory))
        elif not effects and header and (exited := re.search(r"(?:with code|code:) (\d+)", header[0])):
            effects = tools.effects(name, given, self.directory, int(exited[1]))
        return trace.Returned(
            item.call_id,
            text,
            text[header.end() :] if header else text,
            effects,
            failed=failed or any(isinstance(each, trace.Ran) and each.status for each in effects),
            cut_off=text.startswith("aborted"),
            images=sum(isinstance(part, dict) and part.get("type") == "input_image" for part in parts),
        )
