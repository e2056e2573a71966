"""What a Gemini chat file shows of the decision on each call."""

import re
from collections.abc import Iterator
from typing import Any

from vnxd.agents.gemini.rows import Row
from vnxd.agents.transcripts import log
from vnxd.agents.transcripts.calls import Call, CallEnd

_UNASKED = re.compile(
    r'.*denied by policy.*|Tool "(?:run_shell_command|write_file|replace|web_fetch)" not found'
)
"""Headless, Gemini takes away the tools that would need a confirmation."""
_object = log.decoder(dict[str, Any])


def read(row: Row) -> Iterator[CallEnd]:
    for made in row.tool_calls:
        match made.result:
            case [{"functionResponse": {"response": dict(response)}}, *_] if made.timestamp:
                error, asks = str(response.get("error", "")), made.name == "ask_user"
                unasked = _UNASKED.match(error) if made.status == "error" else None
                output = _object(str(response.get("output")).encode(errors="replace")) if asks else None
                answers = given if isinstance(given := (output or {}).get("answers"), dict) else {}
                refused = bool(unasked) or "User denied" in error
                yield CallEnd(
                    made.timestamp.timestamp(),
                    Call(made.name, made.args, made.id),
                    allowed=None if made.status == "cancelled" and not refused else not refused,
                    answers={key: str(each) for key, each in answers.items()},
                    unasked=unasked[0] if unasked else "",
                )
