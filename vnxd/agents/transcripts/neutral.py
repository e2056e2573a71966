"""The provider-neutral list of messages, which `docs/rot.md` describes, as events."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Raw, Struct

from vnxd.agents.transcripts import log, tools, trace
from vnxd.agents.transcripts.trace import Event

_ROLES = ("system", "developer", "user", "assistant", "tool", "reminder", "summary")
_TEXTS = ("text", "input_text", "output_text")
_IMAGES = ("image", "image_url", "input_image")
_UNCOUNTED = ("thinking", "redacted_thinking", "document", "input_audio", "input_file")
"""Their size in the file says nothing of their size in the context."""


class Message(Struct):
    """Other programs write these, so no field but the role has to be of the expected type."""

    role: str
    content: Any = None
    tool_calls: Any = None
    tool_call_id: Any = None
    is_error: Any = None
    kind: Any = None
    context_tokens: Raw = Raw()
    model: Any = None

    @property
    def size(self) -> int | None:
        with contextlib.suppress(ValueError, OverflowError):
            return trace.plausible(round(float(bytes(self.context_tokens).strip(b'"'))))
        return None


_decode = log.decoder(Message)
_arguments = log.decoder(dict[str, Any])


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _blocks(content: Any, *kinds: str) -> list[dict[str, Any]]:
    return [each for each in _listed(content) if isinstance(each, dict) and each.get("type") in kinds]


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(filter(None, map(_part, _listed(content))))


def _part(part: Any) -> str:
    """Return the text of a part of a message. What is of no known shape reaches the model as JSON."""
    if isinstance(part, dict):
        if part.get("type") in (*_IMAGES, *_UNCOUNTED, "tool_use", "tool_result"):
            return ""
        if "text" in part and (len(part) == 1 or part.get("type") in _TEXTS):
            part = part["text"]
    return part if isinstance(part, str) else "" if part is None else json.dumps(part, ensure_ascii=False)


def _name(value: Any) -> str:
    """Return an id or a name as text. An id may be a number, and 0 is one."""
    return "" if value is None else str(value)


class NeutralTracer(trace.Tracer):
    name = "neutral"

    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[str, tuple[str, tools.Arguments]] = {}

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return str(record.get("role")).lower() in _ROLES and bool(record.keys() & {"content", "tool_calls"})

    def feed(self, record: bytes) -> Iterable[Event] | None:
        message = _decode(record)
        if not message or message.role.lower() not in _ROLES:
            return None
        self.place += 1
        self.model = _name(message.model) or self.model
        try:
            return list(self._events(message, message.role.lower()))
        except RecursionError:
            return None

    def _events(self, message: Message, role: str) -> Iterator[Event]:
        """Yield a message's events. A system prompt makes no entry, which leaves it to the overhead."""
        content = message.content
        if role == "summary":
            yield trace.Compacted(None, message.size, carried=[trace.Said("summary", _text(content))])
        elif role == "reminder":
            kind, text = _name(message.kind), _text(content)
            yield trace.Reminded(kind or trace.reminder_kind(text), text, todos=kind == "todo")
        elif role == "tool" and not _blocks(content, "tool_result"):
            yield self._result(message.tool_call_id, content, bool(message.is_error))
        elif role == "assistant" and (size := message.size):
            yield trace.Measured(size)
        for block in _blocks(content, "tool_result"):
            yield self._result(block.get("tool_use_id"), block.get("content"), bool(block.get("is_error")))
        if role in ("user", "assistant"):
            text, images = _text(content), len(_blocks(content, *_IMAGES))
            if text or images:
                yield trace.Said("user" if role == "user" else "agent", text, images)
        for call in (*_listed(message.tool_calls), *_blocks(content, "tool_use")):
            if isinstance(call, dict):
                yield self._call(call)

    def _call(self, call: dict[str, Any]) -> Event:
        call_id = _name(call.get("id")) or f"#{self.place}.{len(self._calls)}"
        if isinstance(call.get("function"), dict):  # As OpenAI's chat format nests it.
            call = call["function"]
        name, given = _name(call.get("name")), call.get("input")
        given = call.get("arguments") if given is None else given
        if isinstance(given, str):
            given = _arguments(given.encode(errors="replace")) or given
        given = given if isinstance(given, dict) else {} if given is None else {"input": given}
        trace.remember(self._calls, call_id, (name, given))
        return tools.called(call_id, name, given)

    def _result(self, given_id: Any, content: Any, failed: bool) -> Event:
        """Build the event of a tool's result. Without an id it answers the oldest open call."""
        call_id, text = _name(given_id) or next(iter(self._calls), ""), _text(content)
        name, given = self._calls.pop(call_id, ("", {}))
        effects = tools.effects(name, given, "", failed) if not failed or tools.is_shell(name) else ()
        return trace.Returned(call_id, text, text, effects, failed, images=len(_blocks(content, *_IMAGES)))
