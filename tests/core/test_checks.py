"""Checks, fixes and the signals that come from them."""

import pytest

from tests.support.scenario import grow
from tests.support.work import Work, outcome
from vnxd.core import inputs
from vnxd.settings import Settings

CHECKS = {
    "tests": {"command": "tests"},
    "review": {"command": "review", "score": "output"},
    "coverage": {"command": "coverage", "score": "output", "pass_score": 0.8},
    "speed": {"command": "speed", "kind": "metric"},
}
RULES = {
    "style": {"command": "style", "kind": "rule"},
    "secrets": {"command": "secrets", "kind": "rule", "force_rotation": True},
}


def checked(world, dispatch_id="job", fields=None, **outcomes):
    work = Work(checks={name: each if isinstance(each, list) else [each] for name, each in outcomes.items()})
    named = tuple(name for name in outcomes if name in CHECKS)
    return world.finish(dispatch_id, work, checks=named, **fields or {})


def score(world, *scores, **fields):
    for each in scores:
        checked(world, f"d{world.unique()}", fields, review=outcome(0, each))


def test_without_checks_nothing_is_verified_or_scored(fleet):
    world = fleet(1, checks=CHECKS)
    done = world.finish("job")
    assert (done.reported, done.verified, done.score) == ("done", None, None)
    assert world.story("check") == []


def test_the_score_is_the_mean_of_the_quality_checks_that_print_a_number(fleet):
    world = fleet(1, checks=CHECKS)
    done = checked(
        world, tests=outcome(0, 0.1), review=outcome(0, 0.7), coverage=outcome(0, 0.9), speed=outcome(0, 412)
    )
    assert (done.verified, done.score) == (True, 0.8)
    assert world.receipts("check_passed", check="speed")[0].value == 412
    assert checked(world, "exit-only", tests=outcome(0)).score is None


def test_a_failing_check_goes_back_to_the_same_session(fleet):
    world = fleet(1, checks=CHECKS)
    done = checked(world, fields={"fixes": 2}, tests=[outcome(1), outcome(0)])
    assert world.story("check", "fix", "dispatch_comp") == [
        "check_failed",
        "fix_requested",
        "check_passed",
        "dispatch_completed",
    ]
    assert [each.check for each in world.prompts[-1].failing] == ["tests"]
    assert (done.verified, done.attempt, len(world.receipts("session_started"))) == (True, 1, 1)


def test_fixes_are_bounded_and_the_retry_after_them_gets_a_fresh_session(fleet):
    world = fleet(1, checks=CHECKS)
    done = checked(world, fields={"fixes": 2, "retries": 1}, tests=[outcome(1)] * 3 + [outcome(0)])
    failed = world.wait("dispatch_failed")
    assert (failed.reason, failed.reported, failed.verified) == ("check_failed", "done", False)
    assert [each.fix for each in world.receipts("fix_requested")] == [1, 2]
    assert (done.attempt, done.verified) == (2, True)
    assert done.session_id != failed.session_id
    assert [each.check for each in world.prompts[-1].failing] == ["tests"]


@pytest.mark.parametrize(
    ("name", "found", "reason", "scored"),
    [
        ("tests", outcome(None, timed_out=True), "timeout", None),
        ("coverage", outcome(0, 0.79), "low_score", 0.79),
        ("review", outcome(3, 0.9), "exit_status", 0.9),
        ("review", outcome(1), "exit_status", None),
    ],
)
def test_ways_to_fail_a_check(fleet, name, found, reason, scored):
    world = fleet(1, checks=CHECKS)
    failed = checked(world, **{name: found})
    assert (failed.verified, failed.failed_checks, failed.score) == (False, (name,), scored)
    assert world.wait("check_failed").reason == reason


