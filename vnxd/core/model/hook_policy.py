"""What the core wants a session's hooks to answer. It reaches the daemon as an effect."""

from enum import StrEnum
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from vnxd.core.model.words import Words

if TYPE_CHECKING:  # The fleet is slow to import, and `vnxd usage` loads this module with the agents.
    from vnxd.core.model.fleet import Finished


class HandoverRequest(Struct, frozen=True, kw_only=True):
    rotation_id: str
    path: str
    target_tokens: int
    dispatch_id: str | None
    missing_sections: tuple[str, ...] = ()


class Tools(StrEnum):
    FREE = "free"
    HANDOVER_ONLY = "handover_only"
    NONE = "none"
    TIME_UP = "time_up"


class ContextNote(Struct, frozen=True, kw_only=True):
    """Words that a hook adds to the agent's context, once for each key, without starting a turn."""

    key: str
    topic: Literal["briefing", "rules", "digest", "gentle", "strong", "loop", "failed_approach"]
    detail: str = ""
    news: tuple["Finished", ...] = ()
    terminals: tuple[str, ...] = ()
    urgent: bool = False
    """It goes with the next tool call, and does not wait for a prompt."""


class WordsOffer(Struct, frozen=True):
    """Additions that the agent's next tool call is to bring. A hook gives each once in a round."""

    dispatch_id: str
    words: tuple[Words, ...]
    round: str
    beside_prompt: bool = False
    """They belong to the prompt that is on its way, whose hook gives them if its paste would alter them."""


class HookPolicy(Struct, frozen=True, kw_only=True):
    """What the hooks answer, for one session, until the next policy."""

    terminal: str
    launch: int
    session_id: str
    veto_compaction: bool
    tools: Tools = Tools.FREE
    request: HandoverRequest | None = None
    told: bool = False
    gate: HandoverRequest | None = None
    """Queueing work is denied until this handover is written."""
    notes: tuple[ContextNote, ...] = ()
    offer: WordsOffer | None = None
