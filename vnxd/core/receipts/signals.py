"""Receipts about spend and the signs of rot."""

from vnxd.core.model.values import Arm, Band, Tier
from vnxd.core.reasons import Cause, OtherSpend, RotationCause
from vnxd.core.receipts.base import Metered, Receipt


class UsageRecorded(Metered, frozen=True, kw_only=True):
    """Spend on turns that were no dispatch's own: handovers, validations, a person's prompts."""

    reason: OtherSpend | None = None


class BudgetExceeded(Receipt, frozen=True, kw_only=True):
    """A dispatch has spent its budget, and is about to be held. Or the day's is spent, and all work stops."""

    reason: Cause


class BudgetRestored(Receipt, frozen=True, kw_only=True):
    """It is another day, or the daily budget was raised, and work goes on."""


class BudgetUnenforced(Receipt, frozen=True, kw_only=True):
    """There is a budget in dollars, and this model has no known price."""

    model: str


class ContextPressure(Receipt, frozen=True, kw_only=True):
    """A session's context has entered a higher band."""

    band: Band
    context_window: int


class ContextUnknown(Receipt, frozen=True, kw_only=True):
    """The agent has answered, but its transcript gives no figures, so its context cannot be counted."""


class ContextCompacted(Receipt, frozen=True, kw_only=True):
    """The CLI compacted the session. `context_tokens` is the size before."""

    arm: Arm | None = None


class QualityDeclining(Receipt, frozen=True, kw_only=True):
    """A terminal's score has fallen `falls` times in a row. `scores` are its latest, oldest first."""

    scores: tuple[float, ...]
    falls: int


class ResponsesSlow(Receipt, frozen=True, kw_only=True):
    """Model requests for this type of dispatch take much longer on this terminal than they used to."""

    type: str | None
    response_seconds: float
    baseline_seconds: float
    samples: int


class NudgeIssued(Receipt, frozen=True, kw_only=True):
    """One sentence that suggests a handover rides on the agent's next prompt or tool call."""

    reason: RotationCause | None = None
    tier: Tier
    turns: int
    transcript_bytes: int


class OrchestratorGated(Receipt, frozen=True, kw_only=True):
    """T0 is due for rotation, and may queue no work until it has written `handover_path`."""

    reason: RotationCause | None = None
    handover_path: str
