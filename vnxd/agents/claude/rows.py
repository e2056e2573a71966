"""The lines of a Claude Code transcript, as far as vnxd reads them."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from vnxd.agents.transcripts import log
from vnxd.agents.transcripts.typed import unwrapped
from vnxd.core.model.values import Usage

SYNTHETIC = "<synthetic>"
"""The model of a message that the CLI made up itself."""
_COMMANDS = ("<command-", "<bash-", "[Request interrupted by user")


class Tokens(Struct):
    type: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    iterations: "list[Tokens] | None" = None

    def usage(self) -> Usage:
        return Usage(
            self.input_tokens or 0,
            self.output_tokens or 0,
            self.cache_read_input_tokens or 0,
            self.cache_creation_input_tokens or 0,
        )

    def context(self) -> int | None:
        """Return the size of the context.

        A response made in several iterations reports their sum, but only the last is in the window.
        """
        last = next((each for each in reversed(self.iterations or ()) if each.type == "message"), self)
        usage = last.usage()
        return usage.total - usage.output or None


class Block(Struct):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    tool_use_id: str = ""
    is_error: bool | None = None
    content: msgspec.Raw = msgspec.Raw(b"null")


class Message(Struct):
    id: str | None = None
    model: str | None = None
    usage: Tokens | None = None
    content: str | list[Block] = ""
    stop_reason: str | None = None

    @property
    def blocks(self) -> list[Block]:
        return [Block("text", self.content)] if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks if block.type == "text")


class Came(Struct):
    usage: Tokens | None = None


class Attachment(Struct, rename="camel"):
    type: str = ""
    content: msgspec.Raw = msgspec.Raw(b"")
    filename: Any = None
    path: Any = None
    item_count: Any = None
    is_initial: Any = None
    came: Came | None = None
    prompt: Any = None
    origin: Any = None


class CompactMetadata(Struct, rename="camel"):
    trigger: str = "auto"
    pre_tokens: int | None = None
    preserved_segment: dict[str, Any] | None = None


class Ending(Struct):
    kind: str = ""
    reason: str | None = None


class PromptEnding(Struct, rename="camel"):
    """Why a prompt was not sent to the model."""

    ending: Ending | None = None
    prompt_kept: bool = False


class Row(Struct, rename="camel"):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    cwd: str | None = None
    rendered: msgspec.Raw = msgspec.Raw(b"[]")
    timestamp: datetime | None = None
    is_sidechain: bool = False
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    row_source: str | None = None
    prompt_source: Any = None
    origin: Any = None
    error: Any = None
    quota_limits: Any = None
    tool_use_id: Any = None
    tool_use_result: msgspec.Raw = msgspec.Raw(b"null")
    tool_denial_kind: Any = None
    permission_decision: Any = None
    user_feedback: Any = None
    message: Message | None = None
    attachment: Attachment | None = None
    compact_metadata: CompactMetadata | None = None
    prompt_submit_ending: PromptEnding | None = None

    @property
    def at(self) -> float:
        return self.timestamp.timestamp() if self.timestamp else 0.0

    @property
    def prompt(self) -> str | None:
        """The text, if this is something said to the model and not the CLI's own bookkeeping."""
        if self.attachment and self.attachment.type == "queued_command":
            return self.attachment.prompt if isinstance(self.attachment.prompt, str) else None
        if self.type != "user" or not self.message or self.is_meta or self.is_compact_summary:
            return None
        text = self.message.text
        local = (
            self.row_source == "local" and self.prompt_source != "sdk"
        )  # A headless prompt is `local` too.
        return None if not text or local or text.startswith("<local-command-") else text

    @property
    def typed(self) -> str:
        """The prompt without the wrapping of its pastes, if it came from the keyboard and is no command."""
        origin, prompt = self.attachment.origin if self.attachment else self.origin, self.prompt or ""
        if not isinstance(origin, dict) or origin.get("kind") != "human" or prompt.startswith(_COMMANDS):
            return ""
        return unwrapped(prompt)


decode = log.decoder(Row)
