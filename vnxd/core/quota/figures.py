"""Keeping each account's latest figure, and recording it often enough to survive a restart."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.model.quota import FRESH_SECONDS, RESET_SLACK_SECONDS, Figure
from vnxd.core.model.readings import Activity, Reading
from vnxd.core.model.terminal import Terminal
from vnxd.core.quota import pacing

STEP_PCT = 5
"""In mid-turn a figure is recorded once it has moved this far."""
RECHECK_SECONDS = 300
"""A reset is in UTC, and the steady clock stands still while the machine sleeps."""


def note(decision: Decision, terminal: Terminal, reading: Reading) -> None:
    """Take a reading's windows as the account's, unless a newer reading has given them."""
    state, provider = decision.state, terminal.provider
    if not reading.usage_windows:
        if reading.activity is Activity.IDLE and reading.usage.total:
            state.without_windows.add(provider)
        return
    known, as_of = state.figures.get(provider), reading.usage_windows_at_utc
    if not as_of:
        return  # The session's log has no request yet, so the figure may be an earlier session's.
    clock_set_back = known and known.as_of_utc > decision.now.utc + RESET_SLACK_SECONDS
    if not known or as_of >= known.as_of_utc or clock_set_back:
        # A refusal names only the window that is full, so the others are kept until they reset.
        kept = (each for each in (known.windows if known else ()) if each.resets_at_utc > as_of)
        windows = {each.name: each for each in (*kept, *reading.usage_windows)}
        state.figures[provider] = Figure(tuple(windows[name] for name in sorted(windows)), as_of)
        if not known or known.windows != state.figures[provider].windows:
            decision.touched.update(decision.fleet.terminals)


def record(decision: Decision, terminal: Terminal) -> None:
    """Record the figure that this terminal gave: at its turn's end, or sooner if it has moved far."""
    state, reading = decision.state, decision.state.process_reading(terminal)
    figure, account = state.figures.get(terminal.provider), decision.fleet.accounts.get(terminal.provider)
    if not figure or not reading or reading.usage_windows_at_utc != figure.as_of_utc:
        return
    if not account or _is_news(figure, account.figure, mid_turn=reading.activity is Activity.BUSY):
        decision.record(
            r.QuotaObserved(
                provider=terminal.provider,
                windows=figure.windows,
                as_of_utc=figure.as_of_utc,
                detail=", ".join(pacing.describe(terminal.provider, each) for each in figure.windows),
            )
        )
        decision.touched.update(decision.fleet.terminals)


def _is_news(figure: Figure, recorded: Figure, *, mid_turn: bool) -> bool:
    for window in figure.windows:
        old = recorded.window(window.name)
        if not old or abs(window.resets_at_utc - old.resets_at_utc) > RESET_SLACK_SECONDS:
            return True
        if (moved := abs(window.used_pct - old.used_pct)) and (moved >= STEP_PCT or not mid_turn):
            return True
    return figure.as_of_utc - recorded.as_of_utc >= FRESH_SECONDS / 2


def wake_for_room(decision: Decision) -> None:
    """Have the core woken when a provider that holds work back may have room again."""
    state, now = decision.state, decision.now.steady
    for provider in state.policy.providers if state.policy.quota.reserve_pct else ():
        if (shortage := pacing.shortage(state, provider, now)) and shortage.seconds is not None:
            decision.due_or_wake(now + min(max(shortage.seconds, 0.1), RECHECK_SECONDS))
