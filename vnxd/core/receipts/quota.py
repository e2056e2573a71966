"""Receipts about a subscription's usage windows."""

from vnxd.core.model.readings import UsageWindow
from vnxd.core.receipts.base import Receipt


class QuotaObserved(Receipt, frozen=True, kw_only=True):
    """How full the windows of the account behind `provider` were at `as_of_utc`, in epoch seconds."""

    provider: str
    windows: tuple[UsageWindow, ...]
    as_of_utc: float


class QuotaLow(Receipt, frozen=True, kw_only=True):
    """A window is nearly full, so this terminal's agent is to write a handover while it still can."""

    provider: str
    window: str
    resets_at_utc: float
