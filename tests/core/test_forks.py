"""Fork-and-flush in virtual time."""

import re
from datetime import UTC, datetime

import msgspec
import pytest

from tests.sim.promises import violations
from tests.support.scenario import Scenario
from tests.support.work import Work, outcome
from vnxd.core.inputs import Command
from vnxd.core.receipts import ForkPlan, event_type
from vnxd.insight.forks import Forks
from vnxd.ui.forks import headline, lines

REQUEST_TOKENS = 21_000
"""The most tokens that one request takes in work made by `scoring`."""


def scoring(*values, steps=10_000, **more):
    results = [each if hasattr(each, "seconds") else outcome(number=each) for each in values]
    return Work(steps, tokens_per_step=0, checks={"bench": results} | more.pop("checks", {}), **more)


def forking(works=None, cap=2, tables=None, order=None, **plan):
    """The start scores 1, and a branch that is given no work of its own scores 2."""
    commands = {"bench": {"command": "bench", "kind": "metric"}, "tests": {"command": "tests"}}
    world = Scenario(0, checks=commands, lanes={"spawn": cap}, dispatch={"lane": "spawn"}, **tables or {})
    world.work_for = {f"job.{name}": work for name, work in (works or {}).items()}
    plan = {"metric": "bench", "goal": "max", "budget": 4_000_000, "unit": "tokens"} | plan
    world.add("job", scoring(1, 2), fork=ForkPlan(**plan), lane="spawn", **order or {})
    return world


def ended(world):
    ending = world.wait(None, dispatch_id="job", final=True)
    assert list(violations(world)) == []
    return ending


def winners(world):
    return [each.winner for each in world.receipts("fork_round_ended")]


def test_a_branch_that_is_parked_drops_out_of_its_round():
    world = forking({"r1b2": scoring(5, asks={2: ["permission"]})})
    ask = world.wait("ask_parked")

    assert ended(world).value == 2
    assert world.receipts("fork_branch_closed", dispatch_id="job.r1b2")[0].reason == "unanswered"
    assert "job.r1b2 has ended" in world.answer(ask.ask_id, "yes")


@pytest.mark.parametrize("cap", [1, 4])
@pytest.mark.parametrize(("goal", "first", "second", "value"), [("max", 3, 2, 9), ("min", 2, 4, -5)])
def test_the_best_branch_of_each_round_goes_on_in_its_own_chat(cap, goal, first, second, value):
    scores = {"r1b2": -3, "r1b3": 7, "r2b2": 9, "r2b4": -5}
    world = forking({name: scoring(score) for name, score in scores.items()}, cap, goal=goal)

    ending = ended(world)

    assert winners(world) == [f"job.r1b{first}", f"job.r2b{second}"]
    assert (ending.value, ending.branch, ending.reason) == (value, "vnxd/job", "budget_spent")
    assert abs(world.spent.total - 4_000_000) <= 2 * REQUEST_TOKENS
    assert ending.dispatch_usage == world.spent
    for standing in (each for round_ in world.receipts("fork_round_ended") for each in round_.standings):
        assert abs(standing.tokens - 240_000) <= REQUEST_TOKENS
    for winner in winners(world):
        assert len({each.session_id for each in world.receipts(dispatch_id=winner)} - {None}) == 1
        assert world.receipts("fork_resumed", dispatch_id=winner)
    openings = [each for each in world.prompts if each.purpose == "dispatch"]
    assert [(each.handover_path, each.digest, each.continuing) for each in openings] == [
        (None, (), False)
    ] * 9


def test_the_best_result_ever_is_delivered_though_all_that_followed_was_worse():
    world = forking({"r0b0": scoring(1, 50, 3, steps=2)})
    ending = ended(world)
    assert (ending.value, ending.commit) == (50, world.receipts("fork_scored")[0].commit)
    assert {each.notice.best.value for each in world.prompts if each.dispatch_id.startswith("job.r2")} == {50}


