"""Dependencies, starvation, work that nothing can serve, worktrees and lanes."""

from datetime import UTC, datetime

import pytest

from tests.support.scenario import grow
from tests.support.work import Work
from vnxd.core.model.backlog import AT_ONCE

FAILS = ["Result: failed"]


def started(world):
    return [each.dispatch_id for each in world.receipts("dispatch_started")]


def test_a_dependent_waits_for_all_its_predecessors_and_is_told_their_results(fleet):
    world = fleet(3)
    world.add("join", after=["left", "right"], priority="P0")
    world.add("left", Work(final_messages=["Made the table.\nResult: done"]))
    world.add("right", grow(1000, seconds=300))
    world.wait("dispatch_completed")
    assert world.waiting_for("join") == "dependency"

    world.wait("dispatch_completed", dispatch_id="join")

    told = [(each.dispatch_id, each.summary) for each in world.prompts[-1].predecessors]
    assert told == [("left", "Made the table"), ("right", None)]


@pytest.mark.parametrize("fate", ["failed", "was cancelled"])
def test_a_failure_runs_down_the_chain_and_reaches_a_late_arrival(fleet, fate):
    world = fleet(1)
    world.add("a", Work(final_messages=FAILS))
    world.add("b", after=["a"])
    world.add("c", after=["b"], hold=True, retries=3)
    world.wait("dispatch_started")
    if fate == "was cancelled":
        world.command("cancel", "a")
    world.wait("dispatch_failed", dispatch_id="c")
    world.finish("late", after=["a"])

    passed_on = world.receipts("dispatch_failed", reason="dependency_failed")
    assert [(each.dispatch_id, each.predecessor_id, each.final) for each in passed_on] == [
        ("b", "a", True),
        ("c", "b", True),
        ("late", "a", True),
    ]
    assert passed_on[0].detail == f"it is after a, which {fate}"
    assert started(world) == ["a"]


@pytest.mark.parametrize("before", [lambda number: number - 1, lambda number: 0], ids=["chain", "fan"])
def test_a_failure_with_many_dependents_takes_several_steps(fleet, before):
    world = fleet()
    world.audits = False  # A second step at the same instant does go on here.
    world.add("d0", Work(final_messages=["Result: failed"]))
    for number in range(1, 400):
        world.add(f"d{number}", after=[f"d{before(number)}"])

    world.wait("dispatch_failed")
    assert len(world.receipts("dispatch_failed")) <= 50
    assert not world.state.backlog.stands_still()
    assert "dependency_failed" in {each["waiting_for"]["code"] for each in world.status()["queue"]}

    assert world.run(1, until=lambda: world.drained)
    assert len(world.receipts("dispatch_failed", reason="dependency_failed")) == 399


@pytest.mark.parametrize("waits_for", ["predecessor", "time"])
def test_very_many_that_come_due_at_once_take_several_steps_and_still_go_by_priority(fleet, waits_for):
    world = fleet()
    world.audits = False  # A second step at the same instant does go on here.
    world.add("first", grow(1000, seconds=30))
    due = datetime.fromtimestamp(world.instant().utc + 600, UTC).isoformat()
    waiting = {"after": ["first"]} if waits_for == "predecessor" else {"not_before": due}
    for number in range(4 * AT_ONCE):
        world.add(f"d{number}", **waiting)
    world.add("urgent", priority="P0", **waiting)

    assert world.run(1000, until=lambda: "d0" in world.state.backlog)
    assert len(world.state.backlog) < 4 * AT_ONCE
    assert not world.state.backlog.stands_still()

    assert world.run(1, until=lambda: len(world.receipts("dispatch_assigned")) > 1)
    assert world.receipts("dispatch_assigned")[1].dispatch_id == "urgent"


def test_a_priority_passes_down_a_very_long_chain_before_anything_is_placed(fleet):
    world = fleet()
    world.audits = False
    world.command("pause")
    world.add("other", priority="P1")
    for number in range(4 * AT_ONCE):
        world.add(f"d{number}", priority="P3", group="long")
    world.add("urgent", priority="P0", group="long")
    assert world.run(1, until=lambda: world.state.backlog.is_behind)

    world.command("resume")

    assert world.wait("dispatch_assigned").dispatch_id == "d0"


def test_a_predecessor_that_is_retried_or_blocked_fails_nobody(fleet):
    world = fleet(1)
    world.add("a", Work(final_messages=[*FAILS, "Result: blocked", "Result: done"]), retries=1)
    world.add("b", after=["a"])
    world.wait("dispatch_held")
    assert world.waiting_for("b") == "dependency"
    world.command("release", "a")
    world.wait("dispatch_completed", dispatch_id="b")


def test_an_unknown_name_is_shown_and_binds_when_its_dispatch_comes(fleet):
    world = fleet(1)
    world.add("b", after=["schema"])
    assert world.waiting_for("b") == "unknown_dependency"
    world.add("ticket-7", stem="schema")
    world.wait("dispatch_completed", dispatch_id="b")
    assert started(world) == ["ticket-7", "b"]


