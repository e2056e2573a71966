"""The usage windows as `status` shows them."""

from vnxd.core.model.state import State
from vnxd.core.model.status import WindowStatus
from vnxd.core.model.values import Instant
from vnxd.core.quota import pacing


def windows(state: State, now: Instant) -> list[WindowStatus]:
    """List each window of each provider in use. One that has reset is unknown until the next request."""
    return [
        WindowStatus(
            provider=provider,
            window=window.name,
            used_pct=window.used_pct if current else None,
            resets_at_utc=window.resets_at_utc if current else None,
            resets_in_seconds=round(window.resets_at_utc - now.utc, 1) if current else None,
            age_seconds=round(max(0.0, now.utc - figure.as_of_utc), 1),
            forecast_pct=pacing.forecast_pct(state, provider, window.name),
        )
        for provider, figure in sorted(state.figures.items())
        if provider in state.policy.providers
        for window in figure.windows
        for current in [window.resets_at_utc > now.utc]
    ]
