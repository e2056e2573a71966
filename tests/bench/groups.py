"""The core's steps with a long queue in many groups, against the same queue without groups."""

import time

from tests.bench.measure import Row
from tests.support.scenario import Scenario, grow

QUEUED = 10_000
WORKERS = 8
MEASURED = 800


class Unaudited(Scenario):
    audits = False
    submitted = 0

    def submit(self, event):
        self.submitted += 1
        return super().submit(event)


def queued(count, groups):
    world = Unaudited(WORKERS)
    for number in range(count):
        world.add(f"d{number}", grow(100), group=f"g{number % groups}" if groups else None)
    world.run(1)
    return world


def finish(world, count):
    """Run until this many more have ended, and return the steps that it took."""
    left, world.submitted = len(world.state.fleet.dispatches) - count, 0
    assert world.run(10**6, until=lambda: len(world.state.fleet.dispatches) <= left)
    return world.submitted


def step_seconds(groups):
    world = queued(QUEUED, groups)
    began = time.process_time()
    steps = finish(world, MEASURED)
    return (time.process_time() - began) / steps


def rows():
    plain, grouped = step_seconds(0), step_seconds(QUEUED // 2)
    work = f"A step with {QUEUED:,} queued in {QUEUED // 2:,} groups"
    figure = f"{grouped * 1000:.2f} ms ({grouped / plain:.2f}×)"
    yield Row(work, figure, f"without groups {plain * 1000:.2f} ms", "2×", grouped <= 2 * plain)
