"""The requests in a Codex rollout.

Recent versions write a `token_usage_record` for each. Older ones have only `token_count` events, which have
no id, come again whenever the rate limits are refreshed, and are copied into a fork under new times.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from vnxd.billing.request import Count, Request, RequestReader
from vnxd.host.records import decoder

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "token_usage_record")
_WANTED = re.compile(rb'"(token_count|token_usage_record|turn_context|session_meta|thread_settings_applied)"')
_EVENTS = (b"token_count", b"thread_settings_applied")
_NAMED = re.compile(rb'"type":"(?:response_item|event_msg)","payload":{"type":"(\w+)"')
"""Most lines begin so, and then their long text need not be searched."""
_HEAD_BYTES = 200
_COPY_SECONDS = 1.0
"""A fork's copies follow its first line, and each other, sooner than a model could answer."""


class _Tokens(Struct, frozen=True):
    """`input_tokens` includes both kinds of cached token, and `output_tokens` the reasoning."""

    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0

    def __sub__(self, other: "_Tokens") -> "_Tokens":
        return _Tokens(*(max(0, a - b) for a, b in zip(astuple(self), astuple(other), strict=True)))


class _Info(Struct):
    last_token_usage: _Tokens | None = None
    total_token_usage: _Tokens | None = None


class _ThreadSettings(Struct):
    service_tier: str | None = None


class _Payload(Struct):
    type: str = ""
    model: str | None = None
    response_id: str | None = None
    usage: _Tokens | None = None
    info: _Info | None = None
    forked_from_id: str | None = None
    source: Any = None
    thread_settings: _ThreadSettings | None = None


class _Row(Struct):
    type: str
    timestamp: datetime
    payload: _Payload


_decode = decoder(_Row)


class CodexRequests(RequestReader):
    provider = "codex"

    def __init__(self) -> None:
        self._model: str | None = None
        self._main = True
        self._fast = self._has_records = self._opened = False
        self._total = _Tokens()
        self._copied_at: float | None = None
        """The time of the latest line that a fork has copied from its parent, while more may follow."""

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return record.get("type") in _KINDS and isinstance(record.get("payload"), dict)

    def feed(self, record: bytes) -> Sequence[Request] | None:
        named = _NAMED.search(record, 0, _HEAD_BYTES)
        if (named and named[1] not in _EVENTS) or (not named and not _WANTED.search(record)):
            return ()
        if not (row := _decode(record)):
            return None
        payload, at = row.payload, row.timestamp.timestamp()
        if row.type == "session_meta":
            self._open(payload, at)
        elif row.type == "turn_context":
            self._model = payload.model or self._model
        elif payload.thread_settings:
            self._fast = payload.thread_settings.service_tier in ("priority", "fast")
        elif row.type == "token_usage_record" and payload.usage:
            self._has_records = True
            return (self._request(at, payload.response_id or "", payload.model, payload.usage),)
        elif payload.type == "token_count" and payload.info and not self._has_records:
            return self._counted(at, payload.info)
        return ()

    def _open(self, meta: _Payload, at: float) -> None:
        """Take in a session's first line. A second such line is the parent's, and begins its history."""
        if meta.forked_from_id or self._opened:
            self._copied_at = at
        if not self._opened:
            self._opened, self._main = True, not (isinstance(meta.source, dict) and "subagent" in meta.source)

    def _counted(self, at: float, count: _Info) -> Sequence[Request]:
        before, total = self._total, count.total_token_usage
        self._total = total or before
        if self._copied_at is not None and at - self._copied_at < _COPY_SECONDS:
            self._copied_at = max(at, self._copied_at)
            return ()
        self._copied_at = None
        if total == before:
            return ()
        tokens = count.last_token_usage or self._total - before
        name = f"{at} {self._total.input_tokens} {tokens.input_tokens} {tokens.output_tokens}"
        return (self._request(at, name, None, tokens),)

    def _request(self, at: float, name: str, model: str | None, tokens: _Tokens) -> Request:
        read, written = tokens.cached_input_tokens, tokens.cache_write_input_tokens
        counts = max(0, tokens.input_tokens - read - written), tokens.output_tokens, read, written, 0
        return Request(at, name, model or self._model, *counts, self._main, self._fast)
