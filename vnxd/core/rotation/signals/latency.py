"""How long the model takes to respond, against how long it used to."""

from statistics import fmean, median

from vnxd.core.model.fleet import Terminal
from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.rotation.signals import context

NOISE_SECONDS = 0.5
"""A response this quick is never slow, whatever the baseline."""


def slowdown(state: State, terminal: Terminal, kind: str | None) -> tuple[float, float, int] | None:
    """The moving average, the baseline before it and the baseline's samples, if the first is too high."""
    policy, pace = state.policy.signals, terminal.paces.get(kind or "")
    if (
        not pace
        or pace.fresh < policy.slow_window
        or len(pace.seconds) < policy.slow_window + policy.slow_samples
    ):
        return None
    earlier = pace.seconds[: -policy.slow_window]
    average, baseline = fmean(pace.seconds[-policy.slow_window :]), median(earlier)
    slow = average > max(baseline * policy.slow_factor, NOISE_SECONDS)
    return (average, baseline, len(earlier)) if slow else None


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    """Below the floor the cause is more likely the provider than the session, and rotating cannot help."""
    slow = terminal.session.slow if terminal.session else None
    if slow and context.gauge(state, terminal).above_floor:
        return Need("early", "responses_slow", slow.detail)
    return None
