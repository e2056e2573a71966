"""One suite for every real CLI and the simulated agent, so that all are equal and the demo cannot drift."""

from pathlib import Path

import pytest

from tests.support.clis import REAL, only
from tests.support.project import ONE_ROTATION, is_sleeping, running, steps
from vnxd import agents
from vnxd.sim import model
from vnxd.sim.model import FRESH_TOKENS, RESPONSE_TOKENS

pytestmark = pytest.mark.slow_cases("demo")


def test_a_dispatch_is_acknowledged_run_accounted_for_and_ended_by_its_result_line(project):
    project.start(1)
    fresh = project.terminal()
    assert (fresh["context_tokens"], fresh["band"], fresh["context_window"]) == (None, "unknown", 200_000)

    done = project.finish("login", "Fix it. sim: steps=3 tokens=10000 log=steps")

    assert project.events(dispatch_id="login") == [
        "dispatch_queued",
        "dispatch_assigned",
        "dispatch_started",
        "dispatch_completed",
    ]
    assert project.steps() == steps("login", 3)
    contexts = [FRESH_TOKENS + step * (10_000 + RESPONSE_TOKENS) for step in range(4)]
    usage = done["token_usage"]
    assert done["context_tokens"] == project.terminal()["context_tokens"] == contexts[-1]
    assert usage["input"] + usage["cache_read"] + usage["cache_write"] == sum(contexts)
    assert (done["reported"], done["verified"]) == ("done", None)
    assert done["cost_usd"] > 0
    assert project.run("wait", "login").stdout == "Simulated 3 steps of login.\n\nResult: done\n"

    assert project.finish("late", "sim: steps=0 result=late")["reported"] == "done"
    project.drop("none", "sim: steps=0 result=none")
    assert project.receipt("dispatch_held", dispatch_id="none")["reason"] == "no_result"
    assert project.events(dispatch_id="none").count("result_requested") == 1
    assert project.finish("failed", "sim: steps=0 result=failed")["event_type"] == "dispatch_failed"
    project.drop("blocked", "sim: steps=0 result=blocked")
    project.run("wait", "blocked", expect=4)
    project.run("wait", "failed", expect=1)


@pytest.mark.parametrize("method", ["respawn", "clear"])
def test_a_session_past_the_threshold_is_rotated_at_the_boundary(project, method):
    project.start(1, rotation={"method": method})
    before, process = project.terminal()["session_id"], project.agent()

    project.finish("big", "sim: steps=1 tokens=115000")
    rotated = project.receipt("rotation_completed")

    rotation = [
        each
        for each in project.events(rotation_id=rotated["rotation_id"])
        if each.startswith(("handover", "rotation"))
    ]
    assert rotation == ["handover_requested", "handover_accepted", "rotation_started", "rotation_completed"]
    assert (rotated["method"], rotated["handover_source"], rotated["score"]) == (method, "agent", 1)
    assert rotated["previous_session_id"] == before != rotated["session_id"]
    assert rotated["context_tokens"] == FRESH_TOKENS
    assert running(process) == (method == "clear")
    assert project.finish("next", "sim: steps=1")["session_id"] == rotated["session_id"]


@pytest.mark.parametrize(("method", "validated"), [("respawn", False), ("clear", True)])
@pytest.mark.slow_cases("claude-respawn")
def test_a_dispatch_at_the_hard_limit_is_suspended_and_continued(project, method, validated):
    project.start(1, rotation={"method": method, "hard_pct": 40}, validation={"enabled": validated})

    done = project.finish("long", f"sim: {ONE_ROTATION}")

    assert done["event_type"] == "dispatch_completed"
    assert project.steps() == steps("long", 5)
    story = [each for each in project.events(dispatch_id="long") if each.startswith("dispatch")]
    assert story[2:] == ["dispatch_started", "dispatch_suspended", "dispatch_continued", "dispatch_completed"]
    assert project.receipt("handover_requested")["via"] == "tool_denial"
    assert project.receipt("rotation_completed")["handover_source"] == "agent"


MANNERS = [("ignore", "fallback", 1), ("stubborn", "fallback", 0), ("incomplete", "agent", 1)]
IN_A_MESSAGE = ("message", "final_message", 0)
"""Left out for an agent that hands over by reply, since a message is what that one is asked for anyway."""


@pytest.mark.parametrize(
    ("project", "manner", "source", "repeats"),
    [
        (name, *manner)
        for name, agent in agents.PROVIDERS.items()
        for manner in MANNERS + [IN_A_MESSAGE] * (not agent.hands_over_by_reply)
    ],
    indirect=["project"],
)
@pytest.mark.slow
def test_the_work_goes_on_whatever_the_agent_does_about_its_handover(project, manner, source, repeats):
    project.start(1, rotation={"hard_pct": 40}, handover={"timeout": "30s" if manner != "stubborn" else "2s"})

    done = project.finish("long", f"sim: {ONE_ROTATION} handover={manner}")

    assert done["event_type"] == "dispatch_completed"
    assert project.steps() == steps("long", 5)
    rotated = project.receipt("rotation_completed")
    assert rotated["handover_source"] == source
    assert len(project.receipts("handover_repeated", rotation_id=rotated["rotation_id"])) == repeats


