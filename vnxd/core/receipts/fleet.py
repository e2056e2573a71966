"""Receipts about the daemon and its terminals."""

from vnxd.core.model.values import Arm
from vnxd.core.reasons import Cause, Reason, Recovery, SessionOrigin
from vnxd.core.receipts.base import Metered, Receipt


class DaemonStarted(Receipt, frozen=True, kw_only=True):
    """The daemon has read the ledger and taken charge of these terminals, and of the other lanes' `slots`."""

    pid: int
    version: str
    terminals: list[str]
    slots: list[str] = []


class DaemonReloaded(Receipt, frozen=True, kw_only=True):
    """New settings are in force."""

    terminals: list[str]
    slots: list[str] = []


class DaemonStopped(Receipt, frozen=True, kw_only=True):
    """The daemon stopped cleanly."""


class LedgerRepaired(Receipt, frozen=True, kw_only=True):
    """The line before this one is a torn write. It was closed with a newline and counts for nothing."""

    fragment_bytes: int


class LedgerDamageAccepted(Receipt, frozen=True, kw_only=True):
    """A person chose to go on past damaged lines. Every unfinished dispatch is held for review."""

    lines: list[int]

    @property
    def why(self) -> Reason:
        return Reason(Cause.LEDGER_DAMAGED, "the ledger was damaged, so it may have run already")


class DispatchingPaused(Receipt, frozen=True, kw_only=True):
    """No new work goes to this terminal, or to any if none is named."""


class DispatchingResumed(Receipt, frozen=True, kw_only=True):
    """The pause of this terminal is over, or every pause if none is named."""


class TerminalLaunched(Receipt, frozen=True, kw_only=True):
    """An agent process is being started, in a worktree of its own if `worktree`."""

    provider: str
    model: str | None = None
    worktree: bool = False
    arm: Arm | None = None
    control_pct: float | None = None
    """These two are of the draw for its session: the outcome, and the chance of `control`."""


class SessionStarted(Receipt, frozen=True, kw_only=True):
    """The agent has reported a new conversation."""

    reason: SessionOrigin | None = None
    session_id: str
    transcript_path: str | None
    provider: str
    model: str | None = None
    arm: Arm | None = None


class TerminalEnding(Receipt, frozen=True, kw_only=True):
    """vnxd is ending the agent process and its children on purpose."""

    reason: Cause


class TerminalCrashed(Receipt, frozen=True, kw_only=True):
    """The agent process died, never came up, or stopped responding."""

    reason: Cause
    crashes: int
    retry_in_seconds: float


class TerminalStopped(Receipt, frozen=True, kw_only=True):
    """Nothing is left of the agent process."""

    reason: Cause | None = None


class TerminalDown(Receipt, frozen=True, kw_only=True):
    """A breaker has tripped. The terminal stays off until it expires, or until `vnxd restart`."""

    reason: Cause
    retry_in_seconds: float


class TerminalReset(Receipt, frozen=True, kw_only=True):
    """The breaker is closed again."""

    reason: Recovery | None = None


class TerminalWaiting(Receipt, frozen=True, kw_only=True):
    """The terminal needs a person. `detail` has what its screen shows."""

    reason: Cause


class TerminalLimited(Metered, frozen=True, kw_only=True):
    """The provider refused a request. The terminal tries again by itself."""

    reason: Cause
    refusals: int
    retry_in_seconds: float


class TerminalResumed(Receipt, frozen=True, kw_only=True):
    """The terminal is no longer waiting or limited."""

    reason: Recovery | None = None
    prompted: bool = False


class TurnUnconfirmed(Receipt, frozen=True, kw_only=True):
    """The agent came to rest, and nothing shows how its turn ended. It is prompted again."""


class TranscriptMoved(Receipt, frozen=True, kw_only=True):
    """The CLI has moved the session's transcript, or has named it late."""

    transcript_path: str


class DeliveryUnconfirmed(Receipt, frozen=True, kw_only=True):
    """The agent did not acknowledge a prompt in time."""


class PromptRefused(Receipt, frozen=True, kw_only=True):
    """A hook of the user's kept a prompt from the model. It is sent again if `retry_in_seconds` is set."""

    reason: Cause
    purpose: str
    refusals: int
    retry_in_seconds: float | None = None
