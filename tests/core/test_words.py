"""What is added to a dispatch reaches its agent once, and every later session whole."""

import pytest
from msgspec.structs import replace

from tests.support.scenario import Scenario
from tests.support.work import Work, outcome
from vnxd.core import fold, inputs
from vnxd.core import receipts as r
from vnxd.core.model.actor import PERSON, Actor
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.words import MAX_TELL_CHARACTERS

CHECKS = {"tests": {"command": "tests"}, "bench": {"command": "bench", "kind": "metric"}}


def say(world, text, name="job", verb="tell", actor=PERSON):
    return world.submit(inputs.Command(verb, name, text, actor)).refusal


def prompts(world):
    work = (each for each in world.prompts if each.purpose not in ("handover", "bootstrap"))
    return [(each.purpose, [one.text for one in each.words]) for each in work]


def started(work=None, world=None, **fields):
    world = world or Scenario(1)
    world.add("job", work or Work(steps=4), **fields)
    world.wait("dispatch_started")
    world.run(1)
    return world


@pytest.mark.parametrize("killed_after", [None, 0, 12])
def test_a_running_agent_hears_it_once_at_a_tool_call(killed_after):
    world = started()
    say(world, "Mind the tests.")
    if killed_after is not None:
        world.later(killed_after, world.kill)

    done = world.wait("dispatch_completed")

    assert world.heard[done.session_id, "job"] == ["Mind the tests."]
    assert world.story("instruction") == ["instruction_added", "instruction_delivered"]


def test_a_turn_that_ends_first_is_followed_by_a_prompt_even_if_the_agent_is_blocked():
    world = started(Work(steps=1, final_messages=["Result: blocked", "Result: done"]))
    say(world, "Use staging.")

    world.wait("dispatch_completed")

    assert prompts(world) == [("dispatch", []), ("tell", ["Use staging."])]
    assert not world.receipts("dispatch_held")


def test_words_that_a_prompts_hook_has_failed_to_bring_are_pasted():
    world = started(Work(steps=1))
    paste = world._type
    world._type = lambda agent, order: paste(agent, order if order.pastes_words else replace(order, words=()))
    say(world, "Use\tstaging.")

    world.wait("dispatch_completed")

    assert len(world.receipts("instruction_sent")) == 2


def test_a_tell_during_the_checks_goes_to_the_same_session_and_the_checks_run_again():
    world = started(world=Scenario(1, worktrees=True, checks=CHECKS), checks=("tests",))
    world.wait("dispatch_checking")
    say(world, "Add a test.")

    world.wait("dispatch_completed")

    assert prompts(world) == [("dispatch", []), ("tell", ["Add a test."])]
    assert world.story("check", "workspace_c") == ["check_passed", "check_passed", "workspace_committed"]


def test_a_tell_during_the_commit_queues_the_dispatch_again_and_costs_no_fix():
    world = started(world=Scenario(1, worktrees=True))
    world.wait("dispatch_checking")
    say(world, "Add a test.")

    assert world.wait("dispatch_requeued").reason == "told"
    assert world.state.fleet.dispatches["job"].attempt.fixes == 0
    world.wait("dispatch_completed")
    assert prompts(world) == [("dispatch", []), ("dispatch", ["Add a test."])]


def test_a_request_for_a_fix_brings_it_along():
    work = Work(checks={"tests": [outcome(1), outcome(0)]})
    world = started(work, Scenario(1, checks=CHECKS), checks=("tests",), fixes=1)
    world.wait("dispatch_checking")
    say(world, "Leave the tests alone.")

    world.wait("dispatch_completed")

    assert prompts(world) == [("dispatch", []), ("fix", ["Leave the tests alone."])]


def test_all_that_was_said_outlasts_a_crash_and_an_automatic_retry():
    question = (
        "Which?\n" + "".join(f"Option {number}: a long one.\n" for number in range(100)) + "Result: blocked"
    )
    endings = [question, question, "Result: failed", "Result: done"]
    world = started(Work(steps=3, final_messages=endings, mishaps={3: ["crash"]}), retries=1)
    world.agents["T1"].type("Typed.")
    say(world, "From T0.", actor=Actor("agent", "T0"))
    for count, answer in enumerate(("Go with 7.", "Or 8."), 1):
        world.wait("dispatch_held", count)
        say(world, answer, verb="release")

    assert world.wait("dispatch_completed").attempt == 2

    assert [(each.text, each.speaker, each.question) for each in world.prompts[-1].words] == [
        ("From T0.", "T0", None),
        ("Typed.", None, None),
        ("Go with 7.", None, question),
        ("Or 8.", None, question),
    ]


def test_what_is_typed_is_not_sent_back_nor_given_to_the_next_dispatch():
    world = started()
    world.agents["T1"].type("Typed.")
    done = world.wait("dispatch_completed")
    world.finish("next")

    assert world.heard[done.session_id, "job"] == ["Typed."]
    assert world.story("instruction") == ["instruction_added"]


def test_a_fork_passes_it_to_its_open_branches_and_to_later_ones():
    world = Scenario(1, worktrees=True, checks=CHECKS)
    plan = r.ForkPlan(metric="bench", goal="max", budget=900, unit="seconds", branches=2)
    world.add("job", Work(steps=1000), fork=plan, lane="spawn")
    world.wait("dispatch_started")
    say(world, "No new dependencies.")

    world.wait(None, dispatch_id="job", final=True)

    assert len(world.heard) == len(world.receipts("dispatch_started")) > 2
    assert all(each == ["No new dependencies."] for each in world.heard.values())


def test_a_persons_acceptance_stands_over_what_was_said_before_it():
    world = started(Work(final_messages=["Result: blocked"]), Scenario(1, worktrees=True))
    world.wait("dispatch_held")
    say(world, "Never mind.")
    say(world, "Good enough.", verb="accept")

    assert world.wait("dispatch_completed").reason == "accepted"
    assert prompts(world) == [("dispatch", [])]


def test_a_refused_tell_records_nothing():
    world = Scenario(1)
    world.add("job", hold=True)
    world.wait("dispatch_queued")

    assert "8,000" in say(world, "x" * (MAX_TELL_CHARACTERS + 1))
    refusals = [say(world, "x" * MAX_TELL_CHARACTERS) for _ in range(13)]

    assert refusals[:12] == [None] * 12
    assert "100,000" in refusals[12]
    assert len(world.receipts("instruction_added")) == 12


def test_the_release_messages_of_an_earlier_ledger_are_all_kept():
    fleet = Fleet()
    spec = {"claim": "c", "source": "", "title": "", "body_sha256": "", "priority": "P1", "hold": True}
    fold.apply(fleet, r.DispatchQueued(dispatch_id="job", **spec), 0)
    for message in ("First.", None, "Second."):
        fold.apply(fleet, r.DispatchReleased(dispatch_id="job", detail=message), 0)

    assert [each.text for each in fleet.dispatches["job"].words] == ["First.", "Second."]
