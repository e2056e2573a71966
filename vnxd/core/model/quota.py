"""What is known of the subscription behind a provider."""

from msgspec import Struct, field

from vnxd.core.model.readings import UsageWindow
from vnxd.core.receipts import QuotaLow

FRESH_SECONDS = 600
"""A figure older than this may lack much that others have used since."""
RESET_SLACK_SECONDS = 60
"""Two reports of one window can differ this much about its reset."""


class Figure(Struct, frozen=True):
    """An account's windows at one moment."""

    windows: tuple[UsageWindow, ...]
    as_of_utc: float

    def window(self, name: str) -> UsageWindow | None:
        return next((each for each in self.windows if each.name == name), None)


class Account(Struct, kw_only=True):
    """What the ledger says of one provider's account. Use is in percentage points, by window."""

    figure: Figure
    in_progress: dict[str, dict[str, float]] = field(default_factory=dict)
    """What each unfinished dispatch has used."""
    samples: dict[str, list[float]] = field(default_factory=dict)
    """What each of the latest completed dispatches used."""
    handovers_due: dict[str, QuotaLow] = field(default_factory=dict)
    """By terminal, the call for a handover that has not been acted on yet."""
    asked_until_utc: dict[str, dict[str, float]] = field(default_factory=dict)
    """By terminal, the reset of each window for which it has been asked for a handover."""
