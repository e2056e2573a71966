"""What vnxd says beside a prompt: nudges, and all that guards and informs T0."""

import pytest

from tests.support.scenario import grow
from tests.support.work import Work


def topics(world):
    return [aside.topic for aside in world.notes]


def test_nudge_mode_speaks_once_at_each_tier_and_never_rotates(fleet):
    world = fleet(1, rotation={"mode": "nudge"})
    for number in range(40):
        world.finish(f"d{number}", grow(10))
    world.run(3600)

    nudges = [(each.tier, each.reason, each.turns) for each in world.receipts("nudge_issued")]
    assert nudges == [("gentle", "turns", 20), ("strong", "turns", 35)]
    assert topics(world) == ["gentle", "strong"]
    assert len(world.receipts("session_started")) == 1


def test_a_full_context_is_a_nudge_too_and_a_new_session_starts_over(fleet):
    world = fleet(1, rotation={"mode": "nudge"})
    world.finish("warn", grow(95_000))
    world.finish("hard", Work(steps=4, tokens_per_step=10_000))
    world.command("rotate", "T1")
    world.wait("rotation_completed")
    world.finish("again", grow(95_000))
    assert [each.tier for each in world.receipts("nudge_issued")] == ["gentle", "strong", "gentle"]
    assert not world.receipts("dispatch_suspended")


@pytest.mark.parametrize("mode", ["auto", "observe", "off"])
def test_other_modes_count_no_turns(fleet, mode):
    world = fleet(1, rotation={"mode": mode}, nudge={"gentle_turns": 1})
    world.finish("one")
    world.finish("two")
    assert (world.receipts("nudge_issued"), world.notes) == ([], [])


class TestOrchestrator:
    @pytest.fixture
    def world(self, fleet):
        world = fleet(1, fleet={"orchestrator": True})
        world.window = 1_000_000
        return world

    def test_it_is_warned_at_400k_and_never_rotated_early_or_by_age(self, world):
        world.fill("T0", 399_999)
        assert not world.receipts("nudge_issued")
        world.finish("more", grow(100_000), terminal="T0")
        world.run(86400)
        assert world.story("nudge", "orchestrator", "handover") == ["nudge_issued"]

    @pytest.mark.parametrize(("window", "due_at"), [(1_000_000, 500_000), (200_000, 130_000)])
    def test_once_due_it_is_gated_but_finishes_what_it_is_doing(self, world, window, due_at):
        world.window = window
        world.add("plan", Work(steps=due_at // 10_000 - 1, tokens_per_step=10_000), terminal="T0")

        gated = world.wait("orchestrator_gated")

        assert gated.context_tokens == due_at
        assert (
            world.agents["T0"].hook_policy.gate.path
            == world.terminal("T0")["gate_path"]
            == gated.handover_path
        )
        world.wait("rotation_completed")
        assert world.story("dispatch_susp", "dispatch_comp", "handover_req") == [
            "dispatch_completed",
            "handover_requested",
        ]
        assert world.terminal("T0")["gate_path"] is None

    def test_it_is_briefed_once_and_told_of_finished_work_once(self, world):
        world.finish("hello", terminal="T0")
        world.finish("done")
        world.add("stuck", Work(final_messages=["Which key?\nResult: blocked"]))
        world.wait("dispatch_held")
        world.finish("news", terminal="T0")
        world.finish("no-news", terminal="T0")

        assert topics(world) == ["briefing", "digest"]
        assert [(each.id, each.state) for each in world.notes[1].news] == [
            ("done", "completed"),
            ("stuck", "held"),
        ]

    def test_alone_it_is_not_told_of_a_fleet(self, fleet):
        world = fleet(0, fleet={"orchestrator": True})
        world.finish("hello", terminal="T0")
        assert world.notes == []
