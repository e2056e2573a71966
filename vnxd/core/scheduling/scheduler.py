"""Which dispatch goes to which terminal."""

import itertools
from collections.abc import Iterable

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, subject
from vnxd.core.lifecycle import Process
from vnxd.core.model import backlog
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Instant
from vnxd.core.notation import LANE_LETTERS, format_duration
from vnxd.core.reasons import Placing, RotationCause, WaitCode
from vnxd.core.rotation.signals import context, forecast
from vnxd.core.scheduling import availability
from vnxd.core.scheduling.eligibility import Eligibility

_SHORTEST_WAIT_SECONDS = 0.001
_STAKES = {"low": 0, "normal": 1, "high": 2}


def in_order(state: State, dispatches: Iterable[Dispatch]) -> list[Dispatch]:
    return sorted(dispatches, key=lambda dispatch: (state.priority(dispatch), dispatch.seq))


def place(decision: Decision) -> None:
    """Assign queued dispatches to free terminals."""
    state = decision.state
    if seconds := state.backlog.advance(decision.now.utc):
        decision.due_or_wake(decision.now.steady + max(seconds, _SHORTEST_WAIT_SECONDS))
    for live in state.lives.values():
        live.forecast_need = None
    if state.passed_over:
        waiting = state.fleet.dispatches
        state.passed_over = {each: at for each, at in state.passed_over.items() if each in waiting}
    if state.backlog.is_behind:
        decision.due_or_wake(decision.now.steady + _SHORTEST_WAIT_SECONDS)
    elif state.may_start_work and len(state.backlog):
        _Placement(decision).run()


def place_child(decision: Decision, child: Dispatch, why: Placing) -> None:
    """Give a queued child a terminal of its own, beyond those in the settings, if its lane has room."""
    state, lane = decision.state, child.spec.lane
    eligibility = Eligibility(state, decision.now.steady)
    if not backlog.needs_only_a_terminal(child) or not state.may_start_work:
        return
    if (eligibility.lane_full(lane) and not child.review) or eligibility.provider_refuses(child):
        return
    names = (f"{LANE_LETTERS[lane]}{number}" for number in itertools.count(1))
    name = next(
        each.name
        for each in (state.fleet.terminals.get(name) or Terminal(name=name) for name in names)
        if each.name not in state.policy.terminals
        and each.process is Process.STOPPED
        and not (each.parent_id or each.dispatch_id or each.checked_out or each.block or each.paused)
    )
    decision.record(r.DispatchAssigned(**subject(child), terminal=name, lane=lane, reason=why))


def vacancies(state: State, now: Instant, *, due_too: bool) -> set[str]:
    """Return the terminals that could take a dispatch now, and that none in the queue is waiting for.

    With `due_too`, also those that are only due for rotation: waiting work is what lifts their cooldown.
    """
    if not state.may_start_work:
        return set()
    decision, eligibility = Decision(state, now), Eligibility(state, now.steady)

    def vacant(terminal: Terminal) -> bool:
        unavailable, lane = eligibility.unavailable_reason(terminal.name), state.policy_of(terminal).lane
        if unavailable and not (due_too and unavailable.code == WaitCode.ROTATION_DUE):
            return False
        return _can_take_work(decision, terminal) and (lane == "session" or not eligibility.lane_full(lane))

    terminals = (each for each in state.fleet.terminals.values() if each.name in state.policy.terminals)
    return {each.name for each in terminals if vacant(each) and not eligibility.has_work_for(each)}


def _can_take_work(decision: Decision, terminal: Terminal) -> bool:
    state = decision.state
    if terminal.dispatch_id or terminal.parent_id:
        return False
    if state.policy_of(terminal).is_permanent:
        return availability.at_boundary(state, terminal) and decision.due_or_wake(
            state.live(terminal).obstructed_until
        )
    stopped = terminal.process is Process.STOPPED and not terminal.checked_out
    return stopped and decision.due_or_wake(terminal.not_before)


def _unused_since_rotation(terminal: Terminal) -> bool:
    return terminal.session is not None and terminal.session.rotated and not terminal.session.used


