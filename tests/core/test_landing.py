"""The merge queue, in virtual time."""

import itertools
import random

import pytest
from msgspec.structs import replace

from tests.support.scenario import Scenario
from tests.support.work import Work, outcome
from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.alerts import AlertTracker
from vnxd.core.asks.inbox import open_asks
from vnxd.core.model.actor import PERSON

CHECKS = {"tests": {"command": "pytest"}, "lint": {"command": "ruff"}}
CHECKS["noted"] = {"command": "grep $VNXD_DISPATCH_ID NEWS"}


class Queue(Scenario):
    def __init__(self, **land):
        super().__init__(2, worktrees=True, checks=CHECKS, land={"repairs": 0} | land)

    def branch(self, name, after=(), base_branch="main", **fields):
        """Make a finished dispatch's branch, and the receipt that would queue it."""
        commit = self.git.commit(name, *(after or ["base"]), change=name)
        fields = {"checks": ("tests",), "queued_seq": self.unique()} | fields
        carried = tuple(r.Carried(each, each) for each in after)
        return r.LandingQueued(
            dispatch_id=name,
            base_branch=base_branch,
            title=name,
            branch=name,
            commit=commit,
            after=carried,
            **fields,
        )

    def land(self, *branches):
        wanted = (self.branch(each) if isinstance(each, str) else each for each in branches)
        self.submit(inputs.LandRequested(tuple(wanted), PERSON))
        self.settle()

    def settle(self):
        def quiet():
            landing = self.state and self.status()["landing"]
            moving = not landing or any(
                each["moving"] and not each["stopped"] for each in landing["branches"]
            )
            return not moving and all(each["needs_person"] for each in landing["queue"])

        self.run(61)
        for _ in range(200):
            if quiet():
                return
            self.run(20)
        raise AssertionError(self.story("land"))

    def landed(self):
        return [each.dispatch_id for each in self.receipts("landing_completed") if each.dispatch_id]

    def stuck(self):
        queue = self.status()["landing"]["queue"]
        return {each["landing_id"]: (each["state"], each["reason"]["code"]) for each in queue}

    def red_with(self, *bad):
        self.git.is_red = lambda changes, check: not changes.isdisjoint(bad)

    @property
    def runs(self):
        return self.git.runs.total()


def test_work_lands_by_dependency_then_priority_then_age_and_a_batch_takes_one_run():
    world = Queue()
    old, young, low = world.branch("old"), world.branch("young"), world.branch("low", priority="P3")
    world.land(
        world.branch("urgent", after=["low"], priority="P0"),
        young,
        low,
        old,
        world.branch("p0", priority="P0"),
    )
    assert world.landed() == ["p0", "old", "young", "low", "urgent"]
    assert (world.runs, len(world.git.moves)) == (1, 1)
    assert {each.commit for each in world.receipts("landing_completed")} == {world.git.landed["main"]}


