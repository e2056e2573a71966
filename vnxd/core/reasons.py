"""The reasons that receipts and `status` give, and the table of what follows when an agent's process ends.

A member's value is its name in lower case. That is what the ledger holds, so none may be renamed.
"""

from enum import Enum, StrEnum, auto
from typing import NamedTuple, Self

from msgspec import Struct


class Code(StrEnum):
    """A reason as the ledger spells it. One that this version does not know is kept, so the ledger opens."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        member = str.__new__(cls, value)
        member._name_, member._value_ = "UNKNOWN", str(value)
        return member


class Cause(Code):
    """What has ended, stopped or restarted an agent, a dispatch, a check or a rotation."""

    # vnxd ends an agent on purpose.
    ROTATION = auto()
    CLEAR_UNCONFIRMED = auto()
    LAUNCH_INTERRUPTED = auto()
    FRESH = auto()
    LANE_CLOSED = auto()
    RETIRED = auto()
    WORKSPACE_CHANGED = auto()
    PROVIDER_CHANGED = auto()
    STOPPED = auto()
    SHUTDOWN = auto()
    RESTART = auto()
    CANCELLED = auto()
    TIMEOUT = auto()
    OVERRUN = auto()
    LOOP = auto()
    DISPATCH_BUDGET = auto()
    DAILY_BUDGET = auto()
    UNANSWERED = auto()
    MODEL_UNPRICED = auto()
    DISPATCH_UNPRICED = auto()
    FAILOVER = auto()
    WORKSPACE_ERROR = auto()
    VALIDATION_FAILED = auto()
    FRESH_SESSION_TOO_FULL = auto()
    LEDGER_DAMAGED = auto()
    CLI_UNAVAILABLE = auto()
    CLI_MISSING = auto()
    # An agent crashes.
    AGENT_EXITED = auto()
    TERMINAL_LOST = auto()
    LAUNCH_FAILED = auto()
    START_TIMEOUT = auto()
    STALLED = auto()
    UNRESPONSIVE = auto()
    DELIVERY_UNKNOWN = auto()
    SUPERVISION_FAILED = auto()
    CRASH_LOOP = auto()
    # An agent cannot go on.
    USAGE_LIMIT = auto()
    API_ERROR = auto()
    LOGIN = auto()
    INTERRUPTED = auto()
    END_UNKNOWN = auto()
    DIALOG = auto()
    DRAFT = auto()
    COPY_MODE = auto()
    TYPING = auto()
    ATTACHED = auto()
    REDRAWING = auto()
    PROMPT_REFUSED = auto()
    # A dispatch is held, queued again or ended.
    HOLD = auto()
    BLOCKED = auto()
    NO_RESULT = auto()
    BACKGROUND_TIMEOUT = auto()
    ACCEPTED = auto()
    REPORTED_FAILED = auto()
    CHECK_FAILED = auto()
    CHECKS_FAILED = auto()
    TOLD = auto()
    CHECK_ERROR = auto()
    DEPENDENCY_FAILED = auto()
    INSTRUCTION_MISSING = auto()
    INTERRUPTED_TOO_OFTEN = auto()
    SESSION_CLEARED = auto()
    MERGE_CONFLICT = auto()
    MERGE_UNRESOLVED = auto()
    SIDE_DROPPED = auto()
    BRANCH_IN_USE = auto()
    NO_SUCH_BASE = auto()
    SUBMODULE_MISSING = auto()
    CLAIM_LOST = auto()
    HANDED_BACK = auto()
    # A check does not pass.
    EXIT_STATUS = auto()
    LOW_SCORE = auto()
    CANNOT_RUN = auto()
    NO_NUMBER = auto()
    WRONG_CODE = auto()
    NO_WORKTREE = auto()
    TESTS_CHANGED = auto()
    CHANGES_REQUESTED = auto()
    NO_VERDICT = auto()
    # A handover is taken without the agent's help, or a rotation is called off.
    CONTEXT_FULL = auto()
    IGNORED = auto()
    SALVAGED = auto()
    ROTATION_INTERRUPTED = auto()
    HANDOVER_STALE = auto()
    COOLDOWN = auto()
    # A fork, or one of its branches, stops.
    BUDGET_SPENT = auto()
    CUT_SHORT = auto()
    NEVER_SCORED = auto()
    FORKED = auto()
    LOST = auto()
    CHAT_LOST = auto()
    UNMEASURED = auto()
    # A landing is held, waits, or has nothing to do.
    UNVERIFIED = auto()
    PREDECESSOR_NOT_LANDED = auto()
    BRANCH_DELETED = auto()
    RED_BASE = auto()
    MOVED_BY_HAND = auto()
    MERGED_BY_HAND = auto()
    NO_CHANGES = auto()
    TRIED_AGAIN = auto()


class Reason(Struct, frozen=True):
    """A cause, as a code for programs and a sentence for people."""

    code: Cause
    detail: str = ""


class Fate(Enum):
    """What becomes of a dispatch whose agent's process has ended."""

    STAYS = auto()
    """It keeps its terminal, and goes to the next process there."""
    REQUEUED = auto()
    INTERRUPTED = auto()
    """It is queued again, and that counts towards `limits.interruptions`."""
    HELD = auto()
    FAILED = auto()
    CANCELLED = auto()


