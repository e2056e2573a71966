"""Stopping for a while: an orderly shutdown, and `vnxd stop --drain`."""

import pytest

from tests.support.work import Work
from vnxd.core import inputs
from vnxd.core.model.actor import PERSON

DRAIN = inputs.Stopping("command", end_terminals=True, actor=PERSON, drain=True)


def shut_down(world):
    world.submit(inputs.Stopping("signal"))
    world.agents.clear()
    world.kill()


def drain(world):
    began = world.now
    world.submit(DRAIN)
    return world.time_of(world.wait("daemon_stopped")) - began


def test_an_orderly_shutdown_is_no_crash_and_costs_no_interruption(fleet):
    world = fleet(2, limits={"interruptions": 0})
    world.add("job", Work(steps=100))
    world.wait("dispatch_started")

    for number in range(1, 4):
        world.run(10)
        shut_down(world)
        world.wait("dispatch_continued", number)

    world.wait("dispatch_completed")
    assert not world.receipts("terminal_crashed")
    assert len(world.receipts("terminal_ending", reason="shutdown")) == 6
    assert len(world.receipts("dispatch_requeued", reason="shutdown", interrupted=False)) == 3


def test_a_power_cut_after_an_earlier_clean_stop_is_still_an_interruption(fleet):
    world = fleet(1)
    world.add("job", Work(steps=100))
    world.wait("dispatch_started")
    world.submit(inputs.Stopping("signal"))
    world.kill()
    world.wait("daemon_started", 2)

    world.agents.clear()
    world.kill()

    assert world.wait("dispatch_requeued").interrupted
    assert world.receipts("terminal_crashed", reason="terminal_lost")


def test_a_drain_takes_all_handovers_at_once_starts_nothing_and_loses_no_step(fleet):
    world = fleet(3, limits={"interruptions": 0})
    for name in "ab":
        world.add(name, Work(steps=20))
    world.run(45)
    world.add("later", after=["a"])

    assert drain(world) < 60

    accepted = world.receipts("handover_accepted")
    assert sorted((each.dispatch_id, each.handover_source) for each in accepted) == [
        ("a", "agent"),
        ("b", "agent"),
    ]
    assert not world.receipts("rotation_started")
    assert all(each.gone for each in world.state.fleet.terminals.values())
    world.kill()
    world.wait("dispatch_completed", 3)
    continued = {each.dispatch_id: each.handover_path for each in world.receipts("dispatch_continued")}
    assert continued == {each.dispatch_id: each.handover_path for each in accepted}
    assert world.steps["a", 1] == world.steps["b", 1] == list(range(1, 21))


def test_a_drain_does_not_wait_for_ever_for_a_long_tool_call(fleet):
    world = fleet(1, handover={"timeout": "1m"})
    world.add("job", Work(steps=2, seconds_per_step=1000))
    world.run(10)

    assert 120 <= drain(world) < 125

    world.kill()
    world.wait("dispatch_completed")
    assert [each.handover_source for each in world.receipts("handover_accepted")] == ["fallback"]


@pytest.mark.parametrize("seconds", range(0, 130, 3))
def test_a_drain_at_any_moment_of_a_dispatch_that_rotates_ends_and_fails_nothing(fleet, seconds):
    world = fleet(1, limits={"interruptions": 0})
    world.add("job", Work(steps=8, tokens_per_step=25_000))
    world.run(seconds)

    assert drain(world) < 120

    world.kill()
    world.wait("dispatch_completed")
    assert not world.story("rotation_failed", "terminal_crashed", "dispatch_held")
    assert world.steps["job", 1] == list(range(1, 9))


def test_a_drain_takes_the_handover_of_a_persons_session_and_the_next_one_gets_it(fleet):
    world = fleet(0, fleet={"orchestrator": True})
    world.fill("T0", 50_000)

    drain(world)

    accepted = world.wait("handover_accepted", terminal="T0", handover_source="agent")
    assert world.state.fleet.terminals["T0"].undelivered_handover == accepted.handover_path
    world.kill()
    world.wait("bootstrap_acknowledged", terminal="T0")


def test_a_plain_stop_during_a_drain_leaves_the_agent_to_the_next_start(fleet):
    world = fleet(1)
    world.add("job", Work(steps=20))
    world.run(45)
    world.submit(DRAIN)

    decision = world.submit(inputs.Stopping("signal"))

    assert [type(each).__name__ for each in decision.receipts] == ["DaemonStopped"]
    world.kill()
    world.wait("dispatch_completed")
    assert world.steps["job", 1] == list(range(1, 21))