def test_a_cycle_is_shown_and_holds_up_nothing_else(fleet):
    world = fleet(1)
    for name, earlier in (("a", "c"), ("b", "a"), ("c", "b"), ("self", "self"), ("behind", "a")):
        world.add(name, after=[earlier])
    world.finish("free")

    reasons = {each["dispatch_id"]: each["waiting_for"] for each in world.status()["queue"]}
    assert [each["code"] for each in reasons.values()] == ["dependency_cycle"] * 4 + ["dependency"]
    assert "a is after c" in reasons["a"]["detail"]
    world.command("cancel", "a")
    assert [each["dispatch_id"] for each in world.status()["queue"]] == ["self"]


def test_a_group_that_contradicts_after_is_a_cycle(fleet):
    world = fleet(1)
    world.add("a", group="g", after=["b"])
    world.add("b", group="g")
    assert world.waiting_for("b") == "dependency_cycle"


def test_a_low_priority_is_not_starved_and_does_not_take_over(fleet):
    world = fleet(1)
    for number in range(3):
        world.add(f"low{number}", grow(10, seconds=100), priority="P3")
    for number in range(40):
        world.add(f"high{number}", grow(10, seconds=100), priority="P0")
    world.wait("dispatch_completed", count=43)

    assert [at for at, name in enumerate(started(world)) if name.startswith("low")] == [18, 22, 26]
    assert len(world.receipts("dispatch_assigned", reason="starving")) == 3


@pytest.mark.parametrize(
    ("tables", "fields", "says"),
    [
        ({}, {"model": "opus"}, "no worker runs opus"),
        ({}, {"provider": "codex"}, "no worker runs codex"),
        ({}, {"model": "opus", "terminal": "T1", "pin": True}, "T1 does not run opus"),
        ({"lanes": {"headless": 0}}, {"lane": "headless"}, "raise lanes.headless"),
        ({"fleet": {"workers": 0, "orchestrator": True}}, {}, "the fleet has no workers"),
    ],
)
def test_a_dispatch_that_no_terminal_can_serve_says_so(fleet, tables, fields, says):
    world = fleet(1, **tables)
    world.add("job", **fields)
    assert world.waiting_for("job") == "unservable"
    assert says in world.status()["queue"][0]["waiting_for"]["detail"]


def test_a_model_picks_its_worker_and_an_advisory_one_takes_any(fleet):
    world = fleet(2, terminals={"T2": {"agent": {"model": "opus"}}})
    assert world.finish("needs", model="opus").terminal == "T2"
    assert world.finish("likes", model="haiku", advisory=True).reported == "done"


class TestWorktrees:
    def test_the_branch_is_checked_out_before_the_prompt_and_committed_before_the_ending(self, fleet):
        world = fleet(2, worktrees=True)
        done = world.finish("job")
        assert world.story("dispatch", "workspace")[1:] == [
            "dispatch_assigned",
            "workspace_prepared",
            "dispatch_started",
            "dispatch_checking",
            "workspace_committed",
            "dispatch_completed",
        ]
        assert (done.branch, done.commit) == ("vnxd/job", world.wait("workspace_committed").commit)

    @pytest.mark.parametrize("end", ["cancel", "blocked", "crash"])
    def test_however_a_dispatch_leaves_its_terminal_its_work_is_committed(self, fleet, end):
        world = fleet(1, worktrees=True)
        mishaps = {2: ["crash"]} if end == "crash" else {}
        world.add("job", Work(final_messages=["Result: blocked"], mishaps=mishaps))
        world.wait("dispatch_started")
        if end == "cancel":
            world.command("cancel", "job")
        world.wait("workspace_committed", dispatch_id="job")
        assert world.uncommitted == {}

    def test_trouble_with_git_takes_the_terminal_down_and_not_the_dispatch(self, fleet):
        world = fleet(2, worktrees=True)
        world.once("git_fails")
        done = world.finish("job")
        assert world.wait("terminal_down").terminal != done.terminal
        assert done.attempt == 1


@pytest.mark.parametrize(("lane", "letter"), [("spawn", "S"), ("headless", "H")])
class TestLanes:
    def test_each_dispatch_has_a_session_of_its_own_up_to_the_cap(self, fleet, lane, letter):
        world = fleet(1)
        for name in "abc":
            world.add(name, lane=lane)
        assert world.waiting_for("c") == "lane_full"
        world.wait("dispatch_completed", count=3)
        world.run(60)

        done = world.receipts("dispatch_completed")
        assert {(each.terminal, each.lane) for each in done} == {(f"{letter}1", lane), (f"{letter}2", lane)}
        assert len({each.session_id for each in done}) == 3
        assert [each["name"] for each in world.status()["terminals"]] == ["T1"]

    def test_it_is_rotated_at_the_hard_limit_and_recovers_from_a_crash(self, fleet, lane, letter):
        world = fleet(1)
        world.finish("long", Work(steps=20, tokens_per_step=10_000, mishaps={17: ["crash"]}), lane=lane)
        assert world.wait("rotation_completed").terminal.startswith(letter)
        assert world.steps["long", 1] == list(range(1, 21))
