"""The tables of `vnxd.toml`, with their defaults."""

import difflib
import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    model_validator,
)

from vnxd.core import alerts, errors, notation
from vnxd.core.model.values import CheckKind, Lane, Method, Mode, Placement, Priority, Stakes
from vnxd.settings.kinds import (
    BranchName,
    Count,
    Deadline,
    Dollars,
    Duration,
    Globs,
    Label,
    Listed,
    Lowered,
    Name,
    Names,
    Paths,
    Percent,
    Secret,
    Secrets,
    Servers,
    Share,
    Size,
    TerminalName,
    Tokens,
    Urls,
    WebAddress,
    WebToken,
    Words,
    lower,
    percent,
)

REVIEW_SECONDS = 1800


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("this must be a table")
        table = {key.lower().replace("-", "_"): value for key, value in given.items()}
        for key in table.keys() - cls.model_fields.keys():
            raise ValueError(f"unknown key `{key}`; {suggestion(key, cls)}")
        return table


T = TypeVar("T", bound=Table)


def suggestion(key: str, table: type[Table]) -> str:
    if difflib.get_close_matches(key, table.model_fields, cutoff=0.85):
        return errors.nearest(key, table.model_fields)
    for name, other in _TABLES.items():
        if key in other.model_fields and other is not table:
            own = table is TerminalSettings and name in table.model_fields
            return f"did you mean `{key}` under [{'terminals.<name>.' * own}{name}]?"
    return errors.nearest(key, table.model_fields)


def overlaid(base: T, override: T) -> T:
    given = {name: getattr(each, name) for each in (base, override) for name in each.model_fields_set}
    return type(base).model_validate(given)


class FleetSettings(Table):
    workers: int = Field(default=4, ge=0, le=200)
    orchestrator: bool = True
    workspace: Annotated[Literal["auto", "shared", "worktree"], Lowered] = "auto"


class AgentSettings(Table):
    provider: Annotated[str, Lowered] = "claude"
    command: str | list[str] | None = None
    args: Words = []
    env: Secrets = Field(default={}, repr=False)
    model: str | None = None
    permission_mode: str | None = None
    context_window: int | None = Field(default=None, ge=1000)


class RotationSettings(Table):
    mode: Annotated[Mode, Lowered] = "auto"
    method: Annotated[Method, Lowered] = "respawn"
    floor_pct: Annotated[float, BeforeValidator(percent), Field(ge=0, le=100)] = 50
    warn_pct: Percent = 55
    rotate_pct: Percent = 65
    hard_pct: Percent = 75
    warn_tokens: Count | None = None
    rotate_tokens: Count | None = None
    control_pct: Annotated[float, BeforeValidator(percent), Field(ge=0, le=100)] = 0
    cooldown: Duration = 600
    strict_cooldown: bool = False
    max_age: Duration = 6 * 3600
    unattended: Duration = 120
    by_type: dict[str, Percent] = {"governance": 55, "content": 75}

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        given = [name for name in ("warn_pct", "rotate_pct", "hard_pct") if name in self.model_fields_set]
        for low, high in pairwise(given):
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} ({getattr(self, low):g}) is above {high} ({getattr(self, high):g})")
        return self


class HandoverSettings(Table):
    target_tokens: Count = 800
    timeout: Deadline = 180


class ValidationSettings(Table):
    enabled: bool = True
    pass_score: float = Field(default=0.8, ge=0, le=1)
    attempts: Count = 2
    timeout: Deadline = 300
    prompt: str | None = None
    expect: str | None = None
    check: Name | None = None

    @model_validator(mode="after")
    def _markable(self) -> Self:
        if bool(self.prompt) != (bool(self.expect) + bool(self.check)):
            raise ValueError("`prompt` goes with exactly one of `expect` and `check`")
        try:
            re.compile(self.expect or "")
        except re.error as error:
            raise ValueError(f"`expect` is not a regular expression: {error}") from None
        return self