@only("compaction_can_be_vetoed")
def test_a_context_that_fills_in_one_leap_is_rotated_though_no_hook_says_so(project):
    project.start(1, rotation={"hard_pct": 99}, agent={"context_window": 400_000})

    done = project.finish("leap", f"sim: steps=3 tokens={project.cli.compacts_at // 2 + 1500} log=steps")

    assert done["event_type"] == "dispatch_completed"
    assert project.steps() == steps("leap", 3)
    assert project.receipt("handover_requested")["reason"] == "context_full"
    assert not project.receipts("context_compacted")


def test_a_compaction_is_recorded_and_left_alone_in_observe_mode(project):
    project.start(1, rotation={"mode": "observe"})
    project.finish("warm", "sim: steps=1")

    project.drop("big", f"sim: steps=3 tokens={project.cli.compacts_at - 19_000} pace=0.5")
    project.until(lambda: {"dispatch_completed", "dispatch_held"} & {*project.events(dispatch_id="big")})

    compacted = project.receipt("context_compacted")
    assert compacted["reason"] == "auto"
    assert compacted["context_tokens"] > project.cli.compacts_at
    assert not project.receipts("handover_requested")
    if project.api:
        assert project.spent() == project.api.spent(compactions=project.cli.reports_compaction_spend)


def test_a_control_session_is_left_to_compact_even_after_a_restart(project):
    project.start(1, rotation={"control_pct": 100})
    warm = project.finish("warm", "sim: steps=1")
    project.kill()
    project.start(1, rotation={"control_pct": 0})

    project.drop("big", f"sim: steps=3 tokens={project.cli.compacts_at - 19_000} pace=0.5")
    project.until(lambda: {"dispatch_completed", "dispatch_held"} & {*project.events(dispatch_id="big")})

    compacted = project.receipt("context_compacted")
    assert (compacted["reason"], compacted["arm"]) == ("auto", "control")
    assert compacted["session_id"] == warm["session_id"]
    assert not project.receipts("handover_requested")
    assert "left to compact" in project.run("status").stdout


def test_a_background_subagent_is_waited_for_and_is_spend_but_not_context(project):
    project.start(1)

    done = project.finish("team", "sim: steps=0 subagent=3")

    assert done["reported"] == "done"
    assert len(project.receipts("result_requested")) == (not project.cli.wakes_after_subagent)
    assert done["context_tokens"] < 25_000
    assert (
        sum(done["token_usage"].values())
        > 70_000 + (3 + project.cli.subagents_run_in_background) * FRESH_TOKENS
    )
    if project.api:
        assert project.spent() == project.api.spent()


def test_a_background_server_holds_no_dispatch_and_outlives_no_rotation(project):
    project.start(1, rotation={"method": "clear"})
    assert project.finish("serve", "sim: steps=0 server=3600")["reported"] == "done"
    children = project.agent().children(recursive=True)
    assert is_sleeping(project.agent())

    project.run("rotate", "T1")

    rotated = project.receipt("rotation_completed")
    assert rotated["method"] == "respawn"
    assert not any(map(running, children))
    with open(rotated["handover_path"]) as handover:
        assert "may need starting again: sleep 3600" in handover.read()


def test_a_permission_dialog_waits_for_a_person_and_nothing_is_typed_into_it(project):
    project.start(1)
    project.drop("asks", "sim: steps=1 ask")
    waiting = project.receipt("terminal_waiting")
    project.drop("next", "sim: steps=0")
    project.run("rotate", "T1")
    queued = project.until(lambda: project.status()["queue"])[0]

    assert "asks.asked" in waiting["detail"]
    assert queued["waiting_for"]["code"] == "terminal_waiting"
    ask = project.receipt("ask_opened")["seq"]
    assert f"vnxd answer ask-{ask} yes|no" in project.run("status").stdout
    assert not (project.root / "asks.asked").exists()

    project.choose("Enter", (project.root / "asks.asked").exists)
    project.run("wait", "asks", "next")


def test_a_draft_is_neither_pasted_over_nor_sent_and_copy_mode_does_not_split_a_prompt(project):
    project.start(1)
    project.keys("-l", "my own words")
    project.until(lambda: "my own words" in project.screen())
    project.drop("job", "sim: steps=0")

    assert project.receipt("terminal_waiting")["reason"] == "draft"
    assert "my own words" in project.screen()
    assert "Pasted" not in project.screen()
    assert not project.receipts("dispatch_started")

    project.keys("C-u")
    project.run("wait", "job")

    project.tmux("copy-mode", "-t", "=T1:")
    assert project.finish("lines", "one\ntwo\nthree\nsim: steps=1 log=steps")["reported"] == "done"
    assert project.steps() == steps("lines", 1)


