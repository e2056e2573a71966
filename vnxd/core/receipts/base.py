"""What all receipts share."""

import re

from msgspec import Struct

from vnxd.core.model.actor import Actor
from vnxd.core.model.values import Usage
from vnxd.core.reasons import Cause, Reason


def event_type(class_name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", class_name).lower()


class Receipt(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="event_type", tag=event_type):
    terminal: str | None = None
    dispatch_id: str | None = None
    attempt: int | None = None
    rotation_id: str | None = None
    session_id: str | None = None
    reason: str | None = None
    detail: str | None = None
    context_tokens: int | None = None
    context_used_pct: float | None = None
    actor: Actor | None = None

    @property
    def why(self) -> Reason:
        """The reason and its detail as one value, for a receipt whose reason is a cause."""
        return Reason(Cause(self.reason or ""), self.detail or "")


class Metered(Receipt, frozen=True, kw_only=True):
    """Carries what a session has spent since its last such receipt, so that sums are totals."""

    token_usage: Usage
    cost_usd: float | None
    session_usage: Usage | None = None
    dispatch_usage: Usage | None = None
    provider: str | None = None
    model: str | None = None
