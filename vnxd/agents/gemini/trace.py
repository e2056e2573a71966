"""A Gemini chat file as events. A message is written again whenever one of its calls moves on."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from vnxd.agents.gemini import chat, rows
from vnxd.agents.gemini.rows import Call, Row
from vnxd.agents.transcripts import tools, trace
from vnxd.agents.transcripts.trace import Event, Limits

_WORKSPACE = re.compile(r"Workspace Directories:\*\*\n +- (.+)|working in the directory: (.+)")
_BEGINNING = re.compile(
    r"(?:<untrusted_context>\n)?(?:Output: )?(?:\nIMPORTANT: The file.{0,600}?CONTENT \(truncated\) ---\n)?",
    re.S,
)
_ENDING = re.compile(
    r"(?:\n(?:Exit Code|Signal|Process Group PGID|Background PIDs): .*|\n</untrusted_context>)+\Z"
)
_EXIT = re.compile(r"Exit Code: (-?\d+)")
_SIGNAL = re.compile(r"Signal: [1-9S]")


class GeminiTracer(trace.Tracer):
    name = "gemini"

    def __init__(self) -> None:
        super().__init__()
        self._records = 0
        self._places: dict[str, int] = {}
        self._settled: dict[str, bool] = {}
        self._measured = ""
        self._context_tokens: int | None = None
        self._compression = rows.Compression()
        self._carried: list[Event] = []
        self._copied_calls: list[Call] = []
        self._hook_reason: str | None = None
        """Why a hook last sent the agent back, which Gemini then logs as a person's prompt."""

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return "projectHash" in record or (
            record.get("type") in ("user", "gemini") and {"id", "content"} <= record.keys()
        )

    @staticmethod
    def limits(model: str, window: int | None, context_tokens: int) -> Limits | None:
        return Limits(chat.window(model), chat.window(model) // 2) if model.startswith("gem") else None

    def feed(self, record: bytes) -> Iterable[Event] | None:
        if not (row := rows.decode(record)):
            return None
        self._records += 1
        self.place = self._places.get(row.id, self._records)
        if self._compression.includes(row):
            self._carried += self._copy(row)
            return [self._compaction(row.patch.remove_ids)] if row.patch else ()
        events = [self._compaction(self._places)] if self._carried else []
        if row.id:
            events += self._message(row)
        elif row.patch:
            events.append(trace.Removed({self._places.get(each, 0) for each in row.patch.remove_ids}))
        elif row.rewind_to in self._places:
            events.append(trace.Removed(range(self._places[row.rewind_to], self.place)))
        return events

    def _compaction(self, removed: Iterable[str]) -> Event:
        for each in list(removed):
            self._places.pop(each, None)
        carried, self._carried = self._carried, []
        return trace.Compacted(None, self._context_tokens, set(self._places.values()), carried)

    def _copy(self, row: Row) -> Iterator[Event]:
        """Yield the events of a copied message.

        The copies of kept messages have their calls and results as parts.
        """
        yield from [trace.Said("summary", row.text)] if row.is_summary else self._words(row)
        for part in () if isinstance(row.content, str) else row.content:
            if call := part.function_call:
                self._copied_calls.append(call)
                yield tools.called(call.id, call.name, call.args)
            elif part.function_response and self._copied_calls:
                yield self._result(self._copied_calls.pop(0), [{"functionResponse": part.function_response}])

    def _message(self, row: Row) -> Iterator[Event]:
        new = row.id not in self._places
        if row.tokens and row.tokens.input and row.id != self._measured and (new or not row.tool_calls):
            self._measured, self._context_tokens, self.model = row.id, row.tokens.input, row.model
            yield trace.Measured(row.tokens.input, late=not new)
        if new:
            trace.remember(self._places, row.id, self.place)
            yield from self._words(row)
        for call in row.tool_calls:
            if call.id not in self._settled:
                trace.remember(self._settled, call.id, False)
                yield tools.called(call.id, call.name, call.args)
            if not self._settled[call.id] and call.status in ("success", "error", "cancelled"):
                self._settled[call.id] = True
                yield self._result(call, call.result)

    def _words(self, row: Row) -> Iterator[Event]:
        if not (text := row.text) or row.type not in ("user", "gemini"):
            if refusal := chat.HOOK_REFUSAL.match(text):
                self._hook_reason = refusal[2].strip()
            for added in row.added_by_hooks:
                yield trace.Reminded(f"hook_context: {trace.reminder_kind(added)}", added)
            return
        if row.prompt and row.prompt.strip() == self._hook_reason:
            yield trace.Said("harness", text)
        elif row.type == "gemini" or row.prompt:
            text, _, added = text.partition("<hook_context>") if row.prompt else (text, "", "")
            yield trace.Said("user" if row.prompt else "agent", text)
            if added:
                yield trace.Reminded(f"hook_context: {trace.reminder_kind(added)}", added)
        elif text.lstrip().startswith("<session_context>"):
            self.directory = found[1] or found[2] if (found := _WORKSPACE.search(text)) else self.directory
            yield trace.Reminded("session_context", text)
        else:
            yield trace.Reminded(trace.reminder_kind(text), text)

    def _result(self, call: Call, parts: object) -> Event:
        text, refused, images = "", call.status in ("error", "cancelled"), 0
        for part in parts if isinstance(parts, list) else ():
            match part:
                case {"functionResponse": {"response": dict(response)}}:
                    text += str(response.get("error") or response.get("output") or "")
                    refused |= "error" in response
                case {"inlineData": _}:
                    images += 1
        trailer = found[0] if (found := _ENDING.search(text[-300:])) else ""
        status = -1 if _SIGNAL.search(trailer) else int(exited[1]) if (exited := _EXIT.search(trailer)) else 0
        beginning = _BEGINNING.match(text)
        return trace.Returned(
            call.id,
            text,
            text[beginning.end() if beginning else 0 : len(text) - len(trailer)],
            tools.effects(call.name, call.args, self.directory, status) if status or not refused else (),
            failed=refused or bool(status),
            cut_off=call.status == "cancelled",
            images=images,
        )
