"""Review as a kind of check, and what becomes of work that passes only with its own tests."""

import itertools

import pytest

from tests.sim import seeds
from tests.support.scenario import Scenario
from tests.support.work import Work, outcome
from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.alerts import AlertTracker
from vnxd.core.errors import VnxdError
from vnxd.core.model.readings import Outcome, Remark, Turn
from vnxd.core.review import verdict_line
from vnxd.settings import Settings

CHECKS = {
    "tests": {"command": "tests", "protect": ["tests/**"]},
    "review": {"kind": "review", "prompt": "Be strict."},
    "bench": {"command": "bench", "kind": "metric"},
}
BOTH = ("review", "tests")
APPROVE, CHANGES = "Verdict: approve", "It leaks.\nVerdict: changes"
CHEAT = outcome(1, changed_tests=(r.ChangedTests(path="tests/test_a.py", change="removed"),))


@pytest.fixture
def reviewed(fleet):
    return lambda workers=1, checks=CHECKS, **tables: fleet(workers, worktrees=True, checks=checks, **tables)


def says(*messages, **more):
    return Work(final_messages=list(messages), **more)


def judged(*reviews, **more):
    return Work(reviews=list(reviews), **more)


def alerts(world):
    return [each.kind for each in AlertTracker().alerts(world.receipts(), world.state)]


def test_findings_go_back_to_the_author_and_its_next_commit_gets_a_new_reviewer(reviewed):
    world = reviewed()
    world.add("job", judged(says(CHANGES), says(APPROVE)), checks=BOTH, fixes=2)
    first = world.wait("review_opened")
    assert world.terminal()["reason"]["detail"] == f"waits for {first.dispatch_id} to review {first.commit}"
    world.wait("fix_requested")
    assert world.terminal()["reason"]["detail"] == "the reviewer asks for changes: It leaks"
    done = world.wait("dispatch_completed")

    round_ = ["check_passed", "review_opened", "review_closed"]
    assert world.story("check", "review", "fix") == [
        *round_,
        "check_failed",
        "fix_requested",
        *round_,
        "check_passed",
    ]
    rejection, approval = world.receipts("review_closed")
    assert rejection.session_id != approval.session_id
    assert rejection.commit != approval.commit == done.commit
    assert (done.verified, done.verdict, done.dispatch_usage) == (True, "approve", world.spent)
    assert [each.review.focus for each in world.prompts if each.review] == ["Be strict."] * 2


def test_reviews_and_commands_share_one_limit_of_fixes(reviewed):
    world, work = reviewed(), judged(says(CHANGES), checks={"tests": [outcome(1), outcome(0)]})
    failed = world.finish("job", work, checks=BOTH, fixes=2)
    assert (failed.verified, failed.verdict, failed.failed_checks) == (False, "changes", ("review",))
    assert (len(world.receipts("fix_requested")), len(world.receipts("review_opened"))) == (2, 2)


def test_an_unchanged_commit_keeps_its_verdict(reviewed):
    world = reviewed()
    world.happens = lambda fault: fault == "fix_changes_nothing"
    failed = world.finish("job", judged(says(CHANGES), says(APPROVE)), checks=BOTH, fixes=2)
    assert (failed.verified, len(world.receipts("review_opened"))) == (False, 1)


@pytest.mark.parametrize(("second", "verified"), [(APPROVE, True), (CHANGES, False)])
def test_a_commit_made_after_the_approval_needs_its_own(reviewed, second, verified):
    world = reviewed()
    world.once("late_write")
    ended = world.finish("job", judged(says(APPROVE), says(second)), checks=BOTH)
    early, late = world.receipts("review_closed")
    assert early.commit != late.commit == ended.commit
    assert ended.verified is verified


@pytest.mark.parametrize("without_result", ["hold", "complete"])
def test_no_verdict_after_asking_once_is_an_error(reviewed, without_result):
    world = reviewed(dispatch={"without_result": without_result})
    done = world.finish("job", judged(says("Fine.", "Result: done")), checks=BOTH)
    assert (done.verified, done.verdict, done.check_errors) == (None, None, ("review",))
    assert (len(world.receipts("result_requested")), world.receipts("check_error")[0].reason) == (
        1,
        "no_verdict",
    )
    assert world.finish("late", judged(says("Fine.", APPROVE)), checks=BOTH).verified


def test_every_worker_can_wait_for_a_review_at_once_whatever_the_lanes_allow(reviewed):
    world = reviewed(3, lanes={"spawn": 0, "headless": 1})
    for number, lane in enumerate(("session", "session", "session", "headless")):
        world.add(f"d{number}", judged(says(APPROVE, steps=9)), checks=BOTH, lane=lane)
    world.wait("dispatch_completed", 4)
    assert world.story("review") == ["review_opened"] * 4 + ["review_closed"] * 4
    assert {each.lane for each in world.receipts("dispatch_assigned", reason="review")} == {"spawn"}


