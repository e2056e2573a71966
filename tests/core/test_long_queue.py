"""The core's work, counted in lines run, does not grow with the queue or with its groups."""

import random
import sys

import pytest
from msgspec import convert
from msgspec.structs import replace

from tests.bench import groups, history, large_home
from vnxd.core import fold
from vnxd.core import receipts as r
from vnxd.core.alerts import AlertTracker
from vnxd.core.fold.dependencies import IDLE_GROUPS
from vnxd.core.model.fleet import Fleet


def lines_run(work):
    count, earlier = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += event == "line"
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(earlier)
    return count


def test_dispatches_in_a_thousand_groups_take_less_than_twice_the_work_of_a_short_plain_queue():
    plain, grouped = groups.queued(100, 0), groups.queued(2000, 1000)
    assert lines_run(lambda: groups.finish(grouped, 24)) < 2 * lines_run(lambda: groups.finish(plain, 24))


@pytest.mark.parametrize("size", [1, 2000])
def test_an_ending_looks_neither_at_the_rest_of_its_group_nor_at_other_groups(size):
    def work(count):
        fleet, dice = Fleet(), random.Random(1)
        lives = [list(large_home.receipts(number, "ready", ["0"] * 3, dice)) for number in range(count)]
        for number, (queued, *_) in enumerate(lives):
            fold.apply(fleet, replace(queued, group=f"g{number // size}"), 0)
        return lines_run(lambda: [fold.apply(fleet, each, 0) for each in lives[0][1:]])

    assert work(2000) == work(2)


def test_only_the_latest_empty_groups_are_remembered_and_never_in_place_of_one_with_members():
    fleet, dice = Fleet(), random.Random(1)
    for number, group in enumerate(["again", "again", *(f"g{each}" for each in range(IDLE_GROUPS + 1))]):
        queued, *rest = large_home.receipts(number, "ready", ["0"] * 3, dice)
        twice = [replace(queued, group=group)] * 2  # As if ledger damage had lost a receipt between them.
        for receipt in twice + rest * (number != 1):
            fold.apply(fleet, receipt, 0)

    assert set(fleet.groups) == {"again", *(f"g{each}" for each in range(1, IDLE_GROUPS + 1))}
    assert fleet.groups["again"].members == ["job-1"]
    assert fleet.groups["again"].last.name == "job-0"


def test_telling_that_the_queue_is_drained_does_not_look_at_what_is_held():
    def work(held):
        world = groups.queued(0, 0)
        for number in range(held):
            world.add(f"held-{number}", hold=True)
        ending, alerts = world.finish("last"), []
        count = lines_run(lambda: alerts.extend(AlertTracker().alerts([ending], world.state)))
        assert [each.title for each in alerts] == [f"The queue is drained, but for {held} held"]
        return count

    assert work(1000) == work(1)


def test_those_that_fail_with_two_predecessors_are_not_compared_with_each_other():
    class Counted(str):
        comparisons = 0
        __hash__ = str.__hash__

        def __eq__(self, other):
            Counted.comparisons += 1
            return str.__eq__(self, other)

    def comparisons(count):
        fleet, names = Fleet(), [Counted(f"job-{number}") for number in range(count)]
        queued, *_, ended = history.dispatch(0)
        cancelled = convert(ended, r.DispatchCancelled, from_attributes=True)
        after = tuple(r.Predecessor(name=each, dispatch_id=each, state="open") for each in "ab")
        for name in "ab":
            fold.apply(fleet, replace(queued, dispatch_id=name), 0)
        for name in names:
            fold.apply(fleet, replace(queued, dispatch_id=name, predecessors=after), 0)
        Counted.comparisons = 0
        for name in "ab":
            fold.apply(fleet, replace(cancelled, dispatch_id=name), 0)
        made = Counted.comparisons
        assert list(fleet.doomed) == names
        return made

    assert comparisons(1000) <= 10 * comparisons(100)
