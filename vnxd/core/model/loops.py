"""An agent's repetition of its own calls, as it is seen and as the ledger has it."""

from typing import Literal

from msgspec import Struct

LoopStep = Literal["tell", "rotate", "hold"]


class Repetition(Struct, frozen=True, kw_only=True):
    """The agent's latest calls, each of which it had made shortly before with the same result."""

    count: int
    """How many such calls in a row it has made since its files were last in a new state."""
    calls: tuple[str, ...]
    """The different ones among them, each in a line."""
    failure: str = ""
    """The end of what the last failing one printed."""


class CallHistory(Struct, frozen=True, kw_only=True):
    """What a session's tool calls show of its progress."""

    finished: int = 0
    prompt_ref: int = 0
    """The latest of vnxd's prompts that came before them."""
    varied: int = 0
    """New calls or results since its prompt, or since it last kept repeating itself."""
    repetition: Repetition | None = None
    trees: tuple[str, ...] = ()
    """Fingerprints of the states in which its files were lately seen, the present one last."""


class Loop(Struct, frozen=True, kw_only=True):
    """The latest step taken against a loop, from which the dispatch has not yet made progress."""

    step: LoopStep
    seq: int
    detail: str
    session_id: str | None
    calls_finished: int
    trees: tuple[str, ...]
