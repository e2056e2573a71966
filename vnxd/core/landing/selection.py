"""Which landings go into the next batch, why the others wait, and which checks each must pass."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable

from vnxd.core.lifecycle import LandingState
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.landing import Landing, Target
from vnxd.core.model.policy import Check, Policy
from vnxd.core.reasons import Cause
from vnxd.core.receipts import Carried

_OF_ONE_DISPATCH = re.compile(r"VNXD_(DISPATCH_ID|BASE)\b")
"""A command that reads these judges one dispatch's change, and says nothing of later trees."""


def of_target(fleet: Fleet, target: Target) -> list[Landing]:
    return [each for each in fleet.merge_queue.landings.values() if each.base_branch == target.base_branch]


def waits_for_green_base(landing: Landing) -> bool:
    return landing.state is LandingState.QUEUED and bool(landing.why and landing.why.code is Cause.RED_BASE)


def _ring(fleet: Fleet, landing: Landing) -> list[Landing]:
    """Return the older landings that this one waits for, and that wait for it in turn.

    A retry in a group goes on from the group's later work, which began on its own first attempt.
    """
    if (landing.spec.attempt or 1) == 1:
        return []
    landings, waiting, walk = fleet.merge_queue.landings, defaultdict(list), [landing]
    for each in walk:  # It grows as it is walked.
        for name in (it.dispatch_id for it in each.spec.after):
            if (before := landings.get(name)) and before.spec.queued_seq <= landing.spec.queued_seq:
                walk += [before] * (name not in waiting and before is not landing)
                waiting[name].append(each)
    ring = [landing]
    for each in ring:
        ring += [it for it in waiting.pop(each.id, ()) if not any(it is known for known in ring)]
    return ring[1:]


def predecessors(fleet: Fleet, landing: Landing) -> tuple[Carried, ...]:
    """Return what must land before the landing.

    The newest of a ring goes first, as it holds the others' work, unless one of them needs a person's word.
    """
    ring = _ring(fleet, landing)
    if not ring or any(each.spec.doubt and not each.spec.approved for each in ring):
        return landing.spec.after
    inside = {each.id for each in (landing, *ring)}
    return tuple(it for each in (landing, *ring) for it in each.spec.after if it.dispatch_id not in inside)


def unlanded_predecessors(fleet: Fleet, landing: Landing) -> set[str]:
    """Return the predecessors that are still in the merge queue, or are at work again."""
    ids = (each.dispatch_id for each in predecessors(fleet, landing))
    return {each for each in ids if each in fleet.merge_queue.landings or each in fleet.dispatches}


def may_mend(target: Target, landing: Landing) -> bool:
    """Say whether the landing began on the red base and passed its checks all the same."""
    stop, began = target.stop, landing.spec.base_commit
    verified = landing.passed or (landing.checks and not landing.spec.doubt)
    return bool(stop and began and verified and began in (stop.base_commit, stop.tip))


def rank(landing: Landing) -> tuple[bool, str, int, str]:
    """Order landings: the user's own commits, then by priority, then the oldest."""
    return landing.dispatch_id is not None, landing.spec.priority, landing.spec.queued_seq, landing.id


def is_on_its_way(fleet: Fleet, landing: Landing) -> bool:
    """Say whether the landing goes on by itself, and waits for no person and no other landing."""
    waits = waits_for_green_base(landing) or fleet.merge_queue.targets[landing.base_branch].stop
    stuck = landing.state is LandingState.QUEUED and (waits or unlanded_predecessors(fleet, landing))
    return landing.state is not LandingState.HELD and not stuck


def right_of_way(fleet: Fleet, target: Target) -> Landing | None:
    """Return the landing that all others wait for, as they have overtaken one repair of it already."""
    for landing in map(fleet.merge_queue.landings.__getitem__, fleet.merge_queue.in_repair):
        overtaken = landing.base_branch == target.base_branch and landing.repair and landing.repair.overtaken
        if overtaken and is_on_its_way(fleet, landing):
            return landing
    return None


def next_batch(fleet: Fleet, target: Target, size: int) -> list[Landing]:
    """Choose the next batch in order of rank, with each landing after its predecessors.

    The user's own commits lead every batch until they land. While they are red, only work that mends
    them gets through.
    """
    if leader := right_of_way(fleet, target):
        return [leader] if leader.state is LandingState.QUEUED else []
    queued = {each.id: each for each in of_target(fleet, target) if each.state is LandingState.QUEUED}
    blockers = {name: unlanded_predecessors(fleet, each) for name, each in queued.items()}
    dependents = defaultdict(list)
    ready = []
    for name, landing in queued.items():
        if waits_for_green_base(landing):
            continue
        for predecessor in blockers[name]:
            dependents[predecessor].append(name)
        if not blockers[name]:
            ready.append(rank(landing))
    menders = [each for each in ready if may_mend(target, queued[each[-1]])]
    if menders:  # Alone, so that no other work can hide the mend.
        own = queued.get(target.own_commits_id)
        return [*([own] if own else []), queued[min(menders)[-1]]]
    heapq.heapify(ready)
    batch: list[Landing] = []
    while ready and len(batch) < size:
        batch.append(queued[name := heapq.heappop(ready)[-1]])
        for dependent in dependents[name]:
            blockers[dependent].remove(name)
            if not blockers[dependent]:
                heapq.heappush(ready, rank(queued[dependent]))
    own = queued.get(target.own_commits_id)
    return [own, *batch] if batch and own and waits_for_green_base(own) else batch


def checks_for(policy: Policy, target: Target, landing: Landing) -> list[Check]:
    """Return the checks that a tree with this landing in it must pass.

    These are its own, and those that the landed branch has passed, so that no work turns one red by not
    naming it. Where there are neither, they are the default ones.
    """
    if policy.land.checks is not None:
        return [policy.checks[name] for name in policy.land.checks]
    own, passed = _commands(policy, landing.checks), _commands(policy, target.checks)
    if not own:
        return passed or _commands(policy, policy.land.default_checks)
    lasting = (each for each in passed if not (target.moved_by_hand or _OF_ONE_DISPATCH.search(each.command)))
    return [*own, *(each for each in lasting if each not in own)]


def _commands(policy: Policy, names: Iterable[str]) -> list[Check]:
    known = (policy.checks[name] for name in names if name in policy.checks)
    return [check for check in known if check.kind in ("quality", "metric")]


def unguarded_paths(policy: Policy, target: Target, landing: Landing) -> list[tuple[str, ...]]:
    """Return the `protect` of each check that will judge the landing, but that its dispatch did not run."""
    if landing.spec.approved or landing.repairs or not landing.dispatch_id:
        return []
    checks = checks_for(policy, target, landing)
    return [each.protect for each in checks if each.protect and each.name not in landing.checks]


def doubt(policy: Policy, landing: Landing) -> str | None:
    """Say why the landing needs a person's word, if it has not had it."""
    if landing.spec.approved:
        return None
    gone = [name for name in landing.checks if name not in policy.checks and policy.land.checks is None]
    return landing.spec.doubt or (f"the settings no longer have its check {gone[0]}" if gone else None)
