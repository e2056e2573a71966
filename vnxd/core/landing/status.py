"""Building the merge queue's part of the status."""

import functools

from vnxd.core.landing import selection
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.landing import Landing, Target
from vnxd.core.model.state import State
from vnxd.core.model.status import LandedBranch, LandingEntry, LandingStatus
from vnxd.core.reasons import Cause, Reason


def view(state: State) -> LandingStatus:
    queue, land = state.fleet.merge_queue, state.policy.land
    landings = sorted(queue.landings.values(), key=selection.rank)
    obstacles = _obstacles(state.fleet, landings)
    entry = functools.partial(LandingEntry, state=LandingState.QUEUED.value)
    return LandingStatus(
        auto=land.auto,
        branches=[_branch(each, publishes=bool(land.publish)) for each in queue.targets.values()],
        queue=[
            LandingEntry(
                landing_id=each.id,
                dispatch_id=each.dispatch_id,
                base_branch=each.base_branch,
                title=each.spec.title,
                state=each.state.value,
                reason=obstacles.get(each.id) or each.why,
                needs_person=each.id in obstacles,
                repairs=each.repairs,
                waited_seconds=round(max(0.0, state.clock.steady - each.since), 1),
            )
            for each in landings
        ]
        + [
            entry(
                landing_id=it.landing_id,
                dispatch_id=it.dispatch_id,
                base_branch=it.base_branch,
                title=it.title,
            )
            for it in queue.due
        ],
        flaky_checks=dict(queue.flaky),
    )


def _branch(target: Target, *, publishes: bool) -> LandedBranch:
    failure = target.publish_failure
    return LandedBranch(
        name=target.branch,
        base_branch=target.base_branch,
        commit=target.tip,
        moved_by_hand=target.moved_by_hand,
        checks=[] if target.moved_by_hand else list(target.checks),
        moving=bool(target.move or (target.publish_due and publishes)),
        stopped=target.stop.why if target.stop else None,
        publish_error=f"{failure.detail} (see {failure.output_path})" if failure and publishes else None,
    )


def _obstacles(fleet: Fleet, landings: list[Landing]) -> dict[str, Reason]:
    """Return why each landing cannot go on, for those that wait for a person, if only through another."""
    found: dict[str, Reason] = {}
    dependents: dict[str, list[str]] = {}
    for landing in landings:
        stop = fleet.merge_queue.targets[landing.base_branch].stop
        if landing.why and (landing.state is LandingState.HELD or selection.waits_for_green_base(landing)):
            found[landing.id] = landing.why
        elif landing.state is LandingState.QUEUED and stop and stop.reason is Cause.BRANCH_IN_USE:
            found[landing.id] = stop.why
        for name in selection.unlanded_predecessors(fleet, landing):
            dependents.setdefault(name, []).append(landing.id)
    stuck = [*found, *(name for name in dependents if name in fleet.dispatches)]
    for name in stuck:  # It grows as it is walked.
        for dependent in (each for each in dependents.get(name, ()) if each not in found):
            found[dependent] = Reason(
                Cause.PREDECESSOR_NOT_LANDED, f"it is after {name}, which has not landed"
            )
            stuck.append(dependent)
    return found
