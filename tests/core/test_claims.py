"""What the core does with a shared dispatch when its claim is confirmed or lost."""

from tests.sim.promises import violations
from tests.support.scenario import Scenario
from tests.support.work import Work, outcome
from vnxd.core import inputs
from vnxd.core.model.values import Instant
from vnxd.core.reasons import Cause, Reason
from vnxd.core.receipts import Predecessor, PredecessorReported
from vnxd.core.scheduling import scheduler

LOST = Reason(Cause.CLAIM_LOST, "beta has taken it over")


def test_a_result_waits_for_its_claim_without_holding_the_terminal_or_letting_dependents_go():
    world = Scenario(1)
    world.add("job", shared=True)
    world.add("next", after=["job"])
    report = world.wait("dispatch_reporting")

    assert world.finish("own").terminal == report.terminal
    assert (world.waiting_for("job"), world.waiting_for("next")) == ("reporting", "dependency")
    assert "is over" in world.command("cancel", "job")
    world.kill()
    world.run(10)
    world.submit(inputs.ClaimChecked("job"))

    world.wait("dispatch_completed", dispatch_id="next")
    assert world.receipts("dispatch_completed", dispatch_id="job")[0].dispatch_usage == report.dispatch_usage
    assert list(violations(world)) == []


def test_a_lost_claim_ends_the_agent_and_keeps_the_work_and_the_dependent_waits_for_the_other_host():
    world = Scenario(1, worktrees=True)
    world.add("job", Work(steps=100, tokens_per_step=0), shared=True)
    world.add("next", after=["job"])
    world.run(60)
    world.submit(inputs.ClaimChecked("job", LOST))

    ending = world.wait("dispatch_superseded", within=30)
    assert (ending.outcome, ending.branch, bool(ending.commit)) == (None, "vnxd/job", True)
    assert world.waiting_for("next") == "dependency"
    news = Predecessor(name="job", dispatch_id="job@beta", state="failed")
    world.submit(inputs.Noted(PredecessorReported(dispatch_id="job", predecessor=news)))
    assert world.wait("dispatch_failed").detail == "it is after job, which failed"
    assert len(world.steps["job", 1]) < 10


def test_a_late_result_is_superseded_and_its_score_counts_once_for_the_terminal():
    world = Scenario(1, checks={"tests": {"command": "tests", "score": "output"}})
    world.add("job", Work(checks={"tests": [outcome(number=0.9)]}), shared=True, checks=("tests",))
    world.wait("dispatch_reporting")
    world.submit(inputs.ClaimChecked("job", LOST))
    assert [(each.outcome, each.score) for each in world.receipts(final=True)] == [("completed", 0.9)]
    assert (world.terminal()["scores"], world.receipts("dispatch_completed")) == ([0.9], [])


def test_a_terminal_in_cooldown_is_offered_last_as_only_waiting_work_lets_it_rotate():
    def vacancies(due_too):
        return scheduler.vacancies(world.state, Instant(world.now, world.now), due_too=due_too)

    world = Scenario(1, lanes={"spawn": 0, "headless": 0})
    world.fill("T1", 135_000)
    world.wait("rotation_completed")
    assert vacancies(False) == {"T1"}
    world.fill("T1", 135_000)
    assert (vacancies(False), vacancies(True)) == (set(), {"T1"})
    world.command("pause")
    assert vacancies(True) == set()