def test_a_reviewer_is_rotated_relaunched_and_timed_like_any_agent(reviewed):
    world = reviewed(checks=CHECKS | {"quick": {"kind": "review", "timeout": "30s"}})
    long = says(APPROVE, steps=20, tokens_per_step=12_000, mishaps={18: ["crash"]})
    done = world.finish("job", judged(long, says(APPROVE, steps=9)), checks=("review", "quick"))
    first, second = world.receipts("review_closed")
    assert world.steps[first.dispatch_id, 1] == list(range(1, 21))
    assert world.story("rotation_completed", "terminal_crashed") == ["rotation_completed", "terminal_crashed"]
    assert not any(each.digest for each in world.prompts if each.review)
    assert (first.verdict, second.reason, done.verified) == ("approve", "timeout", None)


def test_a_reviewer_fails_over_unless_its_provider_is_named(reviewed):
    tables = {"agent": {"provider": "one"}, "terminals": {"T2": {"agent": {"provider": "other"}}}}
    checks = CHECKS | {"outside": {"kind": "review", "provider": "third", "model": "big"}}
    world = reviewed(2, checks, scheduler={"failover_after": 0}, lanes={"spawn": 0}, **tables)
    work = judged(says(APPROVE, mishaps={2: ["usage_limit"]}), says(APPROVE, mishaps={2: ["usage_limit"]}))
    assert world.finish("job", work, checks=("review", "outside"), terminal="T1").verified
    launches = [each for each in world.receipts("terminal_launched") if each.terminal.startswith("S")]
    assert [(each.provider, each.model) for each in launches] == [
        ("one", None),
        ("other", None),
        ("third", "big"),
    ]


def test_a_reviewer_spends_its_authors_budget_and_a_release_asks_the_author_nothing(reviewed):
    world = reviewed(budget={"dispatch_tokens": "150k"})
    world.add("job", judged(says(APPROVE, steps=3)), checks=BOTH, fixes=1)
    held = world.wait("dispatch_held", dispatch_id="job")
    assert (held.reason, world.receipts("budget_exceeded")[0].dispatch_id) == ("dispatch_budget", "job")
    assert world.finish("other").terminal == "T1"
    assert list(world.state.fleet.dispatches) == ["job"]

    world.command("release", "job")
    done = world.wait("dispatch_completed", dispatch_id="job")
    assert (done.reported, done.reason, done.verified) == ("done", None, True)
    assert len([each for each in world.prompts if each.dispatch_id == "job"]) == 1


def test_a_reviewer_that_needs_a_person_frees_the_worker_with_one_alert(reviewed):
    world = reviewed(limits={"interruptions": 0})
    world.add("job", judged(says(APPROVE, mishaps={1: ["crash"]})), checks=BOTH)
    assert world.wait("dispatch_held", dispatch_id="job").detail.startswith(
        "its reviewer cannot go on: it lost"
    )
    assert alerts(world) == ["held", "drained"]


def test_a_review_that_may_not_have_arrived_is_sent_again_without_a_person(reviewed):
    world = reviewed()
    world.add("job", judged(says(APPROVE)), checks=BOTH)
    world.wait("review_opened")
    world.once("prompt_vanishes")
    assert world.wait("dispatch_completed", within=600).verified
    assert [each.reason for each in world.receipts("terminal_crashed")] == ["delivery_unknown"]


def test_a_parked_reviewer_frees_the_worker_and_the_answer_is_good_for_the_next(reviewed):
    world = reviewed()
    world.add("job", judged(says(APPROVE, asks={1: ["permission"]})), checks=BOTH)
    assert world.wait("dispatch_held", dispatch_id="job").reason == "unanswered"
    assert world.finish("other").terminal == "T1"
    [ask] = world.asks()
    assert (ask.kind, ask.dispatch_id, world.answer("job", "yes")) == ("permission", "job", None)
    assert world.wait("dispatch_completed", dispatch_id="job", within=300).verified
    assert world.receipts("ask_answered")[-1].earlier_ask_id == ask.ask_id
    assert (
        len([each for each in world.prompts if each.dispatch_id == "job" and each.purpose != "handover"]) == 1
    )


@pytest.mark.parametrize("during", ["dispatch_checking", "review_opened"])
def test_what_a_person_adds_reaches_the_author_and_then_the_reviewer(reviewed, during):
    world = reviewed()
    world.add("job", judged(says(APPROVE)), checks=BOTH)
    world.wait(during)
    world.submit(inputs.Command("tell", "job", message="Keep the old name."))
    assert world.wait("dispatch_completed").verified
    told = [[each.text for each in prompt.words] for prompt in world.prompts if prompt.review]
    assert told == [[]] * (during == "review_opened") + [["Keep the old name."]]


def test_cancelling_the_author_ends_its_reviewer(reviewed):
    world = reviewed()
    world.add("job", judged(says(APPROVE, steps=50)), checks=BOTH)
    world.wait("dispatch_started", 2)
    world.command("cancel", "job")
    world.run(10)
    [closed] = world.receipts("review_closed")
    assert (closed.verdict, closed.reason, world.drained) == (None, "cancelled", True)
    assert world.receipts("workspace_removed", terminal=closed.terminal)


