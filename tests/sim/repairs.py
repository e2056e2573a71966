"""Merges that go to an agent in the seeded runs: what becomes of them, and what must hold all the same."""

import random
from collections import Counter
from functools import partial

from tests.support.virtual_merges import DROPPED, MARKERS, SOUND
from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.actor import PERSON

PERSON_LOOKS = 60


def equip(world, seed, make_work):
    """Give repairs the faults of any work, and have a person cancel, release and accept some."""
    rng = random.Random(f"repairs {seed}")
    world.merges.resolutions = lambda name: [*rng.choices((SOUND, MARKERS, DROPPED), (4, 2, 2), k=3), SOUND]
    world.repair_work = lambda name: make_work(rng)
    is_red = world.git.is_red

    def is_red_until_repaired(changes, check):
        mended = {name.partition(".")[0] for name in changes if ".repair-" in name}
        return is_red(changes - mended, check)

    world.git.is_red = is_red_until_repaired
    for look in range(PERSON_LOOKS) if world.policy.land.auto else ():
        world.later(50 + look * 100, partial(_interfere, world, rng))


def _interfere(world, rng):
    for landing in list(world.state.fleet.merge_queue.landings.values()) if world.state else ():
        if landing.repair and landing.state is LandingState.HELD and rng.random() < 0.5:
            world.submit(inputs.Command(rng.choice(("release", "accept")), landing.id, actor=PERSON))
        elif landing.repair and rng.random() < 0.15:
            world.submit(inputs.Command("cancel", rng.choice((landing.id, landing.repair.id)), actor=PERSON))


def only_sound_merges_go_on(world):
    """Nothing completes or goes to the queue with markers, nor with a lost side but on a person's word."""
    found, closed = world.merges.found, {}
    for _, each in world.ledger:
        name = each.dispatch_id
        match each:
            case r.DispatchCompleted() if name in world.merges.open and found.get(name) != SOUND:
                if found.get(name) != DROPPED or (name, each.attempt) not in world.accepted:
                    yield f"{name} completed with its merge {found.get(name)}"
            case r.RepairClosed():
                closed[each.commit] = each
            case r.LandingRepaired():
                repair = closed[each.commit]
                allowed = (SOUND, DROPPED) if each.actor else (SOUND,)
                if found.get(repair.dispatch_id) not in allowed or repair.failed_checks:
                    yield f"{repair.dispatch_id} went to the queue with an unsound merge"
                if repair.changed_tests and not each.actor:
                    yield f"{repair.dispatch_id} went to the queue with tests of its own"


def repairs_end_once_and_keep_to_their_number(world):
    """Only a person gives a landing more tries, and a repair is never work of its own."""
    tries, open_repairs = Counter(), set()
    for _, each in world.ledger:
        match each:
            case r.LandingQueued() | r.DispatchEnded() if ".repair-" in (each.dispatch_id or ""):
                yield f"{each.dispatch_id} has {each}"
            case r.LandingQueued():
                tries[each.landing_id] *= not (each.approved or not each.dispatch_id)
            case r.DispatchRetried():
                tries[each.dispatch_id] = 0
            case r.LandingRepairRequested() if not each.actor:
                tries[each.landing_id] += 1
                if tries[each.landing_id] > world.policy.land.repairs:
                    yield f"{each.landing_id} went to an agent {tries[each.landing_id]} times"
            case r.RepairOpened():
                open_repairs.add(each.dispatch_id)
            case r.RepairClosed():
                open_repairs.remove(each.dispatch_id)
    yield from (f"{name} was never closed" for name in open_repairs)


PROMISES = (only_sound_merges_go_on, repairs_end_once_and_keep_to_their_number)
