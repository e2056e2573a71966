"""A Claude Code transcript as events."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from vnxd.agents.claude import rows
from vnxd.agents.claude.rows import Attachment, Block, Message, Row
from vnxd.agents.transcripts import log, tools, trace
from vnxd.agents.transcripts.trace import Event, Limits

_OPEN, _CLOSE = "<system-reminder>", "</system-reminder>"
_EXIT = re.compile(r"Exit code (\d+)\n?")
_TASK = re.compile(r"Task #(\w+)")
_NOT_A_PERSON = ("<task-notification>", "[Request interrupted")
_SMALL_MODEL = re.compile(r"claude-3|-4(?!-[7-9]\b)")
_COMPACTS_BELOW_TOKENS = 33_000
_arguments = log.decoder(dict[str, Any])
_content = log.decoder(str | list[Block])  # type: ignore[arg-type]
_rendered = log.decoder(list[Message])


class ClaudeTracer(trace.Tracer):
    name = "claude"

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[str, int] = {}
        self._calls: dict[str, tuple[str, tools.Arguments]] = {}
        self._early_results: dict[str, Block] = {}
        """Results that were written ahead of their calls, as one that comes at once may be."""
        self._tasks: dict[str, str] = {}
        self._sidechain: bool | None = None
        self._response_id: str | None = None

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)

    @staticmethod
    def limits(model: str, window: int | None, context_tokens: int) -> Limits | None:
        """Return the model's limits.

        The transcript does not say whether the model was asked for with `[1m]`, but its size may.
        """
        if not re.search("claude|opus|sonnet|haiku|fable", model):
            return None
        usual = 200_000 if _SMALL_MODEL.search(model) else 400_000
        window = 1_000_000 if "[1m]" in model or context_tokens > usual else usual
        return Limits(window, window - _COMPACTS_BELOW_TOKENS)

    def feed(self, record: bytes) -> Iterable[Event] | None:
        row = rows.decode(record)
        spoken = row is not None and row.type in ("user", "assistant")
        if not row or not row.type or (spoken and not row.message):
            return None
        if spoken and self._sidechain is None:
            self._sidechain = row.is_sidechain
        if row.is_sidechain != bool(self._sidechain):
            return ()
        self.place += 1
        self.directory = row.cwd or self.directory
        if row.uuid:
            trace.remember(self._places, row.uuid, self.place)
        if spoken and row.message:
            return (
                self._response(row, row.message) if row.type == "assistant" else self._turn(row, row.message)
            )
        if row.attachment:
            return self._attachment(row, row.attachment)
        return [self._compaction(row)] if row.subtype == "compact_boundary" else ()

    def _compaction(self, row: Row) -> Event:
        metadata = row.compact_metadata or rows.CompactMetadata()
        segment = metadata.preserved_segment or {}
        head, tail = (self._places.get(str(segment.get(end))) for end in ("headUuid", "tailUuid"))
        kept = range(head, tail + 1) if head and tail else ()
        return trace.Compacted(metadata.trigger, metadata.pre_tokens, kept)

    def _response(self, row: Row, message: Message) -> Iterator[Event]:
        if row.is_api_error_message or message.model == rows.SYNTHETIC:
            return
        self.model = message.model or self.model
        if not message.id or message.id != self._response_id:
            self._response_id = message.id
            if tokens := message.usage and message.usage.context():
                yield trace.Measured(tokens)
        for block in message.blocks:
            if block.type == "tool_use":
                given = _arguments(bytes(block.input)) or {}
                trace.remember(self._calls, block.id, (block.name, given))
                yield tools.called(block.id, block.name, given)
                if result := self._early_results.pop(block.id, None):
                    yield from self._result(result)
            elif block.text or block.thinking:
                yield trace.Said("agent" if block.text else "thought", block.text or block.thinking)

    def _turn(self, row: Row, message: Message) -> Iterator[Event]:
        while self._early_results:  # Their calls are not in this log.
            yield from self._result(self._early_results.popitem()[1])
        prompt = row.prompt
        # A prompt that follows on from an earlier row than the last is what a rewind leaves.
        if prompt and (parent := self._places.get(row.parent_uuid or "", self.place)) < self.place - 1:
            yield trace.Removed(range(parent + 1, self.place))
        for block in message.blocks:
            if block.type == "tool_result" and block.tool_use_id in self._calls:
                yield from self._result(block)
            elif block.type == "tool_result":
                self._early_results[block.tool_use_id] = block
            elif row.is_compact_summary:
                yield trace.Said("summary", block.text)
            else:
                text, reminders = _peeled(block.text)
                if text or block.type != "text":
                    yield trace.Said(_speaker(row), text, images=block.type == "image")
                yield from reminders

    def _result(self, block: Block) -> Iterator[Event]:
        content = Message(content=_content(bytes(block.content)) or "")
        text, reminders = _peeled(content.text)
        name, given = self._calls.pop(block.tool_use_id, ("", {}))
        exited = _EXIT.match(text) if block.is_error and tools.is_shell(name) else None
        effects: list[trace.Effect] = []
        if name.startswith("Task") and name != "Task" and not block.is_error:
            effects = self._plan(name, given, text)
        elif exited or not block.is_error:  # Else it was denied or refused, and never ran.
            effects = tools.effects(name, given, self.directory, int(exited[1]) if exited else 0)
        images = sum(each.type == "image" for each in content.blocks)
        answer = text[exited.end() :] if exited else text
        yield trace.Returned(block.tool_use_id, text, answer, effects, bool(block.is_error), images=images)
        yield from reminders

    def _plan(self, name: str, given: tools.Arguments, text: str) -> list[trace.Effect]:
        """Return what a task tool does to the todo list, which those tools keep an item at a time."""
        task = str(given.get("taskId"))
        if name == "TaskCreate" and (made := _TASK.match(text)):
            trace.remember(self._tasks, made[1], str(given.get("subject")))
        elif name == "TaskUpdate" and given.get("status") in ("completed", "deleted"):
            self._tasks.pop(task, None)
        elif name == "TaskUpdate" and (given.get("subject") or given.get("status")):
            trace.remember(
                self._tasks, task, str(given.get("subject") or self._tasks.get(task, f"Task {task}"))
            )
        elif name != "TaskList":
            return []
        return [trace.Planned(list(self._tasks.values())[:200], listed=name == "TaskList")]

    def _attachment(self, row: Row, attachment: Attachment) -> Iterator[Event]:
        if prompt := row.prompt:
            yield trace.Said(_speaker(row), prompt)
            return
        text = "\n".join(each.text for each in _rendered(bytes(row.rendered)) or ())
        if not text and attachment.type.endswith(("_reminder", "_context")):  # An older CLI keeps no copy.
            text = bytes(attachment.content).decode(errors="replace")
        if text:
            yield trace.Reminded(_kind(attachment, text), text, todos=bool(attachment.item_count))


def _speaker(row: Row) -> Literal["user", "harness"]:
    """Tell a person's prompt from one that the CLI made, as for a timer. Older versions give no origin."""
    prompt, origin = row.prompt, row.attachment.origin if row.attachment else row.origin
    made = row.prompt_source == "system" or (isinstance(origin, dict) and origin.get("kind") != "human")
    return "user" if prompt and not made and not prompt.startswith(_NOT_A_PERSON) else "harness"


