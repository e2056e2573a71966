"""Which terminals, and which provider, a dispatch may go to."""

from functools import cached_property
from itertools import chain

from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Lane
from vnxd.core.quota import pacing
from vnxd.core.reasons import Cause, Wait, WaitCode
from vnxd.core.scheduling import availability

_GROUP_MOVES = (WaitCode.NO_SUCH_TERMINAL, WaitCode.TERMINAL_DOWN, WaitCode.TERMINAL_LIMITED)
"""A group waits for its terminal through anything but these."""


class Eligibility:
    """The terminals as the queue sees them at one moment."""

    def __init__(self, state: State, now: float) -> None:
        self.state = state
        self.now = now
        self._unavailable: dict[str, Wait | None] = {}

    def unavailable_reason(self, name: str) -> Wait | None:
        if name not in self._unavailable:
            terminal = self.state.fleet.terminals.get(name) or Terminal(name=name)
            self._unavailable[name] = availability.out_of_service(self.state, terminal, self.now)
        return self._unavailable[name]

    def preferred(self, dispatch: Dispatch) -> str | None:
        """Return the terminal that the dispatch's group is on, or else the one that it names."""
        group = self.state.fleet.group_of(dispatch)
        return (
            group.terminal if group and group.terminal and not dispatch.spec.pin else dispatch.spec.terminal
        )

    def bound_to(self, dispatch: Dispatch, name: str | None) -> bool:
        """Return whether a dispatch that prefers this terminal may go to no other."""
        return name is not None and (dispatch.spec.pin or not self.state.policy.of(name).takes_any_work)

    def workers(self, lane: Lane) -> list[str]:
        terminals = self.state.policy.terminals.items()
        return [name for name, policy in terminals if policy.lane == lane and policy.takes_any_work]

    def candidates(self, dispatch: Dispatch) -> list[str]:
        """List the terminals that may take this dispatch, whether or not they can now."""
        spec, preferred, policy = dispatch.spec, self.preferred(dispatch), self.state.policy
        if preferred and self.bound_to(dispatch, preferred):
            return [preferred] if spec.advisory or self._suits(dispatch, preferred) else []
        names, begun_on = self.workers(spec.lane), dispatch.attempt.provider
        if spec.provider or spec.model:
            names = [name for name in names if self._suits(dispatch, name)] or (
                names if spec.advisory else []
            )
        if begun_on and not policy.scheduler.failover and spec.lane == "session":
            names = [name for name in names if policy.of(name).provider == begun_on] or names
        if preferred and preferred in names and not self.reserve_wait(preferred, dispatch):
            unavailable, group = self.unavailable_reason(preferred), self.state.fleet.group_of(dispatch)
            if not unavailable or (
                group and group.terminal == preferred and unavailable.code not in _GROUP_MOVES
            ):
                return [preferred]
        return names

    def _suits(self, dispatch: Dispatch, name: str) -> bool:
        """Return whether the terminal runs the provider and model asked for. A model may be named in part."""
        spec, policy = dispatch.spec, self.state.policy.of(name)
        if not policy.is_permanent:  # It is launched with whichever is asked for.
            return not spec.provider or spec.provider in self.state.policy.providers
        if spec.provider and spec.provider != policy.provider:
            return False
        if not spec.model:
            return True
        terminal = self.state.fleet.terminals.get(name)
        reading = self.state.reading(terminal) if terminal else None
        model = (reading.model if reading else None) or policy.model or ""
        return spec.model.lower() in model.lower() or spec.model == policy.model

    @cached_property
    def exhausted(self) -> set[str]:
        """The providers that a terminal has found to be out of quota, as its others most likely are."""
        return {
            each.provider
            for each in self.state.fleet.terminals.values()
            if each.blocked_by(Cause.USAGE_LIMIT)
        }

    def provider_for(self, dispatch: Dispatch) -> str:
        """Choose the provider that a terminal of the spawn or headless lane launches for the dispatch."""
        spec, policy, begun_on = dispatch.spec, self.state.policy, dispatch.attempt.provider
        if spec.provider and (spec.provider in policy.providers or dispatch.review):
            return spec.provider
        choices = [each for each in (begun_on, *policy.providers) if each and each in policy.providers]
        if spec.model:
            named = (
                name
                for name, each in policy.providers.items()
                if spec.model.lower() in (each.model or "").lower()
            )
            running = (policy.of(name).provider for name in policy.permanent if self._suits(dispatch, name))
            return next(chain(named, running), choices[0])
        if begun_on and not policy.scheduler.failover:
            return choices[0]
        return min(choices, key=lambda each: self.quota_rank(each, dispatch))

    def quota_rank(self, provider: str, dispatch: Dispatch) -> tuple[bool, float]:
        """Return a key that is least, and equal, for the providers that have room for the dispatch."""
        return provider in self.exhausted, pacing.lack_pct(self.state, provider, dispatch, self.now)

    def reserve_wait(self, name: str, dispatch: Dispatch) -> Wait | None:
        """Say why the quota's reserve keeps the dispatch from this terminal, if it does."""
        if not self.state.policy.quota.reserve_pct:
            return None
        policy = self.state.policy.of(name)
        provider = policy.provider if policy.is_permanent else self.provider_for(dispatch)
        return pacing.reserve_wait(self.state, provider, dispatch, self.now)

    def serves(self, name: str, dispatch: Dispatch) -> bool:
        """Return whether it is in service and has quota. An on-demand one can launch another provider."""
        if self.reserve_wait(name, dispatch):
            return False
        unavailable = self.unavailable_reason(name)
        if unavailable and unavailable.code is WaitCode.TERMINAL_LIMITED and dispatch.spec.lane != "session":
            return self.provider_for(dispatch) not in {
                *self.exhausted,
                self.state.fleet.terminals[name].provider,
            }
        return not unavailable

    def failover_provider(self, dispatch: Dispatch) -> str | None:
        """Find a provider with quota that could go on with this dispatch now."""
        if dispatch.review:  # It needs no room in a lane.
            return None if (provider := self.provider_for(dispatch)) in self.exhausted else provider
        for name in self.candidates(dispatch):
            terminal, policy = self.state.fleet.terminals.get(name), self.state.policy.of(name)
            provider = policy.provider if policy.is_permanent else self.provider_for(dispatch)
            free = terminal is not None and terminal.dispatch_id in (None, dispatch.id)
            if free and provider not in self.exhausted and self.serves(name, dispatch):
                return provider
        return None

    def lane_full(self, lane: Lane) -> bool:
        """Return whether the lane is at its cap. Children count while they work, and not while they wait."""
        state = self.state
        at_work = sum(
            state.policy_of(terminal).lane == lane and not (dispatch.parent_id and dispatch.checking)
            for terminal in state.fleet.terminals.values()
            if (dispatch := state.dispatch(terminal)) and not dispatch.review
        )
        return at_work >= sum(each.lane == lane for each in state.policy.terminals.values())

    def provider_refuses(self, dispatch: Dispatch) -> bool:
        """Return whether the provider that it would launch has just limited a terminal, or lacks room."""
        provider, terminals = self.provider_for(dispatch), self.state.fleet.terminals.values()
        if pacing.reserve_wait(self.state, provider, dispatch, self.now):
            return True
        return any(
            each.provider == provider and each.block and each.block.state == "limited" for each in terminals
        )

    def has_work_for(self, terminal: Terminal) -> bool:
        """Return whether work is waiting that this terminal could take. Ask after `place` has run."""
        if self.state.fleet.paused or self.state.fleet.over_budget or terminal.paused:
            return False
        return any(terminal.name in self.candidates(dispatch) for dispatch in self.state.backlog.firsts(1))
