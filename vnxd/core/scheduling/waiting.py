"""Why a dispatch that is on no terminal waits, as `status` says it."""

from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from vnxd.core.forks import rounds
from vnxd.core.lifecycle import Process
from vnxd.core.model import not_before
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.state import State
from vnxd.core.quota import pacing
from vnxd.core.reasons import Cause, Wait, WaitCode
from vnxd.core.scheduling.eligibility import Eligibility

_CHOICES = {
    Cause.BLOCKED: ", with your answer after `-m`",
    Cause.NO_RESULT: ", with `--done` if its work is finished",
    Cause.SIDE_DROPPED: ", with `--done` if that change is meant to go",
}


class Waiting:
    """The queue at one moment."""

    def __init__(self, state: State, now: float) -> None:
        self._state, self._now = state, now
        self._eligibility = Eligibility(state, now)

    def reason(self, dispatch: Dispatch) -> Wait:
        fleet, names = self._state.fleet, self._eligibility.candidates(dispatch)
        if not dispatch.report and any(each.will_never_complete for each in dispatch.after):
            return Wait(WaitCode.DEPENDENCY_FAILED, "it is about to fail, as one that it is after has ended")
        if dispatch.held and (asks := dispatch.unanswered):
            return Wait(WaitCode.HELD, f"it is parked until you answer; run `vnxd answer {asks[0].id}`")
        if dispatch.held:
            choice = _CHOICES.get(dispatch.held.code, "")
            return Wait(WaitCode.HELD, f"{dispatch.held.detail}; run `vnxd release {dispatch.id}`{choice}")
        if dispatch.report:
            return Wait(
                WaitCode.REPORTING, f"it is {dispatch.report.outcome}, once the shared queue has been told"
            )
        if not names and not dispatch.review and (never := self._unservable(dispatch)):
            return Wait(WaitCode.UNSERVABLE, never)
        if child := fleet.held_child(dispatch):
            return Wait(WaitCode.HELD, f"its branch {child.id} is held; run `vnxd release {child.id}`")
        if progress := rounds.progress(self._state, dispatch, self._now):
            return Wait(WaitCode.FORK, progress)
        if earlier := self._earlier_work(dispatch):
            return earlier
        if early := not_before.wait(dispatch.spec.not_before, self._state.utc(self._now)):
            return early
        if fleet.paused:
            return Wait(WaitCode.PAUSED, "the fleet is paused; run `vnxd resume`")
        if fleet.over_budget:
            return Wait(WaitCode.BUDGET, "today's budget is spent")
        if dispatch.attempt.interrupted_session:
            return Wait(WaitCode.HANDOVER, "a handover is being made from its last session")
        if dispatch.branch and dispatch.branch.terminal:
            return Wait(
                WaitCode.WORKSPACE, f"its work on {dispatch.branch.terminal} is still to be committed"
            )
        return self._a_terminal(dispatch, names)

    def _a_terminal(self, dispatch: Dispatch, names: list[str]) -> Wait:
        if dispatch.review:
            provider = self._eligibility.provider_for(dispatch)
            kept_back = pacing.reserve_wait(self._state, provider, dispatch, self._now)
            return kept_back or Wait(WaitCode.TERMINAL_LIMITED, f"{provider} is limited")
        in_service = [name for name in names if self._eligibility.serves(name, dispatch)]
        if names and not in_service:
            eligibility = self._eligibility
            found = (
                eligibility.unavailable_reason(name) or eligibility.reserve_wait(name, dispatch)
                for name in names
            )
            reasons = list(dict.fromkeys(filter(None, found)))
            code = (
                reasons[0].code
                if len(reasons) == 1 or all(each.code is WaitCode.QUOTA for each in reasons)
                else WaitCode.NO_TERMINAL_IN_SERVICE
            )
            return Wait(code, ", ".join(reason.detail for reason in reasons))
        if dispatch.spec.lane != "session":
            return Wait(WaitCode.LANE_FULL, f"the {dispatch.spec.lane} lane runs {len(names)} at a time")
        if dispatch.id in self._state.passed_over:
            return Wait(WaitCode.WARM_UP, "it is kept for a session that has already done some work")
        who = in_service[0] if len(in_service) == 1 else "every worker in service"
        if not any(self._state.fleet.terminals[name].ready for name in in_service):
            return Wait(WaitCode.TERMINAL_STARTING, f"{who} is starting")
        return Wait(WaitCode.TERMINAL_BUSY, f"{who} is busy")

    def _unservable(self, dispatch: Dispatch) -> str | None:
        """Say why no terminal could ever take it, unless one that is starting still might."""
        spec, state, workers = dispatch.spec, self._state, self._eligibility.workers(dispatch.spec.lane)
        if spec.lane != "session" and not workers:
            return f"the {spec.lane} lane is closed; raise lanes.{spec.lane}"
        if not spec.terminal and not workers:
            return "the fleet has no workers; address it to T0 or set fleet.workers"
        processes = {state.fleet.terminals[name].process for name in state.policy.permanent}
        if spec.model and processes & {Process.STOPPED, Process.STARTING}:
            return None  # Only a running agent can say which model is its default.
        if not (wish := " ".join(filter(None, (spec.provider, spec.model)))):
            return f"{spec.terminal} is not in the fleet, and there is no other worker"
        bound = self._eligibility.bound_to(dispatch, spec.terminal)
        who = f"{spec.terminal} does not run" if bound else "no worker runs"
        return f"{who} {wish}; set that under [terminals], or cancel it"

    def _earlier_work(self, dispatch: Dispatch) -> Wait | None:
        if dispatch.id in self._cycles:
            order = ", counting its group's order" if dispatch.spec.group else ""
            return Wait(WaitCode.DEPENDENCY_CYCLE, f"{self._cycles[dispatch.id]}{order}; cancel one of them")
        if unknown := ", ".join(each.name for each in dispatch.after if each.state == "unknown"):
            return Wait(WaitCode.UNKNOWN_DEPENDENCY, f"it is after {unknown}, and no such dispatch has come")
        if unfinished := [each.dispatch_id or "" for each in dispatch.after if each.state == "open"]:
            return Wait(WaitCode.DEPENDENCY, f"it is after {', '.join(unfinished)}")
        group = self._state.fleet.group_of(dispatch)
        if group and group.members[0] != dispatch.id:
            return Wait(WaitCode.GROUP, f"{group.members[0]} comes first in the group {dispatch.spec.group}")
        return None

    @cached_property
    def _cycles(self) -> dict[str, str]:
        """For each dispatch on a cycle, the cycle in words. A group's order counts as `after`."""
        fleet = self._state.fleet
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