class Aftermath(NamedTuple):
    """What follows the end of an agent's process."""

    dispatch: Fate = Fate.INTERRUPTED
    rotation_goes_on: bool = False
    stays_limited: bool = False
    """The terminal gets no new process until its provider may be tried again."""
    trips_breaker: bool = False
    agent_at_fault: bool = False


AGENT_ENDS: dict[Cause, Aftermath] = {
    Cause.ROTATION: Aftermath(rotation_goes_on=True),
    Cause.CLEAR_UNCONFIRMED: Aftermath(rotation_goes_on=True),
    Cause.LAUNCH_INTERRUPTED: Aftermath(Fate.STAYS, rotation_goes_on=True),
    Cause.CLI_UNAVAILABLE: Aftermath(Fate.STAYS, rotation_goes_on=True),
    Cause.CLI_MISSING: Aftermath(Fate.REQUEUED, trips_breaker=True),
    Cause.FRESH: Aftermath(Fate.STAYS),
    Cause.LANE_CLOSED: Aftermath(),
    Cause.WORKSPACE_CHANGED: Aftermath(),
    Cause.PROVIDER_CHANGED: Aftermath(),
    Cause.OVERRUN: Aftermath(),
    Cause.LEDGER_DAMAGED: Aftermath(),
    Cause.RETIRED: Aftermath(Fate.REQUEUED),
    Cause.STOPPED: Aftermath(Fate.REQUEUED),
    Cause.SHUTDOWN: Aftermath(Fate.REQUEUED),
    Cause.RESTART: Aftermath(Fate.REQUEUED),
    Cause.DAILY_BUDGET: Aftermath(Fate.REQUEUED),
    Cause.DISPATCH_BUDGET: Aftermath(Fate.HELD),
    Cause.LOOP: Aftermath(Fate.HELD),
    Cause.UNANSWERED: Aftermath(Fate.HELD),
    Cause.PROMPT_REFUSED: Aftermath(Fate.HELD),
    Cause.DISPATCH_UNPRICED: Aftermath(Fate.HELD),
    Cause.MODEL_UNPRICED: Aftermath(Fate.REQUEUED, trips_breaker=True),
    Cause.CANCELLED: Aftermath(Fate.CANCELLED),
    Cause.TIMEOUT: Aftermath(Fate.FAILED),
    Cause.USAGE_LIMIT: Aftermath(Fate.REQUEUED, stays_limited=True),
    Cause.FAILOVER: Aftermath(Fate.REQUEUED, stays_limited=True),
    Cause.API_ERROR: Aftermath(stays_limited=True),
    Cause.LOGIN: Aftermath(stays_limited=True),
    Cause.WORKSPACE_ERROR: Aftermath(Fate.REQUEUED, trips_breaker=True),
    Cause.VALIDATION_FAILED: Aftermath(trips_breaker=True),
    Cause.FRESH_SESSION_TOO_FULL: Aftermath(trips_breaker=True),
    Cause.AGENT_EXITED: Aftermath(agent_at_fault=True),
    Cause.LAUNCH_FAILED: Aftermath(agent_at_fault=True),
    Cause.START_TIMEOUT: Aftermath(agent_at_fault=True),
    Cause.STALLED: Aftermath(agent_at_fault=True),
    Cause.UNRESPONSIVE: Aftermath(agent_at_fault=True),
    Cause.TERMINAL_LOST: Aftermath(),
    Cause.DELIVERY_UNKNOWN: Aftermath(),
    Cause.SUPERVISION_FAILED: Aftermath(),
}
"""A receipt that ends an agent for a cause that is not here is refused before it is written."""


def aftermath(ending: Reason) -> Aftermath:
    """Look up what follows this end. A stored ledger may have a cause that the table lacks."""
    return AGENT_ENDS.get(ending.code, Aftermath())