class CheckSettings(Table):
    command: str = ""
    score: Annotated[Literal["exit", "output"], Lowered] = "exit"
    kind: Annotated[CheckKind, Lowered] = "quality"
    pass_score: Share = 0
    timeout: Deadline = 600
    force_rotation: bool = False
    protect: Globs = []
    prompt: str | None = None
    provider: Annotated[str | None, Lowered] = None
    model: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _time_to_review(cls, given: Any) -> Any:
        is_review = isinstance(given, dict) and lower(given.get("kind")) == "review"
        return {"timeout": REVIEW_SECONDS} | given if is_review else given

    @model_validator(mode="after")
    def _of_its_kind(self) -> Self:
        if self.kind == "review":
            if self.command or self.protect or self.score != "exit":
                raise ValueError("a review is an agent's work, and takes no `command`, `score` or `protect`")
        elif self.prompt or self.provider or self.model:
            raise ValueError('`prompt`, `provider` and `model` are for a check with kind = "review"')
        elif not self.command:
            raise ValueError('it needs a `command`, or kind = "review"')
        return self

    @model_validator(mode="after")
    def _meaningful(self) -> Self:
        if self.force_rotation and self.kind != "rule":
            raise ValueError('`force_rotation` is for a check with kind = "rule"')
        if self.protect and all(each.startswith("!") for each in self.protect):
            raise ValueError("`protect` needs a pattern without `!`, such as tests/**")
        if self.pass_score and (self.score != "output" or self.kind == "metric"):
            raise ValueError('`pass_score` is for a quality or rule check with score = "output"')
        return self


class SignalSettings(Table):
    low_score: Share = 0.65
    quality_window: int = Field(default=10, ge=2, le=100)
    quality_falls: Count = 5
    violations: Count = 2
    slow_factor: float = Field(default=1.5, gt=1)
    slow_window: int = Field(default=5, ge=1, le=50)
    slow_samples: int = Field(default=20, ge=1, le=150)
    rot_pct: Percent | None = None

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.quality_falls >= self.quality_window:
            raise ValueError(
                f"{self.quality_window} scores cannot fall {self.quality_falls} times; raise quality_window"
            )
        return self


class LoopSettings(Table):
    enabled: bool = True
    repeats: int = Field(default=4, ge=3, le=1000)


class NudgeSettings(Table):
    gentle_turns: Count = 20
    gentle_size: Size = ByteSize(500_000)
    strong_turns: Count = 35
    strong_size: Size = ByteSize(1_000_000)


class RuleSettings(Table):
    files: Paths = []


class SchedulerSettings(Table):
    placement: Annotated[Placement, Lowered] = "forecast"
    forecast_quantile: Share = 0.8
    warm_up: Duration = 300
    starving_after: Duration = 1800
    starving_turn: int = Field(default=4, ge=2)
    failover: bool = True
    failover_after: Duration = 120


class LaneSettings(Table):
    spawn: int = Field(default=2, ge=0, le=200)
    headless: int = Field(default=2, ge=0, le=200)


class WorktreeSettings(Table):
    setup: str | None = None
    timeout: Deadline = 600


class DispatchSettings(Table):
    priority: Annotated[Priority, BeforeValidator(lambda value: notation.parse_priority(str(value)))] = "P1"
    terminal: TerminalName | None = None
    pin: bool = False
    type: Name | None = None
    stakes: Annotated[Stakes, Lowered] = "normal"
    role: Name | None = None
    checks: Names = []
    fixes: int = Field(default=2, ge=0, le=100)
    lane: Annotated[Lane, Lowered] = "session"
    provider: Annotated[str | None, Lowered] = None
    model: str | None = None
    hold: bool = False
    fresh: bool = False
    timeout: Duration = 0
    retries: int = Field(default=0, ge=0, le=100)
    shared: bool = False
    base: BranchName | None = None
    without_result: Annotated[Literal["hold", "complete"], Lowered] = "hold"

    @property
    def field_defaults(self) -> dict[str, Any]:
        """The settings that a dispatch's own fields can override."""
        return {name: value for name, value in self if name != "without_result"}


class LandSettings(Table):
    auto: bool = False
    repairs: int = Field(default=2, ge=0, le=100)
    batch: int = Field(default=8, ge=1, le=1000)
    strategy: Annotated[Literal["merge", "squash"], Lowered] = "merge"
    checks: Names | None = None
    publish: str | None = None


class StorageSettings(Table):
    keep: Duration = 0


