"""Changing a dispatch that waits, and the priority that a predecessor inherits."""

import random

import pytest

from tests.sim.edits import priorities_by_search
from vnxd.core import inputs
from vnxd.core.receipts import Predecessor


def open_one(name):
    return Predecessor(name=name, dispatch_id=name, state="open")


def edit(world, name, **change):
    return world.submit(inputs.Edited(dispatch_id=name, **change)).refusal


def queue(world, **dispatches):
    world.command("pause")
    for name, fields in dispatches.items():
        world.add(name, **fields)
    world.wait("dispatch_queued", dispatch_id=name)


def order(world, count):
    world.command("resume")
    world.wait("dispatch_completed", count)
    return "".join(each.dispatch_id for each in world.receipts("dispatch_started"))


def test_a_predecessor_runs_at_the_priority_of_what_waits_for_it(fleet):
    world = fleet(1)
    low = {"priority": "P3"}
    queue(world, a={}, b=low, c=low | {"after": ["b"]}, d={}, e={"priority": "P0", "after": ["c"]})
    assert order(world, 5) == "bcead"


def test_a_group_runs_at_the_priority_of_its_later_members(fleet):
    world = fleet(1)
    queue(world, a={}, b={"priority": "P3", "group": "g"}, c={"priority": "P0", "group": "g"})
    assert order(world, 3) == "bca"


def test_a_predecessor_that_comes_later_inherits_too(fleet):
    world = fleet(1)
    queue(world, a={"priority": "P0", "after": ["c"]}, b={}, c={"priority": "P3"})
    assert order(world, 3) == "cab"


def test_the_priority_goes_back_when_nothing_waits_any_more(fleet):
    world = fleet(1)
    queue(world, a={"priority": "P3"}, b={}, c={"priority": "P0", "after": ["a"]})
    world.command("cancel", "c")
    assert order(world, 2) == "ba"


def test_an_edit_changes_the_order_and_survives_a_restart(fleet):
    world = fleet(1)
    queue(world, a={}, b={}, c={}, d={"after": ["a"]})
    assert edit(world, "d", priority="P0", after=(open_one("c"),)) is None
    assert edit(world, "a", add_after=(open_one("b"),)) is None
    world.kill(restart=False)
    world.start()
    assert order(world, 4) == "cdba"


def test_a_hold_is_an_ask_until_it_is_taken_back(fleet):
    world = fleet(1)
    queue(world, a={}, b={})
    edit(world, "a", hold=True)
    assert order(world, 1) == "b"
    [ask] = world.asks()
    assert (ask.dispatch_id, ask.text) == ("a", "it was put on hold with `vnxd edit`")
    edit(world, "a", hold=False)
    assert (order(world, 2), world.asks()) == ("ba", [])


def test_a_name_that_never_came_can_be_taken_out(fleet):
    world = fleet(1)
    queue(world, a={"after": ["typo"]})
    edit(world, "a", remove_after=("typo",))
    assert order(world, 1) == "a"


def test_an_edit_that_changes_nothing_has_no_receipt(fleet):
    world = fleet(1)
    queue(world, a={})
    assert edit(world, "a", priority="P1", hold=False, after=()) is None
    assert not world.receipts("dispatch_edited")


@pytest.mark.parametrize(
    ("name", "after", "why"),
    [
        ("a", open_one("a"), "it would wait for itself"),
        ("a", open_one("b"), "it would wait for itself, by way of b"),
        ("a", open_one("c"), "it would wait for itself, by way of c"),
        ("a", Predecessor(name="x", state="unknown"), "there is no dispatch x"),
        ("a", Predecessor(name="x", dispatch_id="x", state="failed"), "retry that first"),
        ("nobody", open_one("a"), "no unfinished dispatch"),
    ],
)
def test_a_bad_edit_is_refused_whole(fleet, name, after, why):
    world = fleet(1)
    queue(world, a={}, b={"after": ["a"], "group": "g"}, c={"group": "g"})
    assert why in edit(world, name, priority="P0", add_after=(after,))
    assert not world.receipts("dispatch_edited")


def test_a_dispatch_that_has_started_is_not_edited(fleet):
    world = fleet(1)
    world.add("a")
    world.wait("dispatch_started")
    assert "`vnxd tell a`" in edit(world, "a", priority="P0")


@pytest.mark.parametrize("seed", range(5))
def test_inherited_priorities_stay_those_that_a_search_finds(fleet, seed):
    world, rng, priorities = fleet(1), random.Random(seed), ("P0", "P1", "P2", "P3")
    for number in range(40):
        names = sorted(world.state.fleet.dispatches)
        after = rng.sample(names, min(len(names), rng.randrange(3)))
        fields = {"priority": rng.choice(priorities), "group": rng.choice((None, "g", "h")), "after": after}
        queue(world, **{f"d{number}": fields})
        if after and rng.random() < 0.2:
            world.command("cancel", after[0])
        elif after:
            edit(world, after[0], priority=rng.choice(priorities), after=tuple(map(open_one, after[1:])))
        state = world.state
        kept = {name: state.priority(each) for name, each in state.fleet.dispatches.items()}
        assert kept == priorities_by_search(state.fleet)