LAYOUTS = {
    "first": range(5),
    "last": range(95, 100),
    "at the end of each batch": range(7, 40, 8),
    "at the start of each batch": range(0, 45, 9),
    "spread": range(10, 100, 20),
    **{f"seed {seed}": random.Random(seed).sample(range(100), 5) for seed in range(5)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_five_bad_branches_in_a_hundred_cost_at_most_six_runs_for_ten_landed(layout):
    world, bad = Queue(), {f"d{each}" for each in LAYOUTS[layout]}
    world.audits = False
    world.red_with(*bad)
    world.land(*(f"d{each}" for each in range(100)))
    assert world.stuck() == dict.fromkeys(bad, ("held", "check_failed"))
    assert len(world.git.on_landed()) == 95
    assert world.runs <= 0.6 * 95
    assert max(world.git.passes.values()) == 1


def test_of_a_pair_that_fails_together_the_later_is_held_with_what_is_after_it():
    world = Queue()
    world.git.is_red = lambda changes, check: {"a", "b"} <= changes
    world.land(world.branch("a"), world.branch("b"), world.branch("c", after=["b"]), world.branch("d"))
    assert world.git.on_landed() == {"a", "d"}
    assert world.stuck() == {"b": ("held", "check_failed"), "c": ("queued", "predecessor_not_landed")}
    assert world.command("cancel", "b") is None
    world.settle()
    assert world.stuck() == {"c": ("held", "predecessor_not_landed")}
    world.red_with()
    world.land("b")
    assert (world.landed(), world.stuck()) == (["a", "d", "b", "c"], {})


def test_a_conflict_with_work_that_turns_out_bad_is_no_conflict():
    world = Queue()
    world.red_with("bad")
    world.git.clash = lambda ours, theirs: bool({"bad", "a"} & ours and {"a", "b"} & theirs)
    world.land("bad", "a", "b")
    assert world.landed() == ["a"]
    assert world.stuck() == {"bad": ("held", "check_failed"), "b": ("held", "merge_conflict")}


def test_a_flaky_check_blames_nobody_and_is_reported():
    world, results = Queue(), [True]
    world.git.is_red = lambda changes, check: bool(results and results.pop())
    world.land("a", "b", "c")
    assert world.landed() == ["a", "b", "c"]
    assert world.status()["landing"]["flaky_checks"] == {"tests": 1}


def test_a_red_base_stops_landing_until_the_user_mends_it():
    world = Queue()
    world.git.is_red = lambda changes, check: "bug" in changes and "fix" not in changes
    world.git.user_commits("bug")
    world.land("a", "b")
    assert world.stuck() == dict.fromkeys("ab", ("queued", "red_base"))
    assert "tests fails on main itself" in world.status()["landing"]["branches"][0]["stopped"]["detail"]
    runs = world.runs
    world.run(3600)
    assert (world.runs, world.git.landed) == (runs, {})
    world.git.user_commits("fix")
    world.settle()
    assert world.git.on_landed() == {"a", "b", "bug", "fix"}
    assert world.status()["landing"]["branches"][0]["stopped"] is None


def test_red_commits_of_the_users_are_kept_out_until_a_dispatch_mends_them():
    world = Queue()
    world.git.is_red = lambda changes, check: "bug" in changes and "fix" not in changes
    world.land("a")
    world.git.user_commits("bug")
    world.land("b")
    assert (world.git.on_landed(), world.stuck()) == (
        {"a"},
        dict.fromkeys(("base:main", "b"), ("queued", "red_base")),
    )
    world.land("fix")
    assert world.git.on_landed() == {"a", "b", "bug", "fix"}


def test_a_person_has_a_red_base_checked_again_after_mending_the_machine():
    world = Queue()
    world.git.is_red = lambda changes, check: True
    world.land("a")
    world.red_with()
    world.land()
    assert world.landed() == ["a"]


def test_commits_of_the_users_that_clash_are_held_and_the_queue_goes_on():
    world = Queue()
    world.git.is_red = lambda changes, check: {"a", "mine"} <= changes
    world.land("a")
    world.git.user_commits("mine")
    world.land("b")
    assert (world.git.on_landed(), world.stuck()) == ({"a", "b"}, {"base:main": ("held", "check_failed")})
    assert "your own commits" in world.command("cancel", "base:main")


def test_each_candidate_passes_the_checks_of_all_that_it_holds():
    world = Queue()
    world.git.is_red = lambda changes, check: check == "lint" and "b" in changes
    world.land(world.branch("a", checks=("lint",)), world.branch("b"))
    assert world.stuck() == {"b": ("held", "check_failed")}
    world.land(world.branch("unchecked", checks=()))
    assert world.git.passes[frozenset({"a", "unchecked"}), "ruff"] == 1


def test_later_work_cannot_turn_a_check_red_by_not_naming_it():
    world = Queue()
    world.git.is_red = lambda changes, check: check == "tests" and "bad" in changes
    world.land("a")
    world.land(world.branch("good", checks=("lint",)))
    world.land(world.branch("bad", checks=("lint",)))
    assert (world.landed(), world.stuck()) == (["a", "good"], {"bad": ("held", "check_failed")})


def test_a_check_of_one_dispatchs_change_is_not_asked_of_later_work():
    world = Queue()
    world.land(world.branch("a", checks=("noted",)))
    world.git.is_red = lambda changes, check: check == "noted"
    world.land("b")
    assert world.landed() == ["a", "b"]


def test_a_pass_that_other_files_may_have_helped_does_not_count_for_the_tree():
    world = Queue(auto=True)
    world.git.is_red = lambda changes, check: bool(changes)
    helped = replace(outcome(0), saw_other_files=True)
    world.finish("helped", Work(checks={"tests": [helped]}), checks=("tests",))
    world.settle()
    assert world.stuck() == {"helped": ("held", "check_failed")}


def test_with_auto_only_verified_work_lands_and_its_own_checks_count():
    world = Queue(auto=True)
    world.finish("good", checks=("tests",))
    world.settle()
    assert (world.landed(), world.runs) == (["good"], 0)
    world.add("unchecked")
    world.finish("after", after=["unchecked"], checks=("tests",))
    world.finish("failed", Work(checks={"tests": [outcome(1)]}), checks=("tests",))
    world.settle()
    assert world.stuck() == {
        "unchecked": ("held", "unverified"),
        "after": ("queued", "predecessor_not_landed"),
    }
    world.git.user_commits("mine")
    world.settle()
    assert world.git.on_landed() == {"good", "mine"}


def test_a_held_branch_that_the_user_merges_counts_as_landed():
    world = Queue()
    world.land(world.branch("a", doubt="it is not verified"))
    world.git.bases["main"] = "a"
    world.settle()
    assert (world.wait("landing_completed").reason, world.stuck()) == ("merged_by_hand", {})


def test_the_landed_branch_stays_where_it_is_while_it_is_checked_out():
    world = Queue()
    world.land("a")
    world.submit(inputs.LandRequested((world.branch("b"),), PERSON))
    world.run(2)  # Its check is under way.
    world.git.checked_out = True
    world.settle()
    assert (world.landed(), world.stuck()) == (["a"], {"b": ("queued", "branch_in_use")})
    world.git.checked_out = False
    world.submit(inputs.LandRequested((), PERSON))
    assert not world.status()["landing"]["queue"][0]["needs_person"]
    world.settle()
    assert (world.landed(), world.runs) == (["a", "b"], 2)


def test_a_move_that_the_user_forestalls_is_made_again_on_top_of_theirs():
    world = Queue()
    world.land("a")
    world.happens = lambda fault: (
        fault == "daemon_crash" and isinstance(world.ledger[-1][1], r.LandingCompleted)
    )
    world.submit(inputs.LandRequested((world.branch("b"),), PERSON))
    world.run(60, until=lambda: not world.state)
    world.happens = lambda fault: False
    world.git.landed["main"] = world.git.commit("theirs", world.git.landed["main"], change="mine")
    world.settle()
    assert world.git.on_landed() == {"a", "b", "mine"}


def test_each_base_has_a_branch_of_its_own():
    world = Queue()
    world.git.bases["stable"] = "base"
    world.land(world.branch("a"), world.branch("b", base_branch="stable"))
    assert (world.git.on_landed(), world.git.on_landed("stable")) == ({"a"}, {"b"})


def test_what_publish_failed_to_tell_it_is_told_next_time():
    world = Queue(publish="push")
    world.git.publish_fails = lambda: True
    world.land("a")
    assert "exited with 1" in world.status()["landing"]["branches"][0]["publish_error"]
    world.git.publish_fails = lambda: False
    world.land("b")
    assert world.git.published == ["a", "b"]
    assert world.status()["landing"]["branches"][0]["publish_error"] is None


def test_a_kill_after_any_receipt_loses_and_doubles_nothing():
    for crash_at in itertools.count(4):
        world = Queue(publish="push", batch=3)
        world.red_with("bad")
        world.git.clash = lambda ours, theirs: "a" in ours and "clash" in theirs
        world.submit(inputs.LandRequested(tuple(map(world.branch, ("a", "bad", "b", "clash", "c"))), PERSON))
        last = len(world.ledger) + crash_at - 3
        world.happens = lambda fault, world=world, last=last: (
            fault == "daemon_crash" and len(world.ledger) == last
        )
        world.settle()
        assert world.landed() == ["a", "b", "c"], crash_at
        assert world.git.on_landed() == set(world.git.published) == {"a", "b", "c"}
        assert all(world.git.passes[world.git.changes[each], "pytest"] for each in world.git.moves)
        assert world.replay() == world.state.fleet
        if len(world.ledger) < last:
            break
    assert crash_at > 15


def test_a_held_landing_is_an_ask_that_lands_or_withdraws_it():
    world = Queue()
    world.land(*(world.branch(name, doubt="it is not verified") for name in "ab"))
    assert [(each.kind, each.dispatch_id) for each in open_asks(world.state.fleet, 0)] == [
        ("landing", "a"),
        ("landing", "b"),
    ]
    assert "no agent" in world.submit(inputs.Answered("a", "yes", "and tidy it", PERSON)).refusal
    for name, word in (("a", "yes"), ("b", "no")):
        assert world.submit(inputs.Answered(name, word, None, PERSON)).refusal is None
    world.settle()
    assert (world.landed(), world.stuck()) == (["a"], {})
    alerts = AlertTracker().alerts(world.receipts("landing_held"), world.state)
    assert [(each.kind, each.dispatch_id) for each in alerts] == [("held", "a"), ("held", "b")]


def test_a_check_that_cannot_run_is_neither_repaired_nor_called_flaky():
    world, statuses = Queue(repairs=2), [127]
    world.git.is_red = lambda changes, check: 127 if "b" in changes else statuses.pop() if statuses else 0
    world.land("a")
    world.land("b")
    assert (world.landed(), world.stuck()) == (["a"], {"b": ("held", "check_error")})
    assert (world.receipts("landing_repair_requested"), world.status()["landing"]["flaky_checks"]) == ([], {})


def test_bad_work_in_its_batch_does_not_hide_the_dispatch_that_mends_a_red_base():
    world = Queue()
    world.git.is_red = lambda changes, check: "fix" not in changes or "bad" in changes
    passed = (world.policy.checks["tests"].command_sha256,)
    world.land("bad", "good", world.branch("fix", base_commit="base", passed=passed))
    assert (world.landed(), world.stuck()) == (["fix", "good"], {"bad": ("held", "check_failed")})