def test_escape_waits_for_the_person_and_one_failed_login_does_not(project):
    project.start(1, limits={"api_backoff": "0.5s"})
    in_a_command = project.cli.escape_ends_commands
    project.drop("job", f"sim: steps=2 log=steps {'work=6' if in_a_command else project.gate(after=1)}")
    if in_a_command:
        agent = project.agent()
        project.until(lambda: project.steps() and is_sleeping(agent))
    else:
        project.until(lambda: len(project.api.exchanges) == 2)
    project.keys("Escape")
    assert project.receipt("terminal_waiting")["reason"] == "interrupted"

    project.open_gate()
    project.run("resume", "T1")

    project.run("wait", "job")
    assert project.steps() == steps("job", 2)

    project.drop("refused", "sim: steps=0 error=401")
    assert project.receipt("terminal_limited")["reason"] == "login"
    project.run("wait", "refused")
    assert project.receipt("dispatch_completed", dispatch_id="refused")["detail"].endswith("steps of refused")
    assert len(project.receipts("terminal_waiting")) == 1


@only("ends_refused_turns")
@pytest.mark.parametrize(("status", "reason"), [(429, "usage_limit"), (500, "api_error")])
def test_a_refused_request_is_tried_again_with_backoff_in_the_same_attempt(project, status, reason):
    project.start(1, limits={"usage_backoff": "0.5s", "api_backoff": "0.5s"})

    done = project.finish("job", f"sim: steps=1 error={status} errors=2 log=steps")

    limited = project.receipts("terminal_limited")
    assert [(each["reason"], each["retry_in_seconds"]) for each in limited] == [(reason, 0.5), (reason, 1.5)]
    assert (done["event_type"], done["attempt"]) == ("dispatch_completed", 1)
    assert project.steps() == steps("job", 1)


def test_a_killed_agent_leaves_no_orphan_and_its_dispatch_goes_on(project):
    project.start(1)
    project.drop("job", f"sim: steps=3 server=3600 work=2 log=steps {project.gate(after=2)}")
    project.until(
        lambda: project.terminal()["context_tokens"] and project.terminal()["context_tokens"] > 22_000
    )
    agent = project.agent()
    children = agent.children(recursive=True)

    agent.kill()

    assert project.receipt("dispatch_requeued")["reason"] == "agent_exited"
    project.open_gate()
    assert children
    assert not any(map(running, children))
    project.run("wait", "job")
    assert project.steps() == steps("job", 3)
    assert project.receipt("dispatch_continued")["attempt"] == 1


def test_a_manual_compact_and_clear_are_followed_and_a_lost_log_is_unknown_and_not_zero(project):
    project.start(1)
    first = project.finish("one", "sim: steps=2 tokens=30000")

    project.type(project.cli.compact_command)
    assert project.receipt("context_compacted")["reason"] == "manual"
    project.until(lambda: project.terminal()["state"] == "idle")
    left = project.terminal()["context_tokens"]
    assert 0 < left < FRESH_TOKENS if project.cli.estimates_after_compaction else left is None
    project.type("/clear")
    cleared = project.receipt("session_started", reason="cleared")

    assert project.finish("two", "sim: steps=0")["session_id"] == cleared["session_id"] != first["session_id"]
    if project.api:
        assert project.spent() == project.api.spent(compactions=project.cli.reports_compaction_spend)

    Path(project.terminal()["transcript_path"]).unlink()

    project.receipt("context_unknown")
    terminal = project.terminal()
    assert (terminal["band"], terminal["context_used_pct"]) == ("unknown", None)
    assert "T1's log cannot be read" in project.run("status").stdout
    assert project.finish("three", "sim: steps=0")["reported"] == "done"


@only(REAL)
def test_a_usage_limit_is_waited_out_and_a_request_that_is_too_long_is_rotated_away(project):
    def respond(messages):
        reply = model.respond(messages)
        if reply.context_tokens > 70_000:
            return model.Reply(0, text=project.api.TOO_LONG, error_status=400)
        return reply

    project.api.respond = respond
    project.api.exhausted.add(project.provider)
    project.start(1, limits={"usage_backoff": "1h", "interruptions": 0})
    project.drop("job", "sim: steps=3 tokens=30000 log=steps")

    assert project.receipt("terminal_limited")["reason"] == "usage_limit"
    assert project.terminal()["state"] == "limited"
    project.api.exhausted.clear()
    project.run("resume", "T1")

    assert project.receipt(None, final=True)["event_type"] == "dispatch_completed"
    assert (
        project.receipt("handover_accepted", rotation_id=project.receipt("rotation_started")["rotation_id"])[
            "reason"
        ]
        == "context_full"
    )
    assert project.steps() == steps("job", 3)