def _kind(attachment: Attachment, text: str) -> str:
    """Name an attachment's kind.

    One that only adds to earlier ones is outdated by nothing but its own copy.
    """
    kind = attachment.type
    if (
        kind.endswith("_delta")
        or attachment.is_initial is False
        or kind in ("edited_text_file", "diagnostics")
    ):
        return f"{kind}\n{text}"
    if kind.startswith("hook_"):
        return f"{kind}: {trace.reminder_kind(text)}"
    return f"{kind} {attachment.filename or attachment.path or ''}".rstrip()


def _peeled(text: str) -> tuple[str, list[Event]]:
    """Older versions write reminders into a message, at its start or its end."""
    if _OPEN not in text:
        return text, []
    start, end, found = 0, len(text.rstrip()), []
    while text.startswith(_OPEN, start) and (close := text.find(_CLOSE, start)) > 0:
        found.append(text[start : (start := close + len(_CLOSE))])
        while text[start : start + 1] == "\n":
            start += 1
    while text.endswith(_CLOSE, start, end) and (opening := text.rfind(f"\n{_OPEN}", start, end)) >= 0:
        found.append(text[opening + 1 : end])
        end = opening
        while end > start and text[end - 1] == "\n":
            end -= 1
    reminders: list[Event] = [
        trace.Reminded(
            trace.reminder_kind(each), each, todos=bool(re.search(r"contents of your todo list", each))
        )
        for each in found
    ]
    return text[start:end], reminders
