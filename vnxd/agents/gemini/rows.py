"""The lines of a Gemini chat file, as far as vnxd reads them. Each is a message or an operation."""

from datetime import datetime
from typing import Any

from msgspec import Struct, field

from vnxd.agents.transcripts import log


class Tokens(Struct):
    input: int = 0
    """With what was read from the cache."""


class Call(Struct):
    id: str = ""
    name: str = ""
    args: dict[str, Any] = {}
    status: str = ""
    result: Any = None
    timestamp: datetime | None = None


class Part(Struct, rename="camel"):
    text: str = ""
    thought: bool = False
    function_call: Call | None = None
    function_response: Any = None


class Patch(Struct, rename="camel"):
    remove_ids: list[str] = []


class Row(Struct, rename="camel"):
    id: str = ""
    type: str = ""
    timestamp: datetime | None = None
    content: str | list[Part] = ""
    display_content: str | list[Part] = ""
    tokens: Tokens | None = None
    model: str | None = None
    tool_calls: list[Call] = []
    patch: Patch | None = field(name="$patch", default=None)
    rewind_to: str | None = field(name="$rewindTo", default=None)

    @property
    def at(self) -> float:
        return self.timestamp.timestamp() if self.timestamp else 0.0

    @property
    def text(self) -> str:
        content = self.content
        return (
            content
            if isinstance(content, str)
            else "".join(part.text for part in content if not part.thought)
        )

    @property
    def prompt(self) -> str | None:
        """The text, if this is something said to the model and not the CLI's own bookkeeping."""
        own = self.text.lstrip().startswith(("<session_context>", "System: ")) or self.is_summary
        return self.text if self.type == "user" and self.text and not own else None

    @property
    def typed(self) -> str:
        """The prompt as it stood in the input box, unless it was a command. Files come as further parts."""
        content = self.display_content or self.content
        shown = content if isinstance(content, str) else content[0].text if content else ""
        return "" if shown.startswith("/") and not self.text.startswith("/") else shown

    @property
    def results(self) -> str:
        """The results of tool calls that it gives the model, with what hooks have added to them."""
        parts = () if isinstance(self.content, str) else self.content
        return "".join(str(each.function_response) for each in parts if each.function_response)

    @property
    def added_by_hooks(self) -> list[str]:
        """What hooks have added to those results. The call's own record does not have it."""
        found = []
        for part in () if isinstance(self.content, str) else self.content:
            match part.function_response:
                case {"response": {"output": str(output)}} if "<hook_context>" in output:
                    found.append(output.rpartition("<hook_context>")[2].partition("</hook_context>")[0])
        return found

    @property
    def is_summary(self) -> bool:
        if self.type != "user" or "<state_snapshot>" not in self.text:
            return False
        return not self.text.startswith("[vnxd #")


decode = log.decoder(Row)


class Compression:
    """Recognises the lines of a compression: a summary, a copy of each kept message, and a removal."""

    def __init__(self) -> None:
        self._open = False

    def includes(self, row: Row) -> bool:
        included = row.is_summary or (self._open and not row.tokens)
        self._open = included and not row.patch
        return included