@pytest.mark.parametrize("found", [outcome(127), outcome(None), outcome(0), outcome(0, 85)])
def test_a_check_that_cannot_give_a_verdict_is_an_error_and_not_a_zero(fleet, found):
    world = fleet(1, checks=CHECKS)
    done = checked(world, fields={"fixes": 2}, review=found)
    world.run(3600)
    assert (done.reason, done.verified, done.score) == ("check_error", None, None)
    assert world.story("check", "fix", "handover") == ["check_error"]


def test_a_check_that_left_the_settings_is_an_error(fleet, tmp_path):
    world = fleet(1, checks=CHECKS)
    world.add("job", checks=("tests",))
    world.wait("dispatch_started")
    world.submit(inputs.Reloaded(Settings.of_tables({"fleet": {"workers": 1}}).policy(tmp_path)))
    assert world.wait("dispatch_completed").reason == "check_error"


def test_work_that_the_agent_gave_up_is_not_checked_but_the_rules_still_run(fleet):
    world = fleet(1, checks=CHECKS | RULES)
    world.finish("job", Work(final_messages=["Result: failed"]), checks=("tests",))
    assert [each.check for each in world.receipts("check_passed")] == ["style", "secrets"]


def test_checks_outlive_the_agent_and_a_fix_then_goes_to_its_successor(fleet):
    world = fleet(1, checks=CHECKS)
    world.add("job", Work(checks={"tests": [outcome(1), outcome(0)]}), checks=("tests",), fixes=1)
    world.wait("dispatch_checking")
    world.agents["T1"].die()
    assert world.wait("dispatch_completed").verified
    assert world.steps == {("job", 1): [1, 2]}
    assert world.prompts[-1].continuing
    assert world.prompts[-1].failing


@pytest.mark.parametrize(("value", "rotates"), [(0.65, False), (0.649, True)])
def test_one_low_score_rotates_even_in_a_cooldown(fleet, value, rotates):
    world = fleet(2, checks=CHECKS, rotation={"strict_cooldown": True})
    world.command("rotate", "T2")
    world.wait("rotation_completed")
    score(world, value, terminal="T1")
    world.run(120)
    started = [(each.reason, each.cooldown_override) for each in world.receipts("rotation_started")[1:]]
    assert started == [("low_score", "forced")] * rotates


def test_five_falls_in_a_row_raise_an_alert_and_an_early_rotation(fleet):
    world = fleet(1, checks=CHECKS)
    score(world, 0.99, 0.98, 0.97, 0.96, 0.95, 0.95, 0.94, 0.93, 0.92, 0.91)
    world.run(600)
    assert world.story("quality", "handover") == []

    score(world, 0.90)

    alert = world.wait("quality_declining")
    assert (alert.falls, len(alert.scores), alert.scores[-1]) == (5, 10, 0.90)
    assert (world.wait("rotation_started").reason, world.wait("rotation_started").urgency) == (
        "quality_declining",
        "early",
    )
    score(world, 0.89)
    world.run(3600)
    assert len(world.receipts("rotation_started")) == 1


def test_an_early_rotation_waits_for_the_cooldown_while_its_terminal_works_on(fleet):
    world = fleet(1, checks=CHECKS, signals={"quality_falls": 1})
    world.command("rotate", "T1")
    first = world.wait("rotation_completed")
    score(world, 0.9, 0.8)
    assert world.wait("rotation_deferred").cause == "quality_declining"
    assert world.finish("meanwhile").session_id == first.session_id
    assert world.time_of(world.wait("handover_requested", count=2)) == world.time_of(first) + 600


def test_one_violation_is_recorded_and_the_second_in_a_session_forces_a_rotation(fleet):
    world = fleet(1, checks=RULES)
    done = checked(world, "one", style=outcome(1))
    world.run(3600)
    assert (done.verified, world.story("governance", "handover")) == (None, ["governance_violation"])

    checked(world, "two", style=outcome(1))
    assert world.wait("rotation_completed").reason == "governance"

    checked(world, "three", style=outcome(1))
    assert [each.violations for each in world.receipts("governance_violation")] == [1, 2, 1]


