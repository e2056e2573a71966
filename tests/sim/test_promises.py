"""The promises fail when they should."""

import pytest
from msgspec.structs import replace

from tests.sim import promises
from tests.support.scenario import Scenario
from tests.support.work import Work, outcome
from vnxd.core import receipts as r


def test_a_doubled_step_and_a_lost_dispatch_are_noticed():
    world = Scenario(1)
    world.finish("job")
    world.steps["job", 1].append(2)
    world.work["lost"] = Work()
    assert len(list(promises.violations(world))) == 3


def test_a_completion_that_nobody_called_done_is_noticed():
    world = Scenario(1, dispatch={"without_result": "complete"})
    world.finish("job", Work(final_messages=["I stopped half way."]))
    assert list(promises.violations(world)) == []
    world.policy = replace(world.policy, completes_without_result=False)
    assert list(promises.violations(world)) == ["('job', 1) completed, though nobody said that it was done"]


@pytest.mark.parametrize(("goal", "opposite"), [("max", "min"), ("min", "max")])
def test_a_fork_that_compares_its_scores_the_wrong_way_round_is_noticed(goal, opposite):
    world = Scenario(1, worktrees=True, checks={"bench": {"command": "bench", "kind": "metric"}})
    plan = r.ForkPlan(metric="bench", goal=opposite, budget=900, unit="seconds", at=(50,), branches=2)
    scores = [outcome(number=each) for each in range(50)]
    world.finish("fork", Work(1000, 10, checks={"bench": scores}), fork=plan, lane="spawn")
    assert list(promises.forks_choose_their_best(world)) == []

    world.ledger = [
        (at, replace(each, fork=replace(plan, goal=goal)) if isinstance(each, r.DispatchQueued) else each)
        for at, each in world.ledger
    ]
    round_, result = promises.forks_choose_their_best(world)
    assert ("won round 1" in round_, "not its best" in result) == (True, True)