class LimitSettings(Table):
    start: Deadline = 60
    acknowledge: Deadline = 20
    stall: Duration = 1800
    background: Duration = 900
    crashes: Count = 5
    crash_backoff: Duration = 1
    breaker: Deadline = 1800
    interruptions: int = Field(default=3, ge=0)
    prompt_refusals: Count = 5
    api_errors: Count = 6
    api_backoff: Deadline = 5
    usage_backoff: Deadline = 60
    retrying: Deadline = 300
    queue_depth: Count = 100_000


class AskSettings(Table):
    park_after: Duration = 900


class BudgetSettings(Table):
    dispatch_tokens: Tokens | None = None
    dispatch_usd: Annotated[Dollars, Field(gt=0)] | None = None
    daily_tokens: Tokens | None = None
    daily_usd: Annotated[Dollars, Field(gt=0)] | None = None


class QuotaSettings(Table):
    reserve_pct: float = Field(default=0, ge=0, le=99)
    handover_pct: float = Field(default=95, ge=50, le=100)


class NightShiftSettings(Table):
    enabled: bool = False
    max_turns: Count = 10
    gather: Duration = 10


class PriceSettings(Table):
    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None


class AlertSettings(Table):
    urls: Urls = Field(default=[], repr=False)
    command: str | None = None
    events: Annotated[list[Annotated[alerts.Kind, Lowered]], Listed] = list(get_args(alerts.Kind))
    timeout: Deadline = 30


class WebSettings(Table):
    port: int = Field(default=8437, ge=1, le=65535)
    read_only: bool = False
    url: WebAddress | None = None
    token: WebToken | None = Field(default=None, repr=False)


class ClusterSettings(Table):
    url: Servers = Field(default=[], repr=False)
    name: Label | None = None
    host: Label | None = None
    user: str | None = None
    password: Secret | None = Field(default=None, repr=False)
    token: Secret | None = Field(default=None, repr=False)
    credentials: str | None = None
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    lease: Annotated[Duration, Field(ge=2)] = 120
    keep: Annotated[Duration, Field(ge=60)] = 30 * 86400
    replicas: int = Field(default=1, ge=1, le=5)
    remote: str | None = Field(default=None, pattern=r"^\w[\w./-]*$")

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.url and not self.name:
            raise ValueError("`url` needs a `name` for the fleet, the same on every host")
        for one, other in (("user", "password"), ("tls_cert", "tls_key")):
            if self.url and bool(getattr(self, one)) != bool(getattr(self, other)):
                raise ValueError(f"`{one}` and `{other}` go together")
        return self


class TerminalSettings(Table):
    agent: AgentSettings = AgentSettings()
    rotation: RotationSettings = RotationSettings()
    handover: HandoverSettings = HandoverSettings()


class Tables(Table):
    fleet: FleetSettings = FleetSettings()
    agent: AgentSettings = AgentSettings()
    rotation: RotationSettings = RotationSettings()
    handover: HandoverSettings = HandoverSettings()
    validation: ValidationSettings = ValidationSettings()
    dispatch: DispatchSettings = DispatchSettings()
    checks: dict[Annotated[Name, Lowered], CheckSettings] = {}
    signals: SignalSettings = SignalSettings()
    loops: LoopSettings = LoopSettings()
    nudge: NudgeSettings = NudgeSettings()
    rules: RuleSettings = RuleSettings()
    scheduler: SchedulerSettings = SchedulerSettings()
    lanes: LaneSettings = LaneSettings()
    worktree: WorktreeSettings = WorktreeSettings()
    land: LandSettings = LandSettings()
    storage: StorageSettings = StorageSettings()
    limits: LimitSettings = LimitSettings()
    asks: AskSettings = AskSettings()
    budget: BudgetSettings = BudgetSettings()
    quota: QuotaSettings = QuotaSettings()
    night_shift: NightShiftSettings = NightShiftSettings()
    prices: dict[Annotated[str, Lowered, Field(min_length=1)], PriceSettings] = {}
    alerts: AlertSettings = AlertSettings()
    web: WebSettings = WebSettings()
    cluster: ClusterSettings = ClusterSettings()
    terminals: dict[TerminalName, TerminalSettings] = {}


_TABLES = {
    name: type(field.default)
    for name, field in Tables.model_fields.items()
    if isinstance(field.default, Table)
}
