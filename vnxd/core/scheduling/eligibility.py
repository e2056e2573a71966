"""Which terminals a dispatch may go to, and why it waits."""

from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise

from vnxd.core.forks import budget
from vnxd.core.lifecycle import Process
from vnxd.core.model.fleet import Dispatch, Fork, Terminal
from vnxd.core.model.state import State
from vnxd.core.model.values import ORCHESTRATOR, Lane, Reason
from vnxd.core.notation import LANE_LETTERS
from vnxd.core.receipts import ForkPlan
from vnxd.core.scheduling import availability

_GROUP_MOVES = ("no_such_terminal", "terminal_down", "terminal_limited")


class Eligibility:
    """The terminals as the queue sees them at one moment."""

    def __init__(self, state: State, now: float) -> None:
        self.state = state
        self._now = now
        self._absences: dict[str, Reason | None] = {}

    def unavailable_reason(self, name: str) -> Reason | None:
        if name not in self._absences:
            terminal = self.state.fleet.terminals.get(name) or Terminal(name=name)
            self._absences[name] = availability.out_of_service(self.state, terminal, self._now)
        return self._absences[name]

    def preferred(self, dispatch: Dispatch) -> str | None:
        group = self.state.fleet.groups.get(dispatch.spec.group or "")
        return (
            group.terminal if group and group.terminal and not dispatch.spec.pin else dispatch.spec.terminal
        )

    def candidates(self, dispatch: Dispatch) -> list[str]:
        """The terminals that may take this dispatch, whether or not they can now."""
        order, preferred = dispatch.spec, self.preferred(dispatch)
        if preferred and (order.pin or preferred == ORCHESTRATOR):
            return [preferred] if order.advisory or self._suits(dispatch, preferred) else []
        lane = [
            name
            for name, policy in self.state.policy.terminals.items()
            if policy.lane == order.lane and name != ORCHESTRATOR
        ]
        if order.provider or order.model:
            lane = [name for name in lane if self._suits(dispatch, name)] or (lane if order.advisory else [])
        if dispatch.provider and not self.state.policy.scheduler.failover and order.lane == "session":
            lane = [name for name in lane if self.state.policy.of(name).provider == dispatch.provider] or lane
        if preferred in lane:
            absence = self.unavailable_reason(preferred)
            grouped = bool(order.group) and self.state.fleet.groups[order.group or ""].terminal == preferred
            if not absence or (grouped and absence.code not in _GROUP_MOVES):
                return [preferred]
        return lane

    def _suits(self, dispatch: Dispatch, name: str) -> bool:
        """A model may be named in part, as `opus`. The other lanes launch with whichever is asked for."""
        order, policy = dispatch.spec, self.state.policy.of(name)
        if policy.lane != "session":
            return not order.provider or order.provider in self.state.policy.providers
        if order.provider and order.provider != policy.provider:
            return False
        if not order.model:
            return True
        terminal = self.state.fleet.terminals.get(name)
        reading = self.state.reading(terminal) if terminal else None
        model = (reading.model if reading else None) or policy.model or ""
        return order.model.lower() in model.lower() or order.model == policy.model

    @cached_property
    def exhausted(self) -> set[str]:
        """The providers that a terminal has found to be out of quota, as its others most likely are."""
        terminals = self.state.fleet.terminals.values()
        return {each.provider for each in terminals if each.block and each.block.reason.code == "usage_limit"}

    def provider_for(self, dispatch: Dispatch) -> str:
        """What a slot of the spawn or headless lane launches for it."""
        order, policy = dispatch.spec, self.state.policy
        if order.provider and order.provider in policy.providers:
            return order.provider
        choices = [
            each for each in (dispatch.provider, *policy.providers) if each and each in policy.providers
        ]
        if order.model:
            named = (
                name
                for name, each in policy.providers.items()
                if order.model.lower() in (each.model or "").lower()
            )
            running = (policy.of(name).provider for name in policy.permanent if self._suits(dispatch, name))
            return next(chain(named, running), choices[0])
        if dispatch.provider and not policy.scheduler.failover:
            return choices[0]
        return next((each for each in choices if each not in self.exhausted), choices[0])

    def serves(self, name: str, dispatch: Dispatch) -> bool:
        """Whether it is in service. A slot that one provider has limited can still launch another."""
        absence = self.unavailable_reason(name)
        if absence and absence.code == "terminal_limited" and dispatch.spec.lane != "session":
            return self.provider_for(dispatch) not in {
                *self.exhausted,
                self.state.fleet.terminals[name].provider,
            }
        return not absence

    def failover_provider(self, dispatch: Dispatch) -> str | None:
        """A provider with quota that could go on with this dispatch now."""
        for name in self.candidates(dispatch):
            terminal, policy = self.state.fleet.terminals.get(name), self.state.policy.of(name)
            provider = policy.provider if policy.lane == "session" else self.provider_for(dispatch)
            free = terminal is not None and terminal.dispatch_id in (None, dispatch.id)
            if free and provider not in self.exhausted and self.serves(name, dispatch):
                return provider
        return None

    def lane_full(self, lane: Lane) -> bool:
        """Forks' branches count against the lane's cap while they work, and not while they wait."""
        state = self.state
        at_work = sum(
            name.startswith(LANE_LETTERS[lane]) and not (dispatch.fork_id and dispatch.checking)
            for name, terminal in state.fleet.terminals.items()
            if (dispatch := state.dispatch(terminal))
        )
        return at_work >= sum(each.lane == lane for each in state.policy.terminals.values())

    def refusing(self, dispatch: Dispatch) -> bool:
        """Whether the provider that it would be launched on has just limited a terminal."""
        provider, terminals = self.provider_for(dispatch), self.state.fleet.terminals.values()
        return any(
            each.provider == provider and each.block and each.block.state == "limited" for each in terminals
        )

    def wanted(self, terminal: Terminal) -> bool:
        """Whether work is waiting that this terminal could take. Ask after `place` has run."""
        if self.state.fleet.paused or self.state.fleet.over_budget or terminal.paused:
            return False
        return any(terminal.name in self.candidates(dispatch) for dispatch in self.state.backlog.firsts(1))

    def waiting_for(self, dispatch: Dispatch) -> Reason:
        fleet = self.state.fleet
        if dispatch.held:
            choice = ", with `--done` if its work is finished" * (dispatch.held.code == "no_result")
            return Reason("held", f"{dispatch.held.detail}; run `vnxd release {dispatch.id}`{choice}")
        if dispatch.report:
            return Reason(
                "reporting", f"it is {dispatch.report.outcome}, once the shared queue has been told"
            )
        if not (names := self.candidates(dispatch)) and (never := self._unservable(dispatch)):
            return never
        if dispatch.fork and dispatch.spec.fork:
            return self._progress(dispatch.spec.fork, dispatch.fork)
        if earlier := self._earlier(dispatch):
            return earlier
        if fleet.paused:
            return Reason("paused", "the fleet is paused; run `vnxd resume`")
        if fleet.over_budget:
            return Reason("budget", "today's budget is spent")
        if dispatch.remains:
            return Reason("handover", "a handover is being made from its last session")
        if dispatch.branch and dispatch.branch.terminal:
            return Reason("workspace", f"its work on {dispatch.branch.terminal} is still to be committed")
        in_service = [name for name in names if self.serves(name, dispatch)]
        if names and not in_service:
            reasons = [reason for name in names if (reason := self.unavailable_reason(name))]
            code = reasons[0].code if len(reasons) == 1 else "no_terminal_in_service"
            return Reason(code, ", ".join(reason.detail for reason in reasons))
        if dispatch.spec.lane != "session":
            return Reason("lane_full", f"the {dispatch.spec.lane} lane runs {len(names)} at a time")
        if dispatch.id in self.state.passed_over:
            return Reason("warm_up", "it is kept for a session that has already done some work")
        who = in_service[0] if len(in_service) == 1 else "every worker in service"
        if not names or all(fleet.terminals[name].process is not Process.READY for name in in_service):
            return Reason("terminal_starting", f"{who} is starting")
        return Reason("terminal_busy", f"{who} is busy")

    def _progress(self, plan: ForkPlan, fork: Fork) -> Reason:
        trunk = self.state.fleet.dispatches.get(fork.trunk or "")
        if trunk and trunk.held:
            return Reason("held", f"its branch {trunk.id} is held; run `vnxd release {trunk.id}`")
        stage = (
            f"round {fork.round} of {len(plan.at)}"
            if fork.current_round
            else "closing"
            if fork.ending
            else "working"
        )
        used = int(100 * budget.total(self.state, fork, self._now) / plan.budget)
        best = f"the best {plan.metric} is {fork.best.value:.10g}" if fork.best else "no score yet"
        return Reason("fork", f"{stage}; {used}% of its budget is spent; {best}")

    def _unservable(self, dispatch: Dispatch) -> Reason | None:
        order, policy = dispatch.spec, self.state.policy
        lane = [name for name, each in policy.terminals.items() if each.lane == order.lane]
        if order.lane != "session" and not lane:
            return Reason("unservable", f"the {order.lane} lane is closed; raise lanes.{order.lane}")
        if not order.terminal and lane in ([], [ORCHESTRATOR]):
            return Reason("unservable", "the fleet has no workers; address it to T0 or set fleet.workers")
        starting = (Process.STOPPED, Process.STARTING)
        if order.model and any(
            self.state.fleet.terminals[name].process in starting for name in policy.permanent
        ):
            return None  # Only a running agent can say which model is its default.
        wish = " ".join(filter(None, (order.provider, order.model)))
        who = (
            f"{order.terminal} does not run"
            if order.pin or order.terminal == ORCHESTRATOR
            else "no worker runs"
        )
        if not wish:
            return Reason("unservable", f"{order.terminal} is not in the fleet, and there is no other worker")
        return Reason("unservable", f"{who} {wish}; set that under [terminals], or cancel it")

    def _earlier(self, dispatch: Dispatch) -> Reason | None:
        if dispatch.id in self._cycles:
            order = ", counting its group's order" if dispatch.spec.group else ""
            return Reason("dependency_cycle", f"{self._cycles[dispatch.id]}{order}; cancel one of them")
        if unknown := [each.name for each in dispatch.after if each.state == "unknown"]:
            return Reason(
                "unknown_dependency", f"it is after {', '.join(unknown)}, and no such dispatch has come"
            )
        if unfinished := [each.dispatch_id or "" for each in dispatch.after if each.state == "open"]:
            return Reason("dependency", f"it is after {', '.join(unfinished)}")
        group = self.state.fleet.groups.get(dispatch.spec.group or "")
        if group and group.members[0] != dispatch.id:
            return Reason("group", f"{group.members[0]} comes first in the group {dispatch.spec.group}")
        return None

    @cached_property
    def _cycles(self) -> dict[str, str]:
        """For each dispatch on a cycle, the cycle in words. A group's order counts as `after`."""
        fleet = self.state.fleet
        edges = {
            each.id: [one.dispatch_id for one in each.after if one.state == "open" and one.dispatch_id]
            for each in fleet.dispatches.values()
        }
        for group in fleet.groups.values():
            for earlier, later in pairwise(group.members):
                edges[later].append(earlier)
        found: dict[str, str] = {}
        while True:
            try:
                TopologicalSorter(edges).prepare()
            except CycleError as error:
                cycle = error.args[1][::-1]
                found |= dict.fromkeys(
                    cycle, " is after ".join(cycle if len(cycle) < 8 else [*cycle[:6], "…"])
                )
                edges = {name: before for name, before in edges.items() if name not in found}
            else:
                return found