def test_a_marked_rule_forces_a_rotation_at_once_and_one_that_hangs_shows_nothing(fleet):
    world = fleet(1, checks=RULES)
    checked(world, "hangs", secrets=outcome(None, timed_out=True))
    assert world.story("check_error", "governance") == ["check_error"]
    checked(world, "leaks", secrets=outcome(1))
    assert world.wait("rotation_started", within=120).urgency == "forced"


def test_of_several_causes_the_most_urgent_gives_the_one_rotation_its_reason(fleet):
    world = fleet(1, checks=CHECKS)
    world.finish("job", grow(115_000, checks={"review": [outcome(0, 0.2)]}), checks=("review",))
    world.run(7200)
    assert [(each.reason, each.urgency) for each in world.receipts("rotation_started")] == [
        ("low_score", "forced")
    ]


@pytest.mark.parametrize(("mode", "story"), [("observe", ["rotation_deferred"]), ("off", [])])
def test_outside_auto_mode_a_low_score_rotates_nothing(fleet, mode, story):
    world = fleet(1, checks=CHECKS, rotation={"mode": mode})
    score(world, 0.1)
    world.run(3600)
    assert world.story("rotation", "handover") == story


class TestResponseTime:
    def run(self, world, count, seconds, kind=None):
        for _ in range(count):
            world.finish(f"d{world.unique()}", grow(10, response_seconds=seconds), type=kind)

    @pytest.mark.parametrize(
        ("before", "seconds", "warns"), [(20, 3.1, True), (20, 3.0, False), (19, 9, False)]
    )
    def test_it_warns_above_one_and_a_half_times_a_baseline_of_twenty(self, fleet, before, seconds, warns):
        world = fleet(1)
        self.run(world, before, 2)
        self.run(world, 5, seconds)
        found = [(each.response_seconds, each.baseline_seconds) for each in world.receipts("responses_slow")]
        assert found == [(seconds, 2)] * warns

    def test_each_type_has_its_own_baseline(self, fleet):
        world = fleet(1)
        self.run(world, 25, 2, "lint")
        self.run(world, 10, 30, "design")
        assert not world.receipts("responses_slow")

    def test_it_rotates_only_above_the_floor(self, fleet):
        world = fleet(1)
        self.run(world, 20, 2)
        self.run(world, 5, 9)
        world.run(3600)
        assert world.story("responses", "handover") == ["responses_slow"]
        world.finish("grows", grow(85_000))
        assert world.wait("rotation_started").reason == "responses_slow"


class TestOwnValidation:
    def rotate(self, world):
        world.command("rotate", "T1")
        world.run(1000)
        return world.story("validation", "rotation_comp", "rotation_fail")

    @pytest.mark.parametrize(
        ("answer", "story"),
        [("From STABLE.", ["rotation_completed"]), ("From main.", ["validation_failed", "rotation_failed"])],
    )
    def test_by_a_pattern(self, fleet, answer, story):
        world = fleet(1, validation={"prompt": "Which branch?", "expect": "(?i)stable"})
        world.validation_answer = answer
        assert self.rotate(world) == story
        assert (world.prompts[-1].question, world.prompts[-1].token) == ("Which branch?", None)

    def test_by_a_check_whose_score_must_reach_the_pass_mark(self, fleet):
        world = fleet(1, checks=CHECKS, validation={"prompt": "Sum up.", "check": "review"})
        world.work["validation"] = Work(checks={"review": [outcome(0, 0.79), outcome(0, 0.8)]})
        assert self.rotate(world) == ["validation_failed", "rotation_completed"]
        assert [world.wait(each).score for each in ("validation_failed", "rotation_completed")] == [0.79, 0.8]

    def test_a_broken_check_does_not_take_the_terminal_down(self, fleet):
        world = fleet(1, checks=CHECKS, validation={"prompt": "Sum up.", "check": "review"})
        world.work["validation"] = Work(checks={"review": [outcome(127)]})
        assert self.rotate(world) == ["rotation_completed"]
        assert world.wait("rotation_completed").score is None