class _Placement:
    """One pass down the queue, until no terminal is free."""

    def __init__(self, decision: Decision) -> None:
        self._decision = decision
        self._state = state = decision.state
        self._policy = state.policy.scheduler
        self._eligibility = Eligibility(state, decision.now.steady)
        self._free = {name: each for name, each in state.fleet.terminals.items() if self._is_free(each)}
        self._promised: set[str] = set()
        self._queue: list[Dispatch] = []
        self._starving: Dispatch | None = None

    def _is_free(self, terminal: Terminal) -> bool:
        if not _can_take_work(self._decision, terminal):
            return False
        unavailable = self._eligibility.unavailable_reason(terminal.name)
        return not unavailable or (
            unavailable.code == WaitCode.TERMINAL_LIMITED and terminal.process is Process.STOPPED
        )

    def run(self) -> None:
        if not self._free:
            return
        self._queue = self._queue_in_order()
        for dispatch in list(self._queue):
            options = [
                self._free[name] for name in self._eligibility.candidates(dispatch) if name in self._free
            ]
            options = [each for each in options if not self._eligibility.reserve_wait(each.name, dispatch)]
            if options and dispatch.spec.lane == "session":
                options = self._with_quota(dispatch, options)
                options = self._by_stakes(dispatch, self._with_room(dispatch, options))
            elif self._state.fleet.parents and self._eligibility.lane_full(dispatch.spec.lane):
                continue
            else:
                serving = (each for each in options if self._eligibility.serves(each.name, dispatch))
                options = sorted(serving, key=lambda each: each.block is not None)[:1]  # Else all are alike.
            if options:
                self._assign(dispatch, options)
            if not self._free:
                return

    def _queue_in_order(self) -> list[Dispatch]:
        """Sort by priority and arrival, after a group under way and, now and then, one that is starving."""
        state, now = self._state, self._decision.now.steady
        firsts = {each.id: each for each in (*state.backlog.firsts(len(self._free)), *self._next_in_groups())}
        queue = in_order(state, firsts.values())
        if state.fleet.overtakes + 1 >= self._policy.starving_turn:
            servable = [each for each in queue if self._free.keys() & self._eligibility.candidates(each)]
            oldest = min(servable, key=lambda each: each.seq, default=None)
            if (
                oldest
                and oldest is not servable[0]
                and now - oldest.queued_at >= self._policy.starving_seconds
            ):
                self._starving = oldest
        return sorted(queue, key=lambda each: (not self._continues_group(each), each is not self._starving))

    def _next_in_groups(self) -> list[Dispatch]:
        """List the dispatches with which a free terminal could go on in its group."""
        fleet = self._state.fleet
        groups = filter(None, (fleet.groups.get(each.group or "") for each in self._free.values()))
        names = (name for group in groups for name in group.members[:1])
        return [fleet.dispatches[name] for name in names if name in self._state.backlog]

    def _continues_group(self, dispatch: Dispatch) -> bool:
        group = self._state.fleet.group_of(dispatch)
        terminal = self._free.get(group.terminal or "") if group else None
        return terminal is not None and terminal.group == dispatch.spec.group

    def _with_quota(self, dispatch: Dispatch, options: list[Terminal]) -> list[Terminal]:
        """Keep the terminals whose provider has room for it, or else comes nearest to that."""
        providers = {each.provider for each in options}
        ranks = {each: self._eligibility.quota_rank(each, dispatch) for each in providers}
        return [each for each in options if ranks[each.provider] == min(ranks.values())]

    def _with_room(self, dispatch: Dispatch, options: list[Terminal]) -> list[Terminal]:
        """Keep the terminals that it is not forecast to overfill. If there is none, have one rotate first."""
        state = self._state
        cost = forecast.tokens(state, dispatch, self._policy.forecast_quantile)
        if cost is None or self._policy.placement != "forecast" or dispatch.spec.fresh:
            return options
        if state.policy.strict_cooldown and state.cooldown_remaining(self._decision.now.steady):
            return options
        if roomy := [each for each in options if not self._overflows(each, cost)]:
            return roomy
        for name in self._eligibility.candidates(dispatch):
            other = state.fleet.terminals.get(name)
            if other and other.rotation and not (other.dispatch_id or other.block or name in self._promised):
                self._promised.add(name)
                return []
        fullest = max(options, key=lambda each: context.gauge(state, each).used_pct or 0)
        gauge = context.gauge(state, fullest)
        detail = (
            f"{gauge}, and {dispatch.id} is forecast to add {cost:,}; the hard limit is {gauge.hard_at:,}"
        )
        state.live(self._free.pop(fullest.name)).forecast_need = Need("due", RotationCause.FORECAST, detail)
        return []

    def _overflows(self, terminal: Terminal, cost: int) -> bool:
        state = self._state
        gauge = context.gauge(state, terminal)
        return (
            gauge.above_floor
            and (gauge.tokens or 0) + cost >= (gauge.hard_at or 0)
            and state.rotates(terminal)
            and terminal.session is not None
            and terminal.session.used
            and not availability.in_group(state, terminal)
        )

    def _by_stakes(self, dispatch: Dispatch, options: list[Terminal]) -> list[Terminal]:
        """Keep a new session for the dispatch with least at stake, as its first tends to be its weakest."""
        stakes, state = dispatch.spec.stakes, self._state
        cold, warm = (
            [each for each in options if _unused_since_rotation(each)],
            [each for each in options if not _unused_since_rotation(each)],
        )
        if not cold or not self._policy.warm_up_seconds or dispatch.attempt.started:
            return options
        if stakes == "low" or self._continues_group(dispatch) or dispatch is self._starving:
            return cold if stakes == "low" else options
        names = {each.name for each in cold}
        lighter = any(
            _STAKES[other.spec.stakes] < _STAKES[stakes]
            and state.priority(other) == state.priority(dispatch)
            and names.intersection(self._eligibility.candidates(other))
            for other in self._queue
        )
        if warm:
            return warm if lighter or stakes == "high" else options
        busy_warm = stakes == "high" and any(
            state.fleet.terminals[name].dispatch_id and not self._eligibility.unavailable_reason(name)
            for name in self._eligibility.candidates(dispatch)
        )
        if not lighter and not busy_warm:
            return options
        since = state.passed_over.setdefault(dispatch.id, self._decision.now.steady)
        return options if self._decision.due_or_wake(since + self._policy.warm_up_seconds) else []

    def _assign(self, dispatch: Dispatch, options: list[Terminal]) -> None:
        decision, eligibility = self._decision, self._eligibility
        self._queue.remove(dispatch)
        asked_for = {eligibility.preferred(each) for each in self._queue}
        cost = forecast.tokens(self._state, dispatch, self._policy.forecast_quantile)
        options = [each for each in options if each.name not in asked_for] or options
        terminal, fits = _best(self._state, cost, options)
        del self._free[terminal.name]
        self._state.passed_over.pop(dispatch.id, None)
        fields = decision.about(terminal, with_session=terminal.process is not Process.STOPPED)
        fields |= {"dispatch_id": dispatch.id, "attempt": dispatch.attempt.number}
        preferred, why = eligibility.preferred(dispatch), self._why(dispatch, terminal, fits)
        if preferred and preferred != terminal.name and (out := eligibility.unavailable_reason(preferred)):
            decision.record(
                r.DispatchRedistributed(**fields, from_terminal=preferred, reason=out.code, detail=out.detail)
            )
        waited = format_duration(decision.now.steady - dispatch.queued_at)
        detail = f"it has waited {waited} behind higher priorities" if why is Placing.STARVING else None
        lane = dispatch.spec.lane
        decision.record(
            r.DispatchAssigned(**fields, lane=lane, reason=why, detail=detail, forecast_tokens=cost)
        )

    def _why(self, dispatch: Dispatch, terminal: Terminal, fits: bool) -> Placing:
        if dispatch is self._starving:
            return Placing.STARVING
        if dispatch.spec.lane != "session":
            return Placing.LANE
        if self._eligibility.preferred(dispatch) == terminal.name:
            return Placing.PREFERRED if dispatch.spec.terminal == terminal.name else Placing.GROUP
        if dispatch.spec.stakes == "low" and _unused_since_rotation(terminal):
            return Placing.WARM_UP
        if self._policy.placement != "forecast":
            return Placing.LEAST_RECENT
        return Placing.FITS if fits else Placing.EMPTIEST


def _best(state: State, cost: int | None, options: list[Terminal]) -> tuple[Terminal, bool]:
    """Return the fullest terminal on which the dispatch fits, else the emptiest, and whether it fits.

    Filling one terminal before the next keeps the fleet's rotations apart in time.
    """
    if state.policy.scheduler.placement != "forecast":
        return min(options, key=lambda terminal: terminal.assigned_seq), False

    def rank(terminal: Terminal) -> tuple[bool, float, int]:
        gauge = context.gauge(state, terminal)
        headroom = (gauge.rotate_at or context.WINDOW_CAP) - (gauge.tokens or 0)
        if gauge.tokens is None and terminal.session and terminal.session.used:
            headroom = 0  # A used session of unknown size may have none.
        fits = cost is not None and cost < headroom
        return not fits, headroom if fits else -headroom, terminal.assigned_seq

    best = min(options, key=rank)
    return best, not rank(best)[0]
