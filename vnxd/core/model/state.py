"""All that the core knows: the durable fleet, the policy, and what it has seen since it started."""

from typing import Any

from msgspec import Struct, field

from vnxd.core.effects import Job
from vnxd.core.inputs import Delivered, Stopping
from vnxd.core.model.backlog import Backlog
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.hook_policy import HookPolicy
from vnxd.core.model.need import Need
from vnxd.core.model.policy import Policy, TerminalPolicy
from vnxd.core.model.quota import Figure
from vnxd.core.model.readings import Activity, Reading, Turn
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Instant, Priority


class Delivery(Struct, kw_only=True):
    """The progress of one prompt."""

    ref: int
    next_at: float
    touched: bool
    """Some of it may have reached the input box, now or before a restart."""
    in_flight: bool = False
    submissions: int = 0
    last: Delivered | None = None


class Live(Struct, kw_only=True):
    """What is known of a terminal but not recorded. A restart loses it, and nothing may depend on that."""

    reading: Reading | None = None
    seen_running: bool = False
    """This daemon has seen an agent run there."""
    progress_at: float = 0.0
    hook_policy: HookPolicy | None = None
    delivery: Delivery | None = None
    obstructed_until: float = 0.0
    """A delivery found something in the way that no reading had shown. Give the readings time."""
    handover_asked_at: float | None = None
    """When the present handover request was seen to reach the model."""
    forecast_need: Need | None = None
    """The scheduler's finding that the next dispatch would not fit."""
    wake_at: float | None = None
    """The nearest deadline that its rules wait for."""
    jobs: set[Job[Any]] = field(default_factory=set)
    """The jobs that its rules wait for."""

    def delivering(self, terminal: Terminal) -> bool:
        """Return whether a try at the terminal's present prompt has begun."""
        return bool(self.delivery and terminal.prompt and self.delivery.ref == terminal.prompt.ref)


class JobProgress(Struct):
    result: object = None
    retry_at: float | None = None
    aborted: bool = False


class Watch(Struct):
    """When the merge queue last asked git about one base's branches."""

    seq: int = 0
    looks: int = 0
    seconds: float = 0.0
    next_at: float = 0.0


class State(Struct, kw_only=True):
    fleet: Fleet
    policy: Policy
    started_at: float = 0.0
    started_seq: int = 0
    follows_clean_stop: bool = False
    seed: int = 0
    stopping: Stopping | None = None
    stopped: bool = False
    proven_providers: set[str] = field(default_factory=set)
    """Those that have come up without a dialog."""
    unpriced: set[str] = field(default_factory=set)
    """Models of which it has been said that a budget in dollars cannot count them."""
    lives: dict[str, Live] = field(default_factory=dict)
    jobs: dict[Job[Any], JobProgress] = field(default_factory=dict)
    passed_over: dict[str, float] = field(default_factory=dict)
    """When each dispatch was first kept back from a session that had done no work."""
    needs_handover: set[str] = field(default_factory=set)
    """Dispatches that have, or lately had, an interrupted session."""
    figures: dict[str, Figure] = field(default_factory=dict)
    """The latest usage windows of each provider. The ledger's may trail them."""
    without_windows: set[str] = field(default_factory=set)
    """The providers that have answered without any, as with an API key."""
    clock: Instant = Instant(0, 0)
    """The time of the latest step."""
    watches: dict[str, Watch] = field(default_factory=dict)
    backlog: Backlog = field(default_factory=lambda: Backlog(Fleet()))

    def __post_init__(self) -> None:
        self.backlog = Backlog(self.fleet)
        self.figures = {provider: each.figure for provider, each in self.fleet.accounts.items()}
        dispatches = self.fleet.dispatches.values()
        self.needs_handover = {each.id for each in dispatches if each.attempt.interrupted_session}

    @property
    def may_start_work(self) -> bool:
        return not (self.fleet.paused or self.fleet.over_budget or self.stopping)

    def utc(self, steady: float) -> float:
        return steady + (self.clock.utc - self.clock.steady)

    def limit_ends_at(self, terminal: Terminal) -> float:
        """Return when the terminal's latest limit ends, on the steady clock.

        A provider's time runs on while vnxd is away, so it ends by UTC if that comes first.
        """
        by_utc = terminal.limited_until_utc - (self.clock.utc - self.clock.steady)
        return min(terminal.limited_until, by_utc)

    def priority(self, dispatch: Dispatch) -> Priority:
        """Return the priority that it runs at, which is no lower than that of any that waits for it."""
        return self.backlog.priorities.of(dispatch)

    def policy_of(self, terminal: Terminal) -> TerminalPolicy:
        return self.policy.of(terminal.name)

    def rotates(self, terminal: Terminal) -> bool:
        """Return whether vnxd, and not the CLI's compaction, keeps the present session from filling up."""
        return self.policy_of(terminal).rotates and terminal.arm != "control"

    def live(self, terminal: Terminal) -> Live:
        if terminal.name not in self.lives:
            self.lives[terminal.name] = Live()
        return self.lives[terminal.name]

    def process_reading(self, terminal: Terminal) -> Reading | None:
        """Return the latest reading of the present process, whichever session it shows."""
        reading = self.live(terminal).reading
        return reading if reading and reading.launch == terminal.launch else None

    def reading(self, terminal: Terminal) -> Reading | None:
        """Return the latest reading of the session that the ledger knows."""
        reading = self.process_reading(terminal)
        if reading and terminal.session and reading.session_id == terminal.session.id:
            return reading
        return None

    def dispatch(self, terminal: Terminal) -> Dispatch | None:
        return self.fleet.dispatches.get(terminal.dispatch_id or "")

    def idle(self, terminal: Terminal) -> bool:
        reading = self.reading(terminal)
        return reading is not None and reading.activity is Activity.IDLE

    def acknowledged(self, terminal: Terminal) -> bool:
        """Return whether the agent has taken the terminal's present prompt."""
        reading = self.reading(terminal)
        return bool(reading and terminal.prompt and terminal.prompt.ref in reading.acknowledged)

    def answer(self, terminal: Terminal) -> Turn | None:
        """Return how the turn that vnxd's prompt began has ended, once it has."""
        reading = self.reading(terminal)
        return reading.turn if reading and self.acknowledged(terminal) else None

    def cooldown_remaining(self, now: float) -> float:
        if self.fleet.rotated_at is None:
            return 0.0
        # A rotation recorded in the future, by a clock since set back, ended no later than this start.
        rotated_at = self.fleet.rotated_at if self.fleet.rotated_at <= now else self.started_at
        return max(0.0, rotated_at + self.policy.cooldown_seconds - now)
