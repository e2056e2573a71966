"""The requests in a Gemini chat file. Older versions write one JSON object, and recent ones JSON lines."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct, field

from vnxd.billing.request import Count, Request, RequestReader
from vnxd.host.records import decoder


class _Tokens(Struct):
    """`input` includes `cached`."""

    input: Count | None = None
    output: Count | None = None
    cached: Count | None = None
    thoughts: Count | None = None
    tool: Count | None = None


class _Row(Struct):
    id: str = ""
    kind: str | None = None
    timestamp: datetime | None = None
    model: str | None = None
    tokens: _Tokens | None = None
    messages: "list[_Row]" = []
    update: "_Row | None" = field(name="$set", default=None)


_decode = decoder(_Row)


class GeminiRequests(RequestReader):
    provider = "gemini"

    def __init__(self) -> None:
        self._at = 0.0
        self._model: str | None = None
        self._main = True

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return "projectHash" in record or (
            record.get("type") in ("user", "gemini") and {"id", "content"} <= record.keys()
        )

    def feed(self, record: bytes) -> Sequence[Request] | None:
        if record.find(b'"tokens"') < 0 and record.find(b'"projectHash"') < 0:
            return ()
        if not (row := _decode(record)):
            return None
        self._main &= row.kind != "subagent"
        messages = (row, *(row.update or row).messages)
        return [self._request(each, each.tokens) for each in messages if each.tokens]

    def _request(self, message: _Row, tokens: _Tokens) -> Request:
        self._at = message.timestamp.timestamp() if message.timestamp else self._at
        self._model, cached = message.model or self._model, tokens.cached or 0
        sent = max(0, (tokens.input or 0) - cached) + (tokens.tool or 0)
        output = (tokens.output or 0) + (tokens.thoughts or 0)
        return Request(self._at, message.id, self._model, sent, output, cached, main=self._main)