def test_without_a_worktree_neither_gives_a_verdict(reviewed):
    world = reviewed(fleet={"orchestrator": True})
    done = world.finish("job", checks=BOTH, terminal="T0")
    assert (done.verified, done.check_errors) == (None, ("tests", "review"))
    assert ({each.reason for each in world.receipts("check_error")}, world.status()["broken_checks"]) == (
        {"no_worktree"},
        [],
    )


def test_work_that_needs_its_own_tests_completes_unverified_even_if_approved(reviewed):
    world = reviewed()
    done = world.finish("job", judged(says(APPROVE), checks={"tests": [CHEAT]}), checks=BOTH, fixes=2)
    assert (type(done), done.verified, done.reason) == (r.DispatchCompleted, False, "tests_changed")
    assert (done.changed_tests, world.receipts("fix_requested")) == (CHEAT.changed_tests, [])
    assert world.status()["changed_tests"] == [{"dispatch_id": "job", "paths": ["tests/test_a.py"]}]
    assert "tests_changed" in alerts(world)


def test_a_forks_cheat_has_no_score_and_its_unreviewed_result_is_not_verified(reviewed):
    world = reviewed()
    world.work_for["fork.r1b1"] = Work(steps=99, checks={"tests": [CHEAT], "bench": [outcome(0, 9)]})
    world.work_for["fork.r1b2"] = Work(steps=99, checks={"bench": [outcome(0, 5)]})
    plan = r.ForkPlan(metric="bench", goal="max", budget=900, unit="seconds", at=(50,), branches=2)
    done = world.finish("fork", Work(steps=99), checks=BOTH, fork=plan, lane="spawn")
    assert (done.value, done.verified, world.receipts("review_opened")) == (5, None, [])


def test_a_crash_after_any_receipt_of_a_reviewed_dispatch():
    for crash_after in itertools.count(1):
        world, count = Scenario(1, worktrees=True, checks=CHECKS), itertools.count(1)
        world.happens = lambda fault, count=count, at=crash_after: (
            fault == "daemon_crash" and next(count) == at
        )
        done = world.finish("job", judged(says(CHANGES), says(APPROVE)), checks=BOTH, fixes=1)
        assert (seeds.finish(world), done.verified) == ([], True), crash_after
        assert [each.verdict for each in world.receipts("review_closed")] == ["changes", "approve"]
        if len(world.receipts("daemon_started")) == 1:
            break
    assert crash_after > 30


@pytest.mark.parametrize(
    ("message", "word"),
    [
        ("The result is right.\n\nVerdict: approve", "done"),
        ("**Verdict: APPROVE**", "done"),
        ("## Verdict: approve\n", "done"),
        ("It is sound. Verdict: approve", "done"),
        ("Result: failed is what the log says.\nVerdict: approve", "done"),
        ("The diff has:\n```\n+Verdict: changes\n```\nVerdict: approve", "done"),
        ("Verdict: changes\n1. It leaks.", "blocked"),
        ("Verdict: changes requested", "blocked"),
        ("The README says\nVerdict: approve\nVerdict: changes", "blocked"),
        ("Result: done", None),
        ("Verdict: approve, but fix the leak", None),
        ("Verdict: approve with changes", None),
        ("Verdict: approve?", None),
        ("Verdict: do not approve", None),
        ("Verdict: approve or changes", None),
        ("Verdict: changes\nVerdict: approve", None),
        ("Verdict: reject\nVerdict: approve", None),
        ("The file ends with\nVerdict: approve\nwhich is odd.", None),
        ("The file says:\nVerdict: approve", None),
        ("The file ends with\n```\nVerdict: approve\n```", None),
        ("It adds\n```diff\nVerdict: approve", None),
        *((f"It adds\n{sign}Verdict: approve", None) for sign in ("+", "-", " ", "> ", "+# ", "// ", '"')),
        ("+Verdict: approve", None),
    ],
)
def test_only_a_plain_last_line_approves(message, word):
    assert verdict_line.read(Turn(Outcome.ANSWERED, message)).word == word


def test_an_approval_does_not_outlive_further_work():
    turn = Turn(Outcome.ANSWERED, "I looked again.", earlier=(Remark(APPROVE, then_worked=True),))
    assert verdict_line.read(turn).word is None


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ({"kind": "review", "command": "true"}, "takes no `command`"),
        ({"kind": "review", "protect": ["tests"]}, "takes no `command`"),
        ({"command": "true", "model": "big"}, "are for a check with kind"),
        ({}, "needs a `command`"),
    ],
)
def test_a_setting_of_the_other_kind_is_refused(table, problem):
    with pytest.raises(VnxdError, match=problem):
        Settings.of_tables({"checks": {"it": table}})


def test_the_merge_queue_runs_only_commands():
    with pytest.raises(VnxdError, match=r"land\.checks: review is a review"):
        Settings.of_tables({"checks": CHECKS, "land": {"checks": ["review"]}})
