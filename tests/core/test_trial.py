from collections import Counter

import pytest
from msgspec.structs import replace

from tests.support.scenario import grow
from tests.support.work import Work
from vnxd.core import inputs
from vnxd.core.rotation import trial
from vnxd.settings import Settings

CONTROL = {"control_pct": 100}


def test_without_the_setting_nothing_is_drawn(fleet):
    world = fleet(1)
    assert world.wait("session_started").arm is None
    assert world.agents["T1"].hook_policy.veto_compaction


def test_a_control_session_is_not_rotated_for_its_size_and_may_compact(fleet):
    world = fleet(1, rotation=CONTROL)
    world.finish("long", Work(steps=16, tokens_per_step=10_000))
    assert (
        world.finish("next", grow(1000)).session_id == world.wait("session_started", arm="control").session_id
    )
    world.run(3600)
    assert world.story("handover", "rotation") == []
    assert not world.agents["T1"].hook_policy.veto_compaction
    assert (world.terminal()["arm"], world.terminal()["rotation_due"]) == ("control", None)


def test_a_control_session_stays_one_through_a_restart_with_the_trial_turned_off(fleet):
    world = fleet(1, rotation=CONTROL)
    world.policy, world.state = replace(world.policy, control_pct=0), None
    world.start()
    world.fill("T1", 180_000)
    world.run(3600)
    assert world.story("handover") == []

    world.command("rotate", "T1")
    world.wait("rotation_completed")
    assert [each.arm for each in world.receipts("session_started")] == ["control", None]


def test_a_control_session_ends_at_its_age_and_the_next_has_a_launch_and_a_draw_of_its_own(fleet):
    world = fleet(1, rotation=CONTROL | {"max_age": "10m", "method": "clear"})
    world.finish("slow", grow(1000, seconds=700))
    done = world.wait("rotation_completed")
    assert (done.reason, done.method) == ("max_age", "respawn")
    assert [(each.arm, each.control_pct) for each in world.receipts("terminal_launched")] == [
        ("control", 100)
    ] * 2


def test_a_session_of_the_other_arm_is_rotated_as_ever(fleet):
    world = fleet(1, rotation={"control_pct": "0.001%"})
    world.fill("T1", 135_000)
    assert world.wait("rotation_completed").reason == "context"
    assert {each.arm for each in world.receipts("session_started")} == {"rotated"}


def test_neither_a_persons_session_nor_one_that_is_never_rotated_takes_part(fleet):
    observed = {"T2": {"rotation": {"mode": "observe"}}}
    world = fleet(2, fleet={"orchestrator": True}, rotation=CONTROL, terminals=observed)
    arms = {each.terminal: each.arm for each in world.receipts("session_started")}
    assert arms == {"T0": None, "T1": "control", "T2": None}


@pytest.mark.parametrize("varied", ["seed", "seq"])
def test_the_draws_have_the_share_that_is_set(fleet, varied):
    state = fleet(1, rotation={"control_pct": 20}).state
    holder, arms = state if varied == "seed" else state.fleet, Counter()
    before = getattr(holder, varied)
    for number in range(5000):
        setattr(holder, varied, number)
        arms[trial.draw(state, state.fleet.terminals["T1"])] += 1
    setattr(holder, varied, before)
    assert arms["control"] == pytest.approx(1000, abs=85)


def test_the_seed_comes_with_the_daemons_start(fleet):
    world = fleet(1)
    world.submit(inputs.Started(1, "test", seed=7))
    assert world.state.seed == 7


def test_in_a_trial_work_is_placed_without_regard_to_size_or_stakes(fleet):
    world = fleet(2, rotation=CONTROL)
    world.fill("T1", 180_000)
    placed = [world.finish(f"d{number}", grow(1000), stakes="low").terminal for number in range(4)]
    assert placed == ["T2", "T1", "T2", "T1"]


@pytest.mark.parametrize("value", [True, 101, -1, "half"])
def test_only_a_percentage_is_taken(value):
    with pytest.raises(ValueError, match="control_pct"):
        Settings.model_validate({"rotation": {"control_pct": value}})