class RotationCause(Code):
    """Why a session should be replaced."""

    CONTEXT = auto()
    HARD_LIMIT = auto()
    CONTEXT_FULL = auto()
    FORECAST = auto()
    IDLE = auto()
    MANUAL = auto()
    MAX_AGE = auto()
    GOVERNANCE = auto()
    LOW_SCORE = auto()
    QUALITY_DECLINING = auto()
    RESPONSES_SLOW = auto()
    ROT = auto()
    LOOP = auto()
    QUOTA = auto()
    TURNS = auto()
    SIZE = auto()
    UNANSWERED = auto()
    DRAIN = auto()


WITHOUT_SUCCESSOR = (RotationCause.UNANSWERED, RotationCause.DRAIN)
"""For these a handover is taken as in a rotation, but the agent is then ended and not replaced."""


class Placing(Code):
    """Why a dispatch goes to the terminal that it does."""

    PREFERRED = auto()
    GROUP = auto()
    STARVING = auto()
    WARM_UP = auto()
    FITS = auto()
    EMPTIEST = auto()
    LEAST_RECENT = auto()
    LANE = auto()
    FORK = auto()
    REVIEW = auto()


class SessionOrigin(Code):
    """How a session began."""

    LAUNCHED = auto()
    CLEARED = auto()


class OtherSpend(Code):
    """What tokens were spent on, where that is no dispatch's own turn."""

    ROTATION = auto()
    SESSION_ENDED = auto()
    OUTSIDE_DISPATCH = auto()


class Recovery(Code):
    """Why a terminal is no longer waiting, limited or down."""

    MANUAL = auto()
    ATTENDED = auto()
    ACTIVE = auto()
    RETRY = auto()
    BREAKER_EXPIRED = auto()
    CLI_BACK = auto()
    ANSWERED = auto()


class AskEnd(Code):
    """Why an agent no longer waits for an ask."""

    DELIVERED = auto()
    OVERTAKEN = auto()
    """A person at the terminal was quicker than the recorded answer."""
    WITHDRAWN = auto()


class Rejection(Code):
    """Why a file cannot be a dispatch."""

    BACKLOG = auto()
    BAD_FIELD = auto()
    BAD_FORK = auto()
    BAD_FRONT_MATTER = auto()
    BAD_SYNTAX = auto()
    DUPLICATE = auto()
    EMPTY = auto()
    NO_CLUSTER = auto()
    NO_SUCH_CHECK = auto()
    NO_SUCH_TERMINAL = auto()
    NOT_A_FILE = auto()
    NOT_TEXT = auto()
    QUEUE_FULL = auto()
    TOO_LARGE = auto()
    UNKNOWN_FIELD = auto()
    UNREADABLE = auto()


class WaitCode(Code):
    """What a dispatch or a rotation waits for."""

    # A dispatch waits.
    HELD = auto()
    UNSERVABLE = auto()
    DEPENDENCY = auto()
    UNKNOWN_DEPENDENCY = auto()
    DEPENDENCY_CYCLE = auto()
    DEPENDENCY_FAILED = auto()
    NOT_BEFORE = auto()
    HANDOVER = auto()
    WORKSPACE = auto()
    FORK = auto()
    REPORTING = auto()
    LANE_FULL = auto()
    WARM_UP = auto()
    TERMINAL_STARTING = auto()
    TERMINAL_BUSY = auto()
    NO_TERMINAL_IN_SERVICE = auto()
    DAEMON_NOT_RUNNING = auto()
    # A terminal is out of service.
    NO_SUCH_TERMINAL = auto()
    TERMINAL_DOWN = auto()
    TERMINAL_PAUSED = auto()
    TERMINAL_WAITING = auto()
    TERMINAL_LIMITED = auto()
    TERMINAL_ROTATING = auto()
    TERMINAL_RESTARTING = auto()
    ROTATION_DUE = auto()
    # A shared dispatch waits.
    PUBLISHING = auto()
    CANCELLING = auto()
    RUNNING = auto()
    HOST_SILENT = auto()
    NO_FREE_HOST = auto()
    DEPENDENCY_AT_ORIGIN = auto()
    # A rotation waits.
    BOUNDARY = auto()
    ATTENDED = auto()
    COOLDOWN = auto()
    SLOT = auto()
    OBSERVE_MODE = auto()
    NUDGE_MODE = auto()
    # Either waits.
    GROUP = auto()
    PAUSED = auto()
    BUDGET = auto()
    QUOTA = auto()


class Wait(Struct, frozen=True):
    """What something waits for, as a code for programs and a sentence for people."""

    code: WaitCode
    detail: str = ""


FOR_A_PERSON = (WaitCode.HELD, WaitCode.UNSERVABLE, WaitCode.UNKNOWN_DEPENDENCY, WaitCode.DEPENDENCY_CYCLE)
"""The waits of a dispatch that time alone will not end."""
