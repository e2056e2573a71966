"""How long the model takes to respond, against how long it used to."""

from statistics import fmean, median

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause
from vnxd.core.rotation.signals import context

NOISE_SECONDS = 0.5
"""A response this quick is never slow, whatever the baseline."""


def slowdown(state: State, terminal: Terminal, kind: str | None) -> tuple[float, float, int] | None:
    """Return the moving average, the earlier baseline and its number of samples, if the first is too high."""
    policy, times = state.policy.signals, terminal.response_times.get(kind or "")
    if (
        not times
        or times.since_warning < policy.slow_window
        or len(times.seconds) < policy.slow_window + policy.slow_samples
    ):
        return None
    earlier = times.seconds[: -policy.slow_window]
    average, baseline = fmean(times.seconds[-policy.slow_window :]), median(earlier)
    slow = average > max(baseline * policy.slow_factor, NOISE_SECONDS)
    return (average, baseline, len(earlier)) if slow else None


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    """Rotate a slow session only above the floor. Below it the provider is the likelier cause."""
    slow = terminal.session.latency_warning if terminal.session else None
    if slow and context.gauge(state, terminal).above_floor:
        return Need("early", RotationCause.RESPONSES_SLOW, slow)
    return None
