"""A simulated agent in virtual time. It models only what the core can observe of a real one."""

import heapq
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

from vnxd.core.effects import Deliver
from vnxd.core.model.hook_policy import HookPolicy
from vnxd.core.model.readings import Activity, Outcome, Reading, Turn
from vnxd.core.model.terminal import Purpose
from vnxd.core.model.values import Usage
from vnxd.core.reasons import Cause, Reason

EPOCH = 1_800_000_000.0


@dataclass
class Work:
    """The steps, tokens and time that a dispatch takes."""

    steps: int = 2
    tokens_per_step: int = 2000
    seconds_per_step: float = 10.0


@dataclass
class Session:
    id: str
    context_tokens: int | None = None
    first_context_tokens: int | None = None
    usage: Usage = field(default_factory=Usage)
    acknowledged: tuple[int, ...] = ()
    turn: Turn | None = None
    told: str | None = None
    denials: int = 0
    turns: int = 0
    heard: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    inherited: dict[tuple[str, int], int] = field(default_factory=dict)
    """The number of steps of each attempt that this session knows to be done."""
    task: tuple[str, int] | None = None


class Environment(ABC):
    """The virtual clock, the work and the handovers that virtual agents share. `World` adds the daemon."""

    work_type = Work
    window = 200_000
    fresh_tokens = 20_000
    start_seconds = 1.0
    reply_seconds = 4.0
    handover_seconds = 35.0
    validation_answer = "Ready."

    def __init__(self) -> None:
        self.now = EPOCH
        self.work: dict[str, Work] = {}
        self.sessions: dict[str, Session] = {}
        self.written: dict[str, bool] = {}
        """For each handover that an agent wrote, whether it has all its sections."""
        self.handovers: dict[str, dict[tuple[str, int], int]] = {}
        """For each handover, the steps that it says are done."""

        self._events: list[tuple[float, int, Callable[[], object]]] = []
        self._numbers = itertools.count(1)

    def unique(self) -> int:
        return next(self._numbers)

    def later(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._events, (self.now + seconds, self.unique(), action))

    def work_of(self, dispatch_id: str) -> Work:
        return self.work.get(dispatch_id) or self.work_type()

    @abstractmethod
    def observe(self, agent: "VirtualAgent") -> None:
        """Take note that an agent has changed."""


class VirtualAgent(ABC):
    def __init__(self, world: Environment, terminal: str, launch: int) -> None:
        self.world = world
        self.terminal = terminal
        self.launch = launch
        self.activity = Activity.STARTING
        self.session: Session | None = None
        self.cleared: list[Reading] = []
        self.adopted_by: object = None
        self.reported = 0
        """The number of cleared sessions that the current daemon has been told of."""
        self.hook_policy: HookPolicy | None = None
        self.box: Deliver | None = None
        self.obstacle: Reason | None = None
        self._progress = 0
        self._later(world.start_seconds, self.begin_session)

    def _later(self, seconds: float, action: Callable[[], None]) -> None:
        def act() -> None:
            if self.activity is not Activity.EXITED:
                action()
                self.changed()

        self.world.later(seconds, act)

    def changed(self) -> None:
        self._progress += 1
        self.world.observe(self)

    def reading(self, activity: Activity | None = None) -> Reading:
        activity, session = activity or self.activity, self.session
        exit = Reason(Cause.AGENT_EXITED) if activity is Activity.EXITED else None
        if not session:
            return Reading(launch=self.launch, activity=activity, exit=exit, obstacle=self.obstacle)
        return Reading(
            launch=self.launch,
            activity=activity,
            session_id=session.id,
            model="virtual",
            model_window=self.world.window,
            context_tokens=session.context_tokens,
            first_context_tokens=session.first_context_tokens,
            usage=session.usage,
            turns=session.turns,
            heard=session.heard,
            words=session.words,
            acknowledged=session.acknowledged,
            turn=session.turn,
            told=session.told,
            denials=session.denials,
            progress=self._progress,
            obstacle=self.obstacle,
            exit=exit,
        )

    def begin_session(self) -> None:
        if self.session:
            self.cleared.append(self.reading(Activity.CLEARED))
        self.session, self.activity = Session(f"s{self.world.unique()}"), Activity.IDLE
        self.world.sessions[self.session.id] = self.session

    def submit(self) -> None:
        delivery, self.box = self.box, None
        assert delivery
        assert self.session
        assert self.activity is Activity.IDLE, "Enter was pressed on an agent that was not idle"
        if delivery.purpose is Purpose.CLEAR:
            self.activity = Activity.BUSY
            self._later(0.1, self.begin_session)
            return
        session = self.session
        session.acknowledged, session.turn = (*session.acknowledged[-7:], delivery.ref), None
        self.activity = Activity.BUSY
        if (hook_policy := self._current_hook_policy()) and hook_policy.notes:
            session.heard |= {note.key for note in hook_policy.notes}
        session.words |= {each.id for each in delivery.words}
        if delivery.handover_path:
            session.inherited |= self.world.handovers[delivery.handover_path]
        if delivery.purpose is Purpose.DISPATCH:
            session.task = (delivery.dispatch_id or "", delivery.attempt)
            if not delivery.continuing:
                session.inherited[session.task] = 0
        if delivery.purpose is Purpose.BOOTSTRAP:
            self._later(self.world.reply_seconds, lambda: self._validate(delivery))
        elif delivery.request and delivery.purpose is Purpose.HANDOVER:
            self._hand_over(delivery.request.path, mending=bool(delivery.request.missing_sections))
        else:
            self._later(0, self._step)
        self.changed()

    def request(self, growth_tokens: int) -> None:
        assert self.session
        session = self.session
        session.context_tokens = (session.context_tokens or self.world.fresh_tokens) + growth_tokens
        session.first_context_tokens = session.first_context_tokens or session.context_tokens
        session.usage += Usage(input=10, output=50, cache_read=session.context_tokens - 10)

    def _end_turn(self, outcome: Outcome, message: str = "") -> None:
        assert self.session
        self.session.turns += 1
        self.activity, self.session.turn = Activity.IDLE, Turn(outcome, message)

    def _validate(self, delivery: Deliver) -> None:
        self.request(0)
        self._end_turn(Outcome.ANSWERED, delivery.token or self.world.validation_answer)

    def _work(self) -> Work:
        return (
            self.world.work_of(self.session.task[0])
            if self.session and self.session.task
            else self.world.work_type()
        )

    @abstractmethod
    def _step(self) -> None:
        """Do the next piece of the task, or end the turn."""

    def _current_hook_policy(self) -> HookPolicy | None:
        current = self.hook_policy and self.session and self.hook_policy.session_id == self.session.id
        return self.hook_policy if current else None

    def _denied(self, hook_policy: HookPolicy) -> None:
        assert self.session
        if hook_policy.request:
            self.session.told, self.session.denials = (
                hook_policy.request.rotation_id,
                self.session.denials + 1,
            )
        self._react_to_denial(hook_policy)

    def _react_to_denial(self, hook_policy: HookPolicy) -> None:
        if hook_policy.request:
            self._hand_over(hook_policy.request.path, mending=False)
        else:
            self._later(1, self._step)

    def _hand_over(self, path: str, *, mending: bool) -> None:
        self._later(self.world.handover_seconds, lambda: self._write_handover(path, mending=mending))

    def _write_handover(self, path: str, *, mending: bool) -> None:
        self.request(0)
        self.world.written[path] = True
        self._end_turn(Outcome.ANSWERED, "Result: done")
