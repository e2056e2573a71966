"""What the daemon sees of an agent.

A reading is a level, not an event: it says how things stand, and can be taken again after a
restart. So the core need not remember what it was told, and a missed moment loses nothing.
"""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from vnxd.core.model.loops import CallHistory
from vnxd.core.model.requests import RefusedCall, Request, Settlement
from vnxd.core.model.values import Usage
from vnxd.core.model.words import Typed
from vnxd.core.reasons import Reason


class Activity(StrEnum):
    STARTING = "starting"
    IDLE = "idle"
    """The last turn is over, no background subagent runs, and the figures include that turn."""
    BUSY = "busy"
    DIALOG = "dialog"
    CLEARED = "cleared"
    """The last reading of a session that gave way to another in the same process."""
    EXITED = "exited"


class Outcome(StrEnum):
    ANSWERED = "answered"
    INTERRUPTED = "interrupted"
    UNKNOWN = "unknown"
    """The agent is at rest, and nothing shows how its turn ended."""
    USAGE_LIMIT = "usage_limit"
    LOGIN = "login"
    API_ERROR = "api_error"
    CONTEXT_FULL = "context_full"


class Remark(Struct, frozen=True):
    """One message of the agent's, and what came before its next."""

    text: str
    then_worked: bool = False
    """It called a tool."""
    then_asked: bool = False
    """vnxd asked it for a Result line."""
    ended_turn: bool = False
    """The agent meant to stop here. If more follows, a hook of the user's sent it back."""


class Turn(Struct, frozen=True):
    """How a turn ended."""

    outcome: Outcome
    message: str = ""
    resets_at_utc: float | None = None
    earlier: tuple[Remark, ...] = ()
    """What the agent said before `message`, since vnxd's latest prompt but for a request for its result."""

    @property
    def replies(self) -> tuple[str, ...]:
        """The answer to the prompt, and then the answer to each hook that sent the agent back."""
        return (*(each.text for each in self.earlier if each.ended_turn), self.message)

    @property
    def whole(self) -> str:
        return "\n".join((*(each.text for each in self.earlier), self.message))


class RefusedPrompt(Struct, frozen=True):
    """A prompt of vnxd's that a hook of the user's kept from the model."""

    ref: int
    reason: str
    kept: bool = False
    """Its text stays in the conversation, and the model would get it with the next prompt."""


class UsageWindow(Struct, frozen=True):
    """One of a subscription's limits, as of the session's latest request. The whole account shares it."""

    name: str
    """`five_hour`, `seven_day`, or the CLI's own name for another."""
    used_pct: float
    resets_at_utc: float
    length_seconds: float | None = None


def full_until(windows: Iterable[UsageWindow], after_utc: float = 0) -> float | None:
    """Return when the last of the full windows resets, if that is after this time."""
    resets = (each.resets_at_utc for each in windows if each.used_pct >= 100)
    return max((each for each in resets if each > after_utc), default=None)


class Compaction(Struct, frozen=True):
    trigger: str
    tokens_before: int | None


class Reading(Struct, frozen=True, kw_only=True):
    launch: int
    activity: Activity
    session_id: str | None = None
    transcript_path: str | None = None
    model: str | None = None
    model_window: int | None = None
    context_tokens: int | None = None
    first_context_tokens: int | None = None
    cache_expires_at_utc: float | None = None
    """When the prompt cache drops the conversation, unless another request comes first."""
    unreadable: bool = False
    """The model has answered, and the log gives no figure for it."""
    usage: Usage = Usage()
    cost_usd: float | None = None
    unpriced_model: str | None = None
    """A model that it uses or is about to, for which neither a price list nor the CLI gives a cost."""
    usage_windows: tuple[UsageWindow, ...] = ()
    """Those that had not reset by its latest response. An API key has none."""
    usage_windows_at_utc: float = 0.0
    """The time of the request that gave them."""
    compactions: tuple[Compaction, ...] = ()
    turns: int = 0
    """Responses with something to say: not those that only think or call a tool."""
    transcript_bytes: int = 0
    response_seconds: float | None = None
    """The median time of a model request in the latest dispatch, without tools, people or retries."""
    rot_pct: float | None = None
    """The share of the conversation that is dead weight. It trails the other figures."""
    calls: CallHistory = CallHistory()
    heard: frozenset[str] = frozenset()
    """The keys of the context notes that a hook has put before the model."""
    words: frozenset[str] = frozenset()
    """The ids of the additions to a dispatch that the model has had since its context was last compacted."""
    dropped_words: frozenset[str] = frozenset()
    """The ids of those that its CLI has taken out of the conversation again."""
    typed: tuple[Typed, ...] = ()
    """The latest prompts that a person has typed."""
    delegating: bool = False
    """A subagent is at work whose hooks cannot be told from the agent's own."""
    swallowed: int = 0
    """How often an addition has gone to such a subagent or been dropped, so that a hook must repeat it."""
    acknowledged: tuple[int, ...] = ()
    """The references of the latest of vnxd's prompts that this session took."""
    refused_prompt: RefusedPrompt | None = None
    """The latest of vnxd's prompts, if it was refused."""
    sent_back: Turn | None = None
    """The turn under way as it stood when a hook sent the agent back, if it has called a tool since."""
    send_backs: int = 0
    """How often in a row a hook has sent the agent back in this turn, with no tool call in between."""
    turn: Turn | None = None
    """The latest turn, unless one is under way."""
    refusal: Turn | None = None
    """The provider is refusing the turn under way, and the CLI will not end it by itself."""
    told: str | None = None
    """The rotation whose handover request a hook has put before the model."""
    denials: int = 0
    """Tool calls refused for that rotation."""
    background: tuple[str, ...] = ()
    """The commands that the agent has left running."""
    background_is_new: bool = False
    """It started one of them during its latest dispatch."""
    timers: tuple[str, ...] = ()
    """What the agent has set up that will prompt it later: timers, monitors and teammates."""
    woke_itself: bool = False
    """The CLI itself began the latest turn, in a conversation that no person has taken up."""
    requests: tuple[Request, ...] = ()
    """What it waits for a person to decide, oldest first. A trust or login dialog is only an obstacle."""
    settled: tuple[Settlement, ...] = ()
    """How its latest requests ended. A request leaves `requests` in the reading in which it appears here."""
    refused_calls: tuple[RefusedCall, ...] = ()
    """The latest calls that the CLI refused without asking."""
    progress: int = 0
    """Changes whenever the agent shows any sign of life."""
    obstacle: Reason | None = None
    """What stands between vnxd and the input box: a dialog, a draft, copy mode, someone typing."""
    attended_at_utc: float | None = None
    """The latest input from a person who is still attached."""
    blind: bool = False
    """The evidence is damaged, so the lack of an acknowledgement proves nothing."""
    exit: Reason | None = None

    @property
    def context_full(self) -> bool:
        return self.turn is not None and self.turn.outcome is Outcome.CONTEXT_FULL

    @property
    def unmeasured(self) -> bool:
        """Whether the model has answered, and the log gives no token figures."""
        answered = self.turn is not None and self.turn.outcome is Outcome.ANSWERED
        return self.unreadable or (
            answered and self.activity is Activity.IDLE and self.first_context_tokens is None
        )

    @property
    def over(self) -> bool:
        """Whether this is the last reading of its session."""
        return self.activity in (Activity.CLEARED, Activity.EXITED)
