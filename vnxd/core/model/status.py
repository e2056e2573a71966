"""The types of what `vnxd status --json` shows. `vnxd.core.status` builds them from the state.

A field needs a default if an older daemon, or the status that one has saved, can lack it.
"""

from msgspec import Struct

from vnxd.core.model.inbox import Ask
from vnxd.core.model.values import Usage
from vnxd.core.reasons import Reason, Wait


class StateNote(Struct, frozen=True):
    """Why a terminal is in its state. The code is a receipt's cause, or a word such as `backoff`."""

    code: str
    detail: str


class RotationDue(Struct, frozen=True):
    code: str
    detail: str
    urgency: str
    waiting_for: Wait | None


class LoopStatus(Struct, frozen=True):
    """The latest step against a loop that the terminal's dispatch has not yet got out of."""

    step: str
    detail: str


class TerminalStatus(Struct, frozen=True, kw_only=True):
    name: str
    state: str
    reason: StateNote | None
    retry_in_seconds: float | None
    paused: bool
    provider: str
    lane: str
    worktree: bool
    branch: str | None
    model: str | None
    session_id: str | None
    transcript_path: str | None
    dispatch_id: str | None
    dispatch_state: str | None
    dispatch_seconds: float | None = None
    """Since the present attempt at its dispatch began."""
    blocked_seconds: float | None = None
    """Since it began to wait for a person, or was limited."""
    context_tokens: int | None
    context_window: int | None
    context_window_source: str | None = None
    context_used_pct: float | None
    band: str
    arm: str | None = None
    rot_pct: float | None = None
    log_unreadable: bool = False
    warn_at_tokens: int | None
    rotate_at_tokens: int | None
    hard_at_tokens: int | None
    rotation_due: RotationDue | None
    loop: LoopStatus | None = None
    scores: list[float]
    violations: int
    gate_path: str | None
    token_usage: Usage
    cost_usd: float | None
    unpriced: bool = False


class QueueEntry(Struct, frozen=True, kw_only=True):
    """A dispatch that is on no terminal. Of a file that no daemon has read, only the id is known."""

    dispatch_id: str
    state: str
    priority: str | None = None
    terminal: str | None = None
    lane: str | None = None
    after: list[str] = []
    inherited_priority: str | None = None
    """The higher one that it runs at, because a dispatch of that priority waits for it."""
    title: str | None = None
    waited_seconds: float | None = None
    waiting_for: Wait


class EndedDispatch(Struct, frozen=True):
    dispatch_id: str
    state: str
    terminal: str | None
    title: str | None
    verdict: str | None = None


class BudgetStatus(Struct, frozen=True, kw_only=True):
    day_tokens: int
    day_cost_usd: float | None
    unpriced: bool = False
    daily_tokens: int | None
    daily_usd: float | None
    exceeded: Reason | None


class WindowStatus(Struct, frozen=True, kw_only=True):
    """One usage window of a subscription. From a reset to the next request its figures are unknown."""

    provider: str
    window: str
    used_pct: float | None
    resets_at_utc: float | None
    resets_in_seconds: float | None
    age_seconds: float
    forecast_pct: float | None
    """How much of it a dispatch is expected to use."""


class NightShiftStatus(Struct, frozen=True, kw_only=True):
    turns_left: int
    needs_restart: bool
    """T0's agent is older than the setting, so it may meet a permission dialog when it steers."""


class BrokenCheck(Struct, frozen=True):
    check: str
    dispatch_id: str | None
    detail: str | None


class RescuedWork(Struct, frozen=True):
    terminal: str | None
    branch: str


class UnverifiedWork(Struct, frozen=True):
    """A dispatch whose checks pass only with its changes to these protected paths."""

    dispatch_id: str
    paths: list[str]


class LandedBranch(Struct, frozen=True, kw_only=True):
    name: str
    base_branch: str
    commit: str | None
    checks: list[str]
    """Those that the commit's tree has passed."""
    moved_by_hand: bool
    moving: bool
    """A move is recorded, and is still to be made or published."""
    stopped: Reason | None
    publish_error: str | None


class LandingEntry(Struct, frozen=True, kw_only=True):
    """Work in the merge queue. Without a `dispatch_id`, it is the user's own new commits."""

    landing_id: str
    dispatch_id: str | None
    base_branch: str
    title: str
    state: str
    reason: Reason | None = None
    needs_person: bool = False
    """It is held, landing has stopped, or it is after work for which one of those is true."""
    repairs: int = 0
    waited_seconds: float | None = None


class LandingStatus(Struct, frozen=True, kw_only=True):
    auto: bool
    branches: list[LandedBranch]
    queue: list[LandingEntry]
    flaky_checks: dict[str, int]
    """How often each has both failed and passed on one tree."""


class FleetStatus(Struct, frozen=True, kw_only=True):
    """The part of the status that the core knows."""

    paused: bool
    budget: BudgetStatus | None
    quota: list[WindowStatus] = []
    reserve_pct: float = 0
    night_shift: NightShiftStatus | None = None
    checks: list[str]
    broken_checks: list[BrokenCheck] = []
    rescued: list[RescuedWork] = []
    landing: LandingStatus | None = None
    asks: list[Ask] = []
    """Each with only the end of its text."""
    changed_tests: list[UnverifiedWork] = []
    cooldown_remaining_seconds: float
    terminals: list[TerminalStatus]
    queue: list[QueueEntry]
    recent: list[EndedDispatch]


class DaemonStatus(Struct, frozen=True):
    running: bool
    pid: int | None
    version: str | None = None
    write_error: str | None = None
    starting_pct: int | None = None
    """How much of its ledger it has read, while it is starting and cannot answer."""


class ClusterStatus(Struct, frozen=True, kw_only=True):
    """This host's connection to the shared queue."""

    name: str | None
    host: str
    connected: bool
    problem: str | None
    troubles: list[str]
    hosts_alive: int
    open: int


class Status(FleetStatus, frozen=True):
    """The whole status, as the daemon answers with it and saves it."""

    daemon: DaemonStatus
    as_of: float | None
    cluster: ClusterStatus | None = None
