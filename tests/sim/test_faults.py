"""No dispatch lost or doubled, never two rotations at once, and the fleet always drains."""

import itertools

import pytest

from tests.sim import seeds
from tests.sim.promises import receipts
from tests.support import ledgers
from tests.support.scenario import Scenario, grow
from tests.support.work import Work
from vnxd.core import receipts as r
from vnxd.insight.report import events

SEEDS = 140
MOST_SEEDS = 600
"""A change to the rules changes where each seed goes, so more are run until every path has been reached."""
NOT_FROM_SEEDS = {
    "daemon_reloaded",
    "daemon_stopped",
    "ledger_damage_accepted",
    "dispatch_rejected",
    "dispatch_shared",
    "context_compacted",
    "context_unknown",
    "transcript_moved",  # Virtual agents have no transcript: tests/e2e/test_agent_habits.py moves one.
    "rereading_measured",  # It needs transcripts too: tests/core/test_rereading.py gives it some.
    "budget_unenforced",
    "handover_amended",  # Too rare to search for: test_rare_paths.py scripts it.
}


def waits_for_a_superseded_predecessor_after_a_retry(world):
    """Say whether a dispatch was retried after a predecessor that it was bound to had been superseded.

    The archive looks up a predecessor's ending only if it was open here when its dependent was queued.
    """
    superseded, bound = set(), {}
    for _, each in world.ledger:
        if isinstance(each, r.DispatchQueued):
            bound[each.dispatch_id] = {one.dispatch_id for one in each.predecessors}
        elif isinstance(each, r.DispatchSuperseded):
            superseded.add(each.dispatch_id)
        elif isinstance(each, r.DispatchRetried) and superseded & bound[each.dispatch_id]:
            return True
    return False


def has(kind, reason):
    return lambda world: any(each.reason == reason for each in receipts(world, kind))


PATHS = {
    "a late answer used in a later session": lambda world: any(
        each.earlier_ask_id for each in receipts(world, r.AskAnswered)
    ),
    "a dispatch held for want of an answer": has(r.DispatchHeld, "unanswered"),
    "a start from a snapshot taken with the clocks apart": lambda world: world.skewed_snapshot_starts,
    "a fork's round beside a lost claim": lambda world: (
        receipts(world, r.ForkRoundEnded) and receipts(world, r.ClaimLost)
    ),
    "a retry after a superseded predecessor": waits_for_a_superseded_predecessor_after_a_retry,
    "a login that is tried again": has(r.TerminalLimited, "login"),
    "a login that needs a person": has(r.TerminalWaiting, "login"),
    "an unfinished turn at a usage limit": lambda world: any(
        "unfinished" in (each.detail or "") for each in receipts(world, r.TerminalLimited)
    ),
    "a hold for a loop": has(r.DispatchHeld, "loop"),
    "a hold for want of a result": has(r.DispatchHeld, "no_result"),
    "a person's acceptance": has(r.DispatchCompleted, "accepted"),
    "the checks of accepted work": has(r.DispatchChecking, "accepted"),
    "a background command past its deadline": has(r.ResultRequested, "background_timeout"),
}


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


@pytest.mark.slow_cases("clear")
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


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(257, id="an ask that opens while a handover is asked for"),
        pytest.param(421, id="an ask across a clock set back and a restart"),
        pytest.param(3352, id="a fork's branch that wakes after its hold"),
        pytest.param(5890, id="a reviewer that is closed before its worktree is committed"),
    ],
)
def test_a_storm_with_a_rare_turn_breaks_no_promise(seed):
    assert seeds.check(seed) == []


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_seeded_storms_break_no_promise_and_reach_every_named_path_and_receipt():
    unreached = (r.TYPES.keys() - NOT_FROM_SEEDS) | PATHS.keys()
    for seed in range(MOST_SEEDS):
        if seed >= SEEDS and not unreached:
            break
        with seeds.build(seed) as world:
            assert seeds.finish(world) == [], f"run `python -m tests.sim.seeds 1 {seed}`"
        assert all(map(events.read, ledgers.rows(world))), "the report would call a sound receipt damaged"
        unreached -= {r.event_type(kind.__name__) for kind in {type(each) for _, each in world.ledger}}
        unreached -= {name for name, reached in PATHS.items() if reached(world)}
    assert unreached == set()
