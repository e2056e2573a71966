"""How full a session's context is."""

import functools
import math

from msgspec import Struct

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Band
from vnxd.core.reasons import RotationCause

WINDOW_CAP = 400_000
"""The most that a worker's window counts as. Claude Code's default model reports 1M but compacts at 367k."""


class Gauge(Struct, frozen=True):
    """A session's context beside its thresholds. Unknown figures are None, never zero."""

    tokens: int | None = None
    window: int | None = None
    warn_at: int | None = None
    rotate_at: int | None = None
    hard_at: int | None = None
    floor_at: int | None = None

    @property
    def above_floor(self) -> bool:
        return self.tokens is not None and self.floor_at is not None and self.tokens >= self.floor_at

    @property
    def used_pct(self) -> float | None:
        if self.tokens is None or self.window is None:
            return None
        # Rounded down, so that a figure never claims a threshold that has not been reached.
        return self.tokens * 1000 // self.window / 10

    def band_of(self, tokens: int | None) -> Band:
        if tokens is None or self.warn_at is None or self.rotate_at is None or self.hard_at is None:
            return "unknown"
        if tokens >= self.hard_at:
            return "hard"
        if tokens >= self.rotate_at:
            return "rotate"
        return "warn" if tokens >= self.warn_at else "ok"

    @property
    def band(self) -> Band:
        return self.band_of(self.tokens)

    def __str__(self) -> str:
        if self.tokens is None or self.window is None:
            return "context is unknown"
        return f"context is {self.tokens:,} tokens, {self.used_pct:g}% of {self.window:,}"


def configured_window(state: State, terminal: Terminal) -> int | None:
    """Return `agent.context_window` for the provider that the terminal runs, if it is set."""
    policy = state.policy_of(terminal)
    if terminal.provider in ("", policy.provider):
        return policy.context_window
    other = state.policy.providers.get(terminal.provider)
    return other.context_window if other else None


def gauge(state: State, terminal: Terminal) -> Gauge:
    policy, reading = state.policy_of(terminal), state.reading(terminal)
    tokens = reading.context_tokens if reading else None
    window = configured_window(state, terminal)
    if window is None and reading and reading.model_window:
        window = reading.model_window
        if not policy.is_personal:
            window = min(window, WINDOW_CAP)
    if window is None:
        return Gauge(tokens)
    rules, kind = policy.rotation, terminal.session.type if terminal.session else None
    shares = (
        rules.floor_pct,
        rules.warn_pct,
        rules.by_type.get(kind or "", rules.rotate_pct),
        rules.hard_pct,
    )
    return Gauge(tokens, window, *_thresholds(window, shares, rules.warn_tokens, rules.rotate_tokens))


@functools.lru_cache(maxsize=1024)
def _thresholds(
    window: int, shares: tuple[float, ...], warn_tokens: int | None, rotate_tokens: int | None
) -> tuple[int, int, int, int]:
    floor_at, warn_at, rotate_at, hard_at = (math.ceil(window * pct / 100) for pct in shares)
    rotate_at = min(rotate_at, rotate_tokens or hard_at, hard_at)
    return min(warn_at, warn_tokens or rotate_at, rotate_at), rotate_at, hard_at, floor_at


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    reading, figures = state.reading(terminal), gauge(state, terminal)
    if reading and reading.context_full:
        return Need("hard", RotationCause.CONTEXT_FULL, "the model can take no more context")
    if figures.band == "hard":
        return Need("hard", RotationCause.HARD_LIMIT, f"{figures}; the hard limit is {figures.hard_at:,}")
    if figures.band == "rotate":
        return Need("due", RotationCause.CONTEXT, f"{figures}; the threshold is {figures.rotate_at:,}")
    return None


def idle_need(state: State, terminal: Terminal) -> Need | None:
    """Rotate an idle worker that is above the floor, to use a cooldown that nothing else needs."""
    figures, session = gauge(state, terminal), terminal.session
    if state.policy_of(terminal).is_personal or not figures.above_floor or not session or not session.used:
        return None
    return Need("early", RotationCause.IDLE, f"{figures}, and it is idle")
