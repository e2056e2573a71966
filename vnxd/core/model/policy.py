"""The settings that decisions depend on, resolved and frozen. Defaults live in `vnxd.settings`."""

import hashlib
from collections.abc import Iterable

from msgspec import Struct

from vnxd.core.model.values import CheckKind, Lane, Method, Mode, Placement


class RotationPolicy(Struct, frozen=True, kw_only=True):
    mode: Mode
    method: Method
    floor_pct: float
    warn_pct: float
    rotate_pct: float
    hard_pct: float
    warn_tokens: int | None
    rotate_tokens: int | None
    by_type: dict[str, float]
    max_age_seconds: float | None
    unattended_seconds: float


class TerminalPolicy(Struct, frozen=True, kw_only=True):
    lane: Lane
    worktree: bool
    provider: str
    model: str | None
    context_window: int | None
    rotation: RotationPolicy
    handover_target_tokens: int
    handover_timeout_seconds: float
    takes_any_work: bool
    """Otherwise it gets only the dispatches that name it, and those go nowhere else."""
    is_personal: bool
    """Its session is a person's: not ended for a budget or a provider, not rotated early, and not capped."""
    leads_fleet: bool
    """It hands out work. So it is briefed on the fleet, told what has finished, and gated when it is full."""

    @property
    def is_permanent(self) -> bool:
        """Whether it runs with or without work. Any other is opened for one dispatch."""
        return self.lane == "session"

    @property
    def rotates(self) -> bool:
        """Whether vnxd replaces its sessions unasked."""
        return self.rotation.mode == "auto"


class Check(Struct, frozen=True, kw_only=True):
    name: str
    command: str
    kind: CheckKind
    prints_number: bool
    pass_score: float
    timeout_seconds: float
    forces_rotation: bool
    protect: tuple[str, ...] = ()
    prompt: str | None = None
    provider: str | None = None
    model: str | None = None
    """These three are of a review, which has no command."""

    @property
    def command_sha256(self) -> str:
        return hashlib.sha256(self.command.encode(errors="replace")).hexdigest()


class SignalPolicy(Struct, frozen=True, kw_only=True):
    low_score: float
    quality_window: int
    quality_falls: int
    violations: int
    slow_factor: float
    slow_window: int
    slow_samples: int
    rot_pct: float | None


class NudgePolicy(Struct, frozen=True, kw_only=True):
    gentle_turns: int
    gentle_bytes: int
    strong_turns: int
    strong_bytes: int


class SchedulerPolicy(Struct, frozen=True, kw_only=True):
    placement: Placement
    forecast_quantile: float
    warm_up_seconds: float
    starving_seconds: float
    starving_turn: int
    failover: bool
    failover_seconds: float


class ValidationPolicy(Struct, frozen=True, kw_only=True):
    enabled: bool
    pass_score: float
    attempts: int
    timeout_seconds: float
    prompt: str | None
    expect: str | None
    check: str | None


class Limits(Struct, frozen=True, kw_only=True):
    start_seconds: float
    acknowledge_seconds: float
    stall_seconds: float | None
    background_seconds: float
    crashes: int
    crash_backoff_seconds: float
    breaker_seconds: float
    interruptions: int
    api_errors: int
    prompt_refusals: int
    api_backoff_seconds: float
    usage_backoff_seconds: float
    retrying_seconds: float


class LandPolicy(Struct, frozen=True, kw_only=True):
    auto: bool
    repairs: int
    batch: int
    squash: bool
    checks: tuple[str, ...] | None
    """None for those of the dispatches in the batch, and those that the landed branch has passed."""
    default_checks: tuple[str, ...]
    """Those that a dispatch gets unless it names its own."""
    publish: str | None
    repair_fixes: int
    repair_timeout_seconds: float | None
    """These two are the defaults of any dispatch."""


class Budget(Struct, frozen=True):
    tokens: int | None
    usd: float | None


class QuotaPolicy(Struct, frozen=True, kw_only=True):
    reserve_pct: float
    handover_pct: float


class NightShiftPolicy(Struct, frozen=True, kw_only=True):
    enabled: bool
    max_turns: int
    gather_seconds: float


class Provider(Struct, frozen=True):
    model: str | None
    context_window: int | None


class Policy(Struct, frozen=True, kw_only=True):
    terminals: dict[str, TerminalPolicy]
    """T0 and the workers, and one for each dispatch that the other lanes may run at once."""
    unlisted: dict[str, TerminalPolicy]
    """By its name or else its letter, for one that the settings no longer list, or that a child has."""
    providers: dict[str, Provider]
    """Those that the settings name, the default first."""
    cooldown_seconds: float
    strict_cooldown: bool
    control_pct: float
    validation: ValidationPolicy
    checks: dict[str, Check]
    signals: SignalPolicy
    nudge: NudgePolicy
    scheduler: SchedulerPolicy
    limits: Limits
    land: LandPolicy
    dispatch_budget: Budget | None
    daily_budget: Budget | None
    quota: QuotaPolicy
    night_shift: NightShiftPolicy
    loop_repeats: int | None
    """The repeated calls in a row that make a loop. None if loops are left alone."""
    has_rules: bool
    park_after_seconds: float | None
    completes_without_result: bool
    handover_dir: str

    @property
    def permanent(self) -> list[str]:
        return [name for name, terminal in self.terminals.items() if terminal.is_permanent]

    @property
    def on_demand(self) -> list[str]:
        return [name for name, terminal in self.terminals.items() if not terminal.is_permanent]

    @property
    def rule_checks(self) -> list[str]:
        """The checks that run after every dispatch."""
        return [name for name, check in self.checks.items() if check.kind == "rule"]

    def reviews(self, names: Iterable[str]) -> list[Check]:
        """List those of the named checks that are reviews."""
        return [check for name in names if (check := self.checks.get(name)) and check.kind == "review"]

    def of(self, name: str) -> TerminalPolicy:
        return (
            self.terminals.get(name)
            or self.unlisted.get(name)
            or self.unlisted.get(name[:1], self.unlisted["T"])
        )
