"""Receipts about handovers and rotations."""

from typing import Literal

from vnxd.core.model.rereading import Rereading
from vnxd.core.model.values import Coverage, HandoverSource, Method, Urgency
from vnxd.core.reasons import Cause, RotationCause, WaitCode
from vnxd.core.receipts.base import Receipt


class RotationRequested(Receipt, frozen=True, kw_only=True):
    """`vnxd rotate` asked for a rotation at the next boundary."""


class RotationDeferred(Receipt, frozen=True, kw_only=True):
    """A rotation is wanted for `cause` but has to wait for `reason`."""

    reason: WaitCode
    cause: RotationCause
    cooldown_remaining_seconds: float


class HandoverRequested(Receipt, frozen=True, kw_only=True):
    """A rotation begins: the agent is asked to write a handover."""

    rotation_id: str
    reason: RotationCause
    urgency: Urgency
    via: Literal["prompt", "tool_denial"]
    handover_path: str
    cache_expiring: bool = False
    """It cuts a cooldown short, so that the handover is written while the prompt cache holds the session."""


class HandoverRepeated(Receipt, frozen=True, kw_only=True):
    """The request is made again as a prompt: it was not seen, or the handover needs mending."""

    reason: Literal["not_seen", "incomplete"]
    missing_sections: list[str] = []


class HandoverAccepted(Receipt, frozen=True, kw_only=True):
    """A handover is on disk. Without `rotation_id` it was salvaged for an interrupted dispatch."""

    reason: Cause | None = None
    handover_path: str
    handover_source: HandoverSource
    handover_tokens: int
    body_sha256: str
    oversized: bool = False
    rot_pct: float | None = None
    handover_coverage: Coverage | None = None


class HandoverAmended(Receipt, frozen=True, kw_only=True):
    """The session did more after its handover was accepted, and the handover now says so."""

    handover_path: str
    body_sha256: str


class RotationStarted(Receipt, frozen=True, kw_only=True):
    """The terminal holds the fleet's one rotation slot, and its session is being replaced."""

    reason: RotationCause
    urgency: Urgency
    method: Method
    handover_path: str
    handover_source: HandoverSource
    cooldown_override: str | None = None


class RotationPaused(Receipt, frozen=True, kw_only=True):
    """The terminal is waiting or limited, and gives up the rotation slot meanwhile."""

    reason: Cause | None = None


class RotationResumed(Receipt, frozen=True, kw_only=True):
    """The terminal has the rotation slot again."""


class BootstrapSent(Receipt, frozen=True, kw_only=True):
    """The fresh session is being given the handover, with a `token` to repeat or a question to answer."""

    token: str | None = None


class BootstrapAcknowledged(Receipt, frozen=True, kw_only=True):
    """A session that is not validated acknowledged its bootstrap."""


class ValidationFailed(Receipt, frozen=True, kw_only=True):
    """The fresh session did not pass, and is replaced in its turn."""

    reason: Cause
    score: float | None


class RotationCompleted(Receipt, frozen=True, kw_only=True):
    """The fresh session is in service, and the cooldown starts. `score` is its validation's."""

    reason: RotationCause | None = None
    method: Method
    previous_session_id: str | None
    context_tokens_before: int | None
    duration_seconds: float
    handover_path: str
    handover_source: HandoverSource
    score: float | None
    provider: str
    rot_pct: float | None = None
    """Of the session that was replaced."""
    handover_coverage: Coverage | None = None


class RereadingMeasured(Receipt, frozen=True, kw_only=True):
    """What a completed rotation's session has read again so far. It takes the place of any earlier one."""

    previous_session_id: str | None
    rereading: Rereading


class RotationFailed(Receipt, frozen=True, kw_only=True):
    """No fresh session could be put in service. The cooldown starts."""

    reason: Cause
    duration_seconds: float


class RotationCancelled(Receipt, frozen=True, kw_only=True):
    """The rotation was called off before the session was replaced."""

    reason: Cause
