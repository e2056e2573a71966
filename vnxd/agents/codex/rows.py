"""The lines of a Codex rollout, as far as vnxd reads them."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from vnxd.agents.transcripts import log


class Tokens(Struct):
    """`input_tokens` includes both kinds of cached token."""

    input_tokens: int = 0
    total_tokens: int = 0


class Count(Struct):
    last_token_usage: Tokens
    total_token_usage: Tokens


class Part(Struct):
    type: str = ""
    text: str = ""


class Item(Struct):
    type: str = ""
    id: str = ""
    content: list[Part] | None = None
    command: list[str] = []
    cwd: str | None = None
    process_id: str | None = None
    status: str | None = None
    exit_code: int | None = None
    changes: dict[str, Any] = {}

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content or ())


class Failure(Struct):
    message: str = ""
    codex_error_info: Any = None


class Payload(Struct):
    type: str = ""
    model: str | None = None
    model_context_window: int | None = None
    usage: Tokens | None = None
    info: Count | None = None
    rate_limits: Any = None
    item: Item | None = None
    last_agent_message: str | None = None
    error: Failure | None = None
    name: str = ""
    call_id: str = ""
    arguments: Any = None
    input: Any = None
    output: Any = None
    cwd: str | None = None
    role: str = ""
    content: list[Part] | None = None
    message: Any = None
    num_turns: int = 0
    success: Any = None
    changes: Any = None
    replacement_history: "list[Payload] | None" = None

    @property
    def given(self) -> dict[str, Any]:
        return _arguments(str(self.arguments).encode(errors="replace")) or {}


class Row(Struct):
    type: str
    timestamp: datetime
    payload: Payload

    @property
    def at(self) -> float:
        return self.timestamp.timestamp()

    @property
    def kind(self) -> str:
        """The most exact name that it has."""
        payload = self.payload
        return (
            payload.item.type
            if payload.item and payload.type == "item_completed"
            else payload.type or self.type
        )


decode = log.decoder(Row)
_arguments = log.decoder(dict[str, Any])
