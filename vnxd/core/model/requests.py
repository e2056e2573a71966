"""What an agent's CLI wants a person to decide, and how that was decided."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct


class Request(Struct, frozen=True, kw_only=True):
    """A permission or a question that an agent waits for. Each question of several is a request."""

    id: str
    """Never reused in a home, even for an identical call, and the same after a restart."""
    kind: Literal["permission", "question"]
    tool: str
    text: str
    """Whole, from the hook's payload: the command, the diff, the plan or the question."""
    options: tuple[str, ...] = ()
    """A question's choices, which are numbered from 1. A permission has none."""
    multiple: bool = False
    """More than one of the options may be chosen."""
    fingerprint: str = ""
    """The same for exactly this call in any session and worktree, whatever its description."""
    answerable: bool = True
    """Otherwise only a person at the terminal can answer it."""


class Answer(Struct, frozen=True, kw_only=True):
    """A permission is allowed or refused. A question is refused, or allowed with choices, words or both."""

    allow: bool
    choices: tuple[int, ...] = ()
    """The chosen options, numbered from 1."""
    words: str = ""
    """For the agent: why it is refused, a free answer, or a remark beside a yes or a choice."""


class SettledBy(StrEnum):
    VNXD = "vnxd"
    TERMINAL = "terminal"
    """A person at the terminal."""
    NOBODY = "nobody"
    """It went with its turn or its process, or the CLI or a hook of the user's decided it."""


class Settlement(Struct, frozen=True, kw_only=True):
    """How a request came to an end."""

    request_id: str
    by: SettledBy
    allowed: bool | None = None
    """None if nothing shows which."""
    words: str = ""
    """What was chosen or typed at the terminal."""
    words_lost: bool = False
    """The CLI took vnxd's decision, but had no way to take the words beside it."""


class RefusedCall(Struct, frozen=True, kw_only=True):
    """A call that the CLI refused without asking anyone, as under `dontAsk`, in auto mode or headless."""

    id: str
    tool: str
    text: str
    fingerprint: str
    reason: str