def test_a_crashed_unscorable_or_rule_breaking_branch_loses_and_the_round_goes_on():
    branches = {
        "r1b1": scoring(9, mishaps={2: ["crash"]}),
        "r1b2": scoring(outcome(1, last_line="boom")),
        "r1b3": scoring(9, checks={"tests": [outcome(1)]}),
    }
    world = forking(branches, at=(33,), order={"checks": ("tests",)})
    assert ended(world).value == 2
    [round_] = world.receipts("fork_round_ended")
    assert [each.value for each in round_.standings] == [None, None, None, 2]
    assert "boom" in round_.standings[1].detail


def test_if_a_whole_round_is_lost_a_new_branch_goes_on_from_the_best():
    world = forking({"r1b1": scoring(outcome(1))}, at=(50,), branches=1)
    ended(world)
    assert winners(world) == [None]
    assert world.receipts("fork_branch_opened")[-1].start == world.receipts("fork_scored")[0].commit


def test_a_budget_of_time_counts_the_branches_work_and_not_their_waiting():
    world = forking(budget=3600, unit="seconds", cap=1)
    ended(world)
    used = [each.used for each in world.receipts("fork_branch_closed")]
    assert 3600 <= sum(used) < 3600 + 15
    assert all(216 <= each < 216 + 15 for each in sorted(used)[:6])


def test_a_long_branch_is_rotated_at_the_ordinary_threshold():
    work = Work(10_000, 5000, checks={"bench": [outcome(number=1)]})
    world = forking({"r0b0": work}, at=())
    ended(world)
    assert {(each.reason, each.context_tokens) for each in world.receipts("handover_requested")} == {
        ("context", 130_000)
    }


def test_a_winner_whose_chat_was_lost_while_it_waited_goes_on_from_a_handover():
    world = forking({"r1b1": scoring(9)}, at=(33,))
    stopped = world.wait("dispatch_checking", dispatch_id="job.r1b1")
    world.agents[stopped.terminal].die()
    assert ended(world).value == 9
    assert world.receipts("dispatch_continued", dispatch_id="job.r1b1")[0].handover_path


def test_cancel_in_mid_round_keeps_the_best_and_every_branch():
    world = forking()
    world.wait("dispatch_started", dispatch_id="job.r1b3")
    world.command("cancel", "job")
    ending = ended(world)
    assert (type(ending).__name__, ending.value, ending.branch) == ("DispatchCancelled", 2, "vnxd/job")
    assert (world.worktrees, world.status()["terminals"]) == ({}, [])


def test_a_fork_that_nothing_scores_fails():
    world = forking({"r0b0": scoring(outcome(127))}, at=(), budget=200_000)
    assert ended(world).reason == "never_scored"


def test_a_branch_on_which_a_check_gives_no_verdict_cannot_win():
    world = forking({"r1b2": scoring(9, checks={"tests": [outcome(127)]})}, order={"checks": ("tests",)})
    assert (ended(world).value, ended(world).verified) == (2, True)
    assert world.receipts("fork_scored", dispatch_id="job.r1b2")[0].detail.startswith("tests: ")


def test_ordinary_work_shares_the_lane_and_waits_for_the_fork_that_it_is_after():
    world = forking()
    world.add("beside", Work(steps=200, tokens_per_step=0), lane="spawn")
    world.add("next", after=["job"], lane="spawn")
    assert world.waiting_for("job") == "fork"
    world.wait("dispatch_completed", count=3)
    assert list(violations(world)) == []


@pytest.mark.parametrize("budget", [1000, 100_000, 500_000])
def test_a_round_that_could_buy_no_work_is_skipped_and_the_budget_kept(budget):
    world = forking(budget=budget, cap=4)
    assert ended(world).value == 2
    assert [each.round for each in world.receipts("fork_round_skipped")] == [1, 2]
    assert abs(world.spent.total - budget) <= 2 * REQUEST_TOKENS


