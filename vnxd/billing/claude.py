"""The requests in a Claude Code transcript."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct

from vnxd.billing.request import Count, Request, RequestReader
from vnxd.host.records import decoder

_SYNTHETIC = "<synthetic>"


class _CacheWrites(Struct, gc=False):
    ephemeral_5m_input_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None


class _Tokens(Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheWrites | None = None
    speed: str | None = None
    iterations: "list[_Tokens] | None" = None
    type: str | None = None
    model: str | None = None

    def request(self, at: float, name: str, model: str | None, main: bool) -> Request:
        written, for_an_hour = self.cache_creation_input_tokens or 0, 0
        if split := self.cache_creation:
            for_an_hour = split.ephemeral_1h_input_tokens or 0
            written = max(written - for_an_hour, split.ephemeral_5m_input_tokens or 0)
        sent, output, read = self.input_tokens, self.output_tokens, self.cache_read_input_tokens
        fast = self.speed == "fast"
        return Request(at, name, model, sent or 0, output or 0, read or 0, written, for_an_hour, main, fast)


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    usage: _Tokens | None = None


class _Attachment(Struct, gc=False):
    came: _Message | None = None
    """The answer to a request of the CLI's own."""


class _Progress(Struct, gc=False):
    message: "_Row | str | None" = None
    """A row of a subagent's. Some versions log it nowhere else, and others in the subagent's file too."""


class _Row(Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str | None = None
    timestamp: datetime | None = None
    is_sidechain: bool | None = None
    message: _Message | None = None
    attachment: _Attachment | None = None
    data: _Progress | None = None


_decode = decoder(_Row)


class ClaudeRequests(RequestReader):
    provider = "claude"

    def __init__(self) -> None:
        self._at = 0.0
        self._model: str | None = None

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        if record.get("type") in ("user", "assistant"):
            return isinstance(record.get("message"), dict)
        return "parentUuid" in record or (record.get("type") == "progress" and "data" in record)

    def feed(self, record: bytes) -> Sequence[Request] | None:
        if record.find(b"input_tokens") < 0:  # On bytes, `in` takes longer.
            return ()
        if not (row := _decode(record)):
            return None
        main = not row.is_sidechain
        if row.data and isinstance(row.data.message, _Row):
            row.data.message.timestamp = row.data.message.timestamp or row.timestamp
            row, main = row.data.message, False
        if row.timestamp:
            self._at = row.timestamp.timestamp()
        if row.attachment and (answer := row.attachment.came) and answer.usage:
            return (answer.usage.request(self._at, row.uuid or "", self._model, False),)
        message = row.message
        if not message or not (tokens := message.usage) or row.type == "user" or message.model == _SYNTHETIC:
            return ()
        name, model = message.id or row.uuid or "", message.model or self._model
        if main:
            self._model = model
        requests = [tokens.request(self._at, name, model, main)]
        for number, step in enumerate(tokens.iterations or ()):
            if step.type == "advisor_message":  # The response's own figures leave it out.
                requests.append(step.request(self._at, name and f"{name} {number}", step.model, False))
        return requests
