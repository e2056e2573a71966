"""Calling for a handover just before a usage limit, while the agent can still write one."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.readings import Activity, UsageWindow
from vnxd.core.model.terminal import Terminal
from vnxd.core.quota import pacing

LONG_WINDOW_SECONDS = 86400
LONG_WINDOW_MARGIN = 0.4
"""A point of a weekly window lasts far longer, so it gets only this share of the margin."""


def call_for(decision: Decision, terminal: Terminal) -> None:
    """Record that a window is nearly full under a working agent, once for each terminal and window."""
    state, utc = decision.state, decision.now.utc
    figure, account = state.figures.get(terminal.provider), decision.fleet.accounts.get(terminal.provider)
    dispatch, reading, policy = state.dispatch(terminal), state.reading(terminal), state.policy_of(terminal)
    if not (figure and account and dispatch and reading and terminal.ready):
        return
    if not policy.rotates or policy.is_personal or terminal.rotation or terminal.block:
        return
    if dispatch.state is not DispatchState.RUNNING or reading.activity is not Activity.BUSY:
        return
    began_at = dispatch.attempt.start_context_tokens or reading.first_context_tokens
    if not began_at or (reading.context_tokens or 0) <= began_at:
        return  # It has nothing to hand over yet.
    asked_until = account.asked_until_utc.get(terminal.name, {})
    for window in figure.windows:
        if asked_until.get(window.name, 0) <= utc < window.resets_at_utc and _nearly_full(
            window, state.policy.quota.handover_pct
        ):
            decision.record(
                r.QuotaLow(
                    **decision.about(terminal),
                    detail=pacing.describe(terminal.provider, window),
                    provider=terminal.provider,
                    window=window.name,
                    resets_at_utc=window.resets_at_utc,
                )
            )
            return


def _nearly_full(window: UsageWindow, handover_pct: float) -> bool:
    """Return whether a limit is near. At 100% it is too late, or else extra usage is being paid for."""
    share = LONG_WINDOW_MARGIN if (window.length_seconds or 0) > LONG_WINDOW_SECONDS else 1
    return 0 < 100 - window.used_pct <= (100 - handover_pct) * share