def test_a_round_is_skipped_as_soon_as_the_price_of_a_request_is_known():
    world = forking({"r0b0": scoring(1, 2, manner="stubborn")}, budget=300_000)
    ended(world)
    assert world.story("fork_round", "fork_scored") == [*["fork_round_skipped"] * 2, "fork_scored"]


def test_the_tree_marks_only_the_branches_that_the_work_went_on_from():
    world = forking({"r1b1": scoring(outcome(1))}, branches=1, budget=1_200_000)
    world.wait("dispatch_started", dispatch_id="job.r2b1")
    world.command("cancel", "job")
    ended(world)
    forks = Forks()
    for receipt in world.receipts():
        forks.take(msgspec.to_builtins(receipt) | {"event_type": event_type(type(receipt).__name__)})
    drawn = list(lines(forks.trees["job"]))
    assert [re.search(r"r\db\d", line)[0] for line, went_on in drawn if went_on] == ["r0b0", "r1b0"]
    assert drawn[-1][0].endswith("a person cancelled it")
    assert headline(forks.trees["job"]).endswith("$?")


def test_a_branch_that_calls_no_more_tools_is_still_rotated():
    world = forking({"r0b0": Work(1, 125_000)}, at=(), budget=1_400_000)
    world.wait("fork_scored", count=3)
    assert world.story("fork_scored", "rotation_completed")[:2] == ["fork_scored", "rotation_completed"]
    assert world.receipts("fork_scored")[-1].context_tokens < 30_000


@pytest.mark.parametrize("after", ["fork_started", "fork_round_started"])
def test_a_broken_repository_holds_the_fork_instead_of_opening_terminal_after_terminal(after):
    world = forking(budget=1_200_000)
    world.wait(after)
    world.happens = lambda fault: fault == "git_fails"
    world.run(600)
    assert world.waiting_for("job") == "held"
    assert len(world.receipts("terminal_launched")) <= 8

    world.once()
    assert world.command("release", "job") is None
    assert world.wait(None, dispatch_id="job", final=True).reason == "budget_spent"


@pytest.mark.parametrize("target", [None, "S3"])
def test_a_pause_lets_the_turn_end_and_begins_no_other(target):
    world = forking({"r0b0": scoring(1, 2, steps=1)})
    world.wait("dispatch_started")
    assert world.command("pause", target) is None
    world.run(600)
    assert world.story("fork_scored", "fork_resumed") == ["fork_scored"]
    world.command("resume")
    world.wait("fork_resumed")


@pytest.mark.parametrize(("cap", "order"), [(0, {}), (2, {"provider": "codex"})])
def test_a_fork_that_the_fleet_cannot_run_does_not_begin(cap, order):
    world = forking(cap=cap, tables={"fleet": {"workers": 1}}, order=order)
    assert world.waiting_for("job") == "unservable"
    assert world.story("fork_") == []


def test_branches_get_what_the_person_gave_the_fork():
    tables = {"fleet": {"workers": 1}, "terminals": {"T1": {"agent": {"provider": "codex"}}}}
    order = {"hold": True, "model": "opus", "metadata": {"context": "[[@notes.md]]"}}
    world = forking(tables=tables, order=order, providers=("claude", "codex"), budget=1_200_000)
    world.run(1)
    world.submit(Command("release", "job", "Mind the tests."))
    world.wait("dispatch_started", count=3)
    assert [each.model for each in world.receipts("fork_branch_opened")[1:3]] == ["opus", None]
    assert {(each.message, each.references) for each in world.prompts} == {("Mind the tests.", "notes.md")}


def test_a_fork_does_not_start_before_its_time():
    due = round(forking().now) + 3600
    world = forking(order={"not_before": datetime.fromtimestamp(due, UTC).isoformat()})
    assert due <= world.time_of(world.wait("fork_started")) < due + 1
