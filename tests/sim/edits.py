"""A person's edits of waiting dispatches in the seeded faults, and the promise about inherited priority."""

import random
from functools import partial

from vnxd.core import inputs
from vnxd.core.model.priorities import awaited


def plan(world, seed, seconds):
    rng = random.Random(f"edits {seed}")
    for _ in range(rng.choice((0, 0, 4))):
        world.later(rng.uniform(0, seconds), partial(_edit, world, rng))


def _edit(world, rng):
    if world.state and (names := sorted(world.state.fleet.dispatches)):
        world.submit(inputs.Edited(dispatch_id=rng.choice(names), priority=rng.choice(("P1", "P2", "P3"))))


def priorities_by_search(fleet):
    """Work out each dispatch's priority the slow way."""
    found = {name: each.spec.priority for name, each in fleet.dispatches.items()}
    for _ in found:
        for dispatch in fleet.dispatches.values():
            for name in found.keys() & awaited(fleet, dispatch):
                found[name] = min(found[name], found[dispatch.id])
    return found
