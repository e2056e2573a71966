"""Whether a provider's account has room for one more dispatch."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

from vnxd.core.model.dispatch import Dispatch, Queued
from vnxd.core.model.quota import FRESH_SECONDS
from vnxd.core.model.readings import UsageWindow
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Wait, WaitCode

GUESS_PCT = 5.0
"""What a dispatch is taken to use until one has completed, when another already runs."""
FIGURE_WAIT_SECONDS = 30
"""How long others wait for the first dispatch to bring a figure, where there is no fresh one."""
_LABELS = {"five_hour": "5-hour", "seven_day": "7-day"}


class Shortage(NamedTuple):
    """Why a provider has no room, and the longest that this can last, if that is known."""

    detail: str
    seconds: float | None


def label(window: str) -> str:
    return _LABELS.get(window, window)


def describe(provider: str, window: UsageWindow) -> str:
    return f"{provider}'s {label(window.name)} window is {math.floor(window.used_pct)}% used"


def forecast_pct(state: State, provider: str, window: str) -> float | None:
    """Return how much of the window a dispatch is expected to use, or None before any has completed."""
    account, quantile = state.fleet.accounts.get(provider), state.policy.scheduler.forecast_quantile
    samples = sorted(account.samples.get(window, ())) if account else []
    return samples[min(len(samples) - 1, int(len(samples) * quantile))] if samples else None


def reserve_wait(state: State, provider: str, dispatch: Dispatch | None, now: float) -> Wait | None:
    """Say why the reserve keeps this work from starting on the provider, if it does."""
    if not state.policy.quota.reserve_pct:
        return None
    needs_no_agent = dispatch and isinstance(dispatch.status, Queued) and dispatch.status.accepted
    if needs_no_agent or (dispatch and _is_urgent(state, dispatch)):
        return None
    found = shortage(state, provider, now, dispatch)
    return Wait(WaitCode.QUOTA, found.detail) if found else None


def _is_urgent(state: State, dispatch: Dispatch) -> bool:
    """Return whether its work is P0. Every repair has that priority, so its landing's counts."""
    landing = state.fleet.merge_queue.landings.get(dispatch.repair.landing_id) if dispatch.repair else None
    return (landing.spec.priority if landing else state.priority(dispatch)) == "P0"


def shortage(state: State, provider: str, now: float, dispatch: Dispatch | None = None) -> Shortage | None:
    """Return what stands against one more dispatch. With none at work, that always ends at a reset."""
    figure, utc, at_work = state.figures.get(provider), state.utc(now), _at_work(state, provider, dispatch)
    windows = figure.windows if figure else ()
    if short := [each for each in windows if _spare_pct(state, provider, each, at_work, utc) < 0]:
        return _explain(state, provider, max(short, key=lambda each: each.resets_at_utc), at_work, utc)
    if figure:
        in_doubt = utc - figure.as_of_utc > FRESH_SECONDS or any(_lapsed(each, utc) for each in windows)
    else:
        in_doubt = provider not in state.without_windows
    latest = max((each.assigned_at for each in at_work), default=-math.inf)
    if in_doubt and 0 <= now - latest < FIGURE_WAIT_SECONDS:
        detail = f"{provider} has no fresh figure for its quota, so one dispatch goes first to bring one"
        return Shortage(detail, latest + FIGURE_WAIT_SECONDS - now)
    return None


def lack_pct(state: State, provider: str, dispatch: Dispatch, now: float) -> float:
    """Return how far the dispatch would run into the reserve or the limit: 0 if it fits, or nobody knows."""
    if not (figure := state.figures.get(provider)):
        return 0.0
    at_work, utc = _at_work(state, provider, dispatch), state.utc(now)
    return max(0.0, *(-_spare_pct(state, provider, each, at_work, utc) for each in figure.windows))


def _lapsed(window: UsageWindow, utc: float) -> bool:
    return window.resets_at_utc <= utc


def _at_work(state: State, provider: str, but_for: Dispatch | None) -> list[Terminal]:
    """List the terminals whose dispatches will use more. One that is yet to launch may be any provider's."""
    return [
        terminal
        for terminal in state.fleet.terminals.values()
        if (dispatch := state.dispatch(terminal))
        and dispatch is not but_for
        and not dispatch.checking
        and not (terminal.block and terminal.block.state == "waiting")
        and (terminal.provider == provider or (terminal.gone and not state.policy_of(terminal).is_permanent))
    ]


def _still_to_use_pct(state: State, provider: str, window: str, at_work: list[Terminal]) -> float:
    forecast, account = forecast_pct(state, provider, window), state.fleet.accounts.get(provider)
    if forecast is None or not account:
        return GUESS_PCT * len(at_work)
    used = (account.in_progress.get(each.dispatch_id or "", {}).get(window, 0.0) for each in at_work)
    return sum(max(0.0, forecast - each) for each in used)


def _spare_pct(
    state: State, provider: str, window: UsageWindow, at_work: list[Terminal], utc: float
) -> float:
    """Return what would be left short of the reserve, after the work under way and one more dispatch."""
    usable, forecast = 100 - state.policy.quota.reserve_pct, forecast_pct(state, provider, window.name)
    if forecast is None:
        forecast = GUESS_PCT if at_work else 0.0
    elif forecast > usable and not at_work:
        forecast = usable / 2  # No reset would make it fit, so it may start in a window's first half.
    left = usable if _lapsed(window, utc) else usable - window.used_pct
    # A window that is exactly at the reserve has no room, even for work that seems to use none.
    return left - _still_to_use_pct(state, provider, window.name, at_work) - max(forecast, 0.01)


def _explain(
    state: State, provider: str, window: UsageWindow, at_work: list[Terminal], utc: float
) -> Shortage:
    forecast, lapsed = forecast_pct(state, provider, window.name), _lapsed(window, utc)
    facts = [f"{provider}'s {label(window.name)} window has reset" if lapsed else describe(provider, window)]
    if running := _still_to_use_pct(state, provider, window.name, at_work):
        facts.append(f"running work may take {running:.3g}% more")
    if forecast:
        facts.append(f"a dispatch takes about {forecast:.3g}%")
    why = f"{', '.join(facts)}, and {state.policy.quota.reserve_pct:g}% is reserved"
    if lapsed:
        return Shortage(f"{why}; it waits for that work", None)
    reset = datetime.fromtimestamp(window.resets_at_utc + state.clock.utc_offset, UTC)
    sooner = _spare_pct(state, provider, window, [], utc) >= 0
    until = f"for {'that work, or ' * sooner}the reset on {reset:%a at %H:%M}"
    return Shortage(f"{why}; it waits {until}", window.resets_at_utc - utc)
