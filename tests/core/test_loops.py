"""An agent that repeats itself is told, rotated and held, in virtual time."""

import itertools

import pytest

from tests.support.work import Work
from vnxd.core.alerts import AlertTracker


def looping(*mishaps, **more):
    return Work(steps=3, mishaps={2: list(mishaps)}, **more)


def steps(world):
    return [each.step for each in world.receipts("loop_detected")]


def test_an_agent_that_heeds_the_note_goes_on_and_its_next_loop_begins_at_the_first_step(fleet):
    world = fleet()
    world.add("job", Work(steps=3, mishaps={1: ["loop"], 3: ["loop"]}))
    world.wait("loop_detected")
    assert world.terminal()["loop"]["step"] == "tell"
    assert "`make`" in world.terminal()["loop"]["detail"]

    world.wait("loop_ended")
    assert world.terminal()["loop"] is None
    world.wait("dispatch_completed")
    assert steps(world) == ["tell", "tell"]
    assert world.story("handover") == []


def test_one_that_does_not_is_rotated_and_its_successor_is_told_what_failed(fleet):
    world = fleet()
    world.finish("job", looping("deaf_loop"))

    assert steps(world) == ["tell", "rotate"]
    assert world.receipts("rotation_completed")[0].reason == "loop"
    assert [each.topic for each in world.notes] == ["loop", "failed_approach"]
    assert all("`make`" in each.detail and "no rule" in each.detail for each in world.notes)


@pytest.mark.parametrize("lane", ["session", "spawn", "headless"])
def test_a_loop_that_outlasts_its_session_is_held_and_a_release_starts_afresh(fleet, lane):
    world = fleet()
    world.add("job", looping("lasting_loop", "loop"), lane=lane)
    held = world.wait("dispatch_held")
    assert (held.reason, steps(world)) == ("loop", ["tell", "rotate", "hold"])
    assert all(words in held.detail for words in ("`make`", "no rule", "vnxd release job"))
    alerts = AlertTracker().alerts(world.receipts(), world.state, more_to_come=True)
    assert [each.kind for each in alerts] == ["loop", "loop", "held"]
    world.finish("other")

    world.command("release", "job")
    world.wait("dispatch_completed", dispatch_id="job")
    assert steps(world)[3:] == ["tell"]


def test_no_step_is_lost_or_doubled_wherever_the_daemon_dies(fleet):
    for crash_after in itertools.count(1):
        world, count = fleet(), itertools.count(1)
        world.happens = lambda fault, at=crash_after, n=count: fault == "daemon_crash" and next(n) == at
        world.add("job", looping("lasting_loop"))
        assert world.wait("dispatch_held").reason == "loop"
        assert steps(world) == ["tell", "rotate", "hold"], crash_after
        if len(world.receipts("daemon_started")) == 1:
            break
    assert crash_after > 15


def test_where_vnxd_may_not_rotate_the_second_step_is_the_hold(fleet):
    world = fleet(rotation={"mode": "observe"})
    world.add("job", looping("deaf_loop"))
    assert world.wait("dispatch_held").reason == "loop"
    assert steps(world) == ["tell", "hold"]


def test_a_person_at_the_worker_holds_off_all_but_the_note(fleet):
    world = fleet()
    world.agents["T1"].attended_at_utc = world.instant().utc
    world.finish("job", looping("deaf_loop"))
    assert steps(world) == ["tell"]


@pytest.mark.parametrize(
    ("tables", "terminal"), [({"loops": {"enabled": False}}, "T1"), ({"fleet": {"orchestrator": True}}, "T0")]
)
def test_nothing_is_done_if_it_is_turned_off_or_on_t0(fleet, tables, terminal):
    world = fleet(**tables)
    assert world.finish("job", looping("deaf_loop"), terminal=terminal).terminal == terminal
    assert world.story("loop") == []
