"""What follows from the agent's word, from the lack of one, and from a person's."""

import pytest
from msgspec.structs import replace

from tests.support.work import Work
from vnxd.core import receipts as r
from vnxd.core.effects import CheckOutcome
from vnxd.core.model.terminal import Purpose

TESTS = {"tests": {"command": "pytest"}}


def silent(*then, **more):
    return Work(final_messages=["I stopped half way.", *then], **more)


def exits(*statuses):
    return {"tests": [CheckOutcome(seconds=5, output_path="", exit_status=each) for each in statuses]}


def leave_running(world, command="pytest", new=True):
    agent, plain = world.agents["T1"], world.agents["T1"].reading
    agent.background = (command,)
    agent.reading = lambda *given: replace(plain(*given), background_is_new=new and bool(agent.background))
    return agent


def test_without_a_clear_word_it_is_held_and_its_dependents_wait_until_it_is_accepted(fleet):
    world = fleet()
    world.add("a", silent())
    world.add("b", after=["a"])

    held = world.wait("dispatch_held")
    assert (held.reason, len(world.receipts("result_requested"))) == ("no_result", 1)
    assert world.waiting_for("b") == "dependency"

    assert world.command("accept", "a") is None
    done = world.wait("dispatch_completed", dispatch_id="a")
    assert (done.reason, done.reported, done.verified) == ("accepted", None, None)
    world.wait("dispatch_completed", dispatch_id="b")


def test_a_setting_completes_it_instead(fleet):
    done = fleet(dispatch={"without_result": "complete"}).finish("a", silent())
    assert (type(done), done.reported) == (r.DispatchCompleted, None)


@pytest.mark.parametrize("worktrees", [False, True])
def test_accepted_work_is_checked_without_a_word_to_the_agent(fleet, worktrees):
    world = fleet(checks=TESTS, worktrees=worktrees)
    world.add("a", silent(), checks=("tests",))
    world.wait("dispatch_held")
    prompts = len(world.prompts)

    world.command("accept", "a")
    world.kill()

    done = world.wait("dispatch_completed")
    assert (done.reason, done.verified, bool(done.commit)) == ("accepted", True, worktrees)
    assert len(world.prompts) == prompts


def test_accepted_work_that_fails_its_checks_goes_back_to_an_agent_with_its_task(fleet):
    world = fleet(checks=TESTS)
    world.add("a", silent("Still nothing.", "Result: done", checks=exits(1, 0)), checks=("tests",), fixes=1)
    world.wait("dispatch_held")

    world.command("accept", "a")

    assert world.wait("dispatch_completed").reported == "done"
    last = world.prompts[-1]
    assert (last.purpose, [each.check for each in last.failing]) == (Purpose.DISPATCH, ["tests"])


def test_only_held_work_that_was_begun_can_be_accepted(fleet):
    world = fleet()
    world.add("unbegun", hold=True)
    world.add("running", Work(seconds_per_step=1000))
    world.wait("dispatch_started")
    assert "no agent has worked on it" in world.command("accept", "unbegun")
    assert "it is running, not held" in world.command("accept", "running")


def test_it_is_asked_once_its_background_command_has_ended(fleet):
    world = fleet()
    agent = leave_running(world)
    world.add("a", silent("Result: failed"))
    world.run(600)
    assert not world.receipts("result_requested")
    assert world.terminal()["reason"] == {"code": "background", "detail": "waits for pytest"}

    agent.background = ()
    agent.changed()

    assert world.wait("dispatch_failed", within=10).reported == "failed"


def test_the_wait_for_background_commands_has_one_deadline(fleet):
    world = fleet(limits={"background": "5m"})
    leave_running(world)
    world.add("a", silent())
    asked, held = world.wait("result_requested"), world.wait("dispatch_held")
    assert 300 < world.time_of(asked) - world.time_of(world.wait("dispatch_started")) < 330
    assert world.time_of(held) - world.time_of(asked) < 10
    assert "would wake it" in world.wait("terminal_ending", within=1).detail


def test_a_server_holds_neither_a_dispatch_with_a_result_nor_a_later_one(fleet):
    world = fleet()
    leave_running(world, "npm run dev")
    world.add("a")
    world.wait("dispatch_completed", within=30)
    leave_running(world, "npm run dev", new=False)
    world.add("b", silent("Result: done"))
    world.wait("dispatch_completed", 2, within=30)


def test_what_a_dispatch_left_running_is_ended_before_its_worktree_changes_hands(fleet):
    world = fleet(worktrees=True)
    leave_running(world, "npm run dev")
    first, second = world.finish("a"), world.finish("b")
    assert first.session_id != second.session_id
    assert world.story("terminal_ending", "workspace_prepared", dispatch_id="b")[0] == "terminal_ending"


def test_a_check_without_a_verdict_stands_in_the_status_until_it_runs(fleet):
    world = fleet(checks=TESTS)
    world.finish("a", Work(checks=exits(127)), checks=("tests",))
    world.kill()
    world.run(10)
    assert [(each["check"], each["dispatch_id"]) for each in world.status()["broken_checks"]] == [
        ("tests", "a")
    ]
    world.finish("b", checks=("tests",))
    assert world.status()["broken_checks"] == []


def test_a_terminal_at_a_dialog_is_not_said_to_be_resumed(fleet):
    world = fleet()
    world.add("a", Work(mishaps={1: ["dialog"]}))
    world.wait("terminal_waiting")
    assert "run `vnxd attach T1`" in world.command("resume", "T1")
    assert not world.receipts("terminal_resumed")
