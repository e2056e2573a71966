"""What a Codex rollout shows of the decision on each call."""

import re
from collections.abc import Iterator
from typing import Any

from vnxd.agents.codex.rows import Payload, Row
from vnxd.agents.transcripts import log
from vnxd.agents.transcripts.calls import Call, CallEnd

_ALLOWED = {
    "CommandExecution": {"completed": True, "failed": True, "declined": False},
    "FileChange": {"completed": True, "failed": True, "declined": False},
    "McpToolCall": {"completed": True},
}
_UNASKED = re.compile(
    r"(?:Script error:\n)?(approval policy is \w+; reject.*|patch rejected: .*by user approval settings)"
)
_object = log.decoder(dict[str, Any])


class Decisions:
    def __init__(self) -> None:
        self._calls: dict[str, Payload] = {}

    def read(self, row: Row) -> Iterator[CallEnd]:
        payload = row.payload
        if payload.item and row.kind in _ALLOWED:
            allowed = _ALLOWED[row.kind].get(payload.item.status or "")
            yield CallEnd(row.at, Call(row.kind, {}, payload.item.id), allowed)
        elif row.kind in ("function_call", "custom_tool_call"):
            self._calls[payload.call_id] = payload
        elif row.kind.endswith("_call_output") and (made := self._calls.pop(payload.call_id, None)):
            last = payload.output[-1] if isinstance(payload.output, list) and payload.output else None
            output = str(last.get("text") if isinstance(last, dict) else payload.output)
            if made.name == "request_user_input":
                answers = _answers(output)
                yield CallEnd(row.at, _call(made), answers is not None, answers=answers or {})
            elif refusal := _UNASKED.match(output):
                yield CallEnd(row.at, _call(made), allowed=False, unasked=refusal[1])


def _call(made: Payload) -> Call:
    """Spell a call as Codex's hooks do."""
    if made.name == "exec_command":
        return Call("Bash", {"command": made.given.get("cmd")}, made.call_id)
    return Call(made.name, {"command": made.input} if made.input else made.given, made.call_id)


def _answers(output: str) -> dict[str, str] | None:
    match _object(output.encode(errors="replace")):
        case {"answers": dict(given)}:
            return {
                key: ", ".join(str(part).removeprefix("user_note: ") for part in each["answers"])
                for key, each in given.items()
                if isinstance(each, dict) and isinstance(each.get("answers"), list)
            }
    return None
