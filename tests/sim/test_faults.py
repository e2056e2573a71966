"""No dispatch lost or doubled, never two rotations at once, and the fleet always drains."""

import itertools

import pytest

from tests.sim import seeds
from tests.support.scenario import Scenario, grow
from vnxd.core import receipts
from vnxd.sim.virtual import Work

RARE_SEED = 273
"""The first in which a handover is amended."""


@pytest.mark.parametrize("seed", [431, 1305, 2096, 4054, 7334])
def test_a_handover_that_was_cut_short_outlasts_a_clear_by_hand_and_anothers_cooldown(seed):
    assert seeds.check(seed) == []


def busy_night(method, crash_after):
    world = Scenario(2, rotation={"method": method, "cooldown": 60})
    count = itertools.count(1)
    world.happens = lambda fault: fault == "daemon_crash" and next(count) == crash_after
    before = len(world.ledger)
    world.add("long", Work(steps=20, tokens_per_step=9000, manner="incomplete", mishaps={3: ["usage_limit"]}))
    world.add("full", grow(115_000), terminal="T2")
    world.add(
        "moved", Work(final_messages=["Finished.", "Result: done"], mishaps={2: ["crash"]}), terminal="T2"
    )
    world.add("retried", Work(final_messages=["Result: failed", "Result: done"]), retries=1)
    return world, seeds.finish(world), len(world.ledger) - before


@pytest.mark.parametrize("method", ["respawn", "clear"])
def test_a_crash_between_any_receipt_and_its_effect(method):
    _, problems, length = busy_night(method, crash_after=0)
    assert (problems, length > 50) == ([], True)
    for crash_after in range(1, length + 1):
        world, problems, _ = busy_night(method, crash_after)
        assert problems == [], crash_after
        assert len(world.receipts("daemon_started")) == 2
        assert len(world.receipts("dispatch_completed")) == 4
        assert world.story("rotation_failed", "terminal_crashed") == ["terminal_crashed"], crash_after


@pytest.mark.timeout(900)
def test_seeded_storms_break_no_promise_and_reach_every_receipt_that_the_core_decides_on():
    elsewhere = {
        "daemon_reloaded",
        "daemon_stopped",
        "ledger_repaired",
        "ledger_damage_accepted",
        "dispatch_rejected",
        "dispatch_retried",
        "dispatch_shared",
        "context_compacted",
        "context_unknown",
        "budget_unenforced",
    }
    unseen = set(receipts.TYPES)
    for seed in [*range(200), RARE_SEED]:
        world = seeds.build(seed)
        assert seeds.finish(world) == [], f"seed {seed}"
        unseen -= {receipts.event_type(type(receipt).__name__) for _, receipt in world.ledger}
    assert unseen == elsewhere


def test_the_checker_notices_a_doubled_step_and_a_lost_dispatch():
    world = Scenario(1)
    world.finish("job")
    world.steps["job", 1].append(2)
    world.work["lost"] = Work()
    assert len(list(seeds.violations(world))) == 3
