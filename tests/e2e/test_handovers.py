"""What a handover costs and what it carries, on the real CLIs."""

import json
from pathlib import Path

import pytest

from tests.support import asking
from tests.support.clis import REAL, only, send_back_once_a_turn
from tests.support.project import ONE_ROTATION, steps, toml
from vnxd.sim import model
from vnxd.sim.model import Call, Reply


def requests_for_handover(project):
    """The model's requests that hold the demand for a handover. Each has the old session's whole context."""
    return [each for each in project.api.exchanges if "Give it these Markdown headings" in each.raw]


@only(REAL)
@pytest.mark.parametrize("lane", ["session", pytest.param("headless", marks=pytest.mark.slow)])
def test_a_handover_in_mid_task_takes_one_request_and_the_log_has_the_task(project, lane):
    project.start(1, rotation={"hard_pct": 40})

    done = project.finish("long", f"Count the sheep.\nsim: {ONE_ROTATION}", lane=lane)

    assert (done["event_type"], project.steps()) == ("dispatch_completed", steps("long", 5))
    assert project.receipt("rotation_completed")["handover_source"] == "agent"
    assert len(requests_for_handover(project)) == 1
    first = project.receipt("session_started", session_id=project.receipt("dispatch_started")["session_id"])
    log = project.receipt("dispatch_started").get("transcript_path") or first["transcript_path"]
    rebuilt = json.loads(project.run("handover", "--from", log, "--json").stdout)
    assert "was asked:\n> Count the sheep." in rebuilt["sections"]["Status"]


@pytest.mark.slow
@only(REAL)
def test_a_handover_between_dispatches_takes_one_request(project):
    project.start(1)

    project.finish("big", "sim: steps=1 tokens=115000")

    assert project.receipt("rotation_completed")["handover_source"] == "agent"
    assert len(requests_for_handover(project)) == 1


@pytest.mark.slow
def test_a_users_stop_hook_adds_no_request_to_claudes_handover(claude):
    send_back_once_a_turn(claude)
    claude.start(1, rotation={"method": "clear"})

    claude.finish("big", "sim: steps=1 tokens=115000")

    assert claude.receipt("rotation_completed")["method"] == "clear"
    assert len(requests_for_handover(claude)) == 1


@pytest.mark.slow
@only(REAL)
def test_a_successor_searches_its_predecessors_conversation_with_no_dialog(project):
    def respond(messages):
        reply = model.respond(messages)
        if "vnxd log long --grep TEXT" in messages[-1].text:
            return Reply(20_000, call=Call("Bash", {"command": "vnxd log long --grep 'wool is'"}))
        if reply.call and "step 1 " in str(reply.call.input.get("command")):
            reply.call.input["command"] += " 'The wool is mauve.'"
        return reply

    project.api.respond = respond
    own = {
        "claude": ["--allowedTools", "Bash(echo:*)"],
        "codex": ["--sandbox", "read-only"],
        "gemini": [],
    }
    if project.provider == "gemini":
        rule = {
            "toolName": "run_shell_command",
            "commandPrefix": "echo",
            "decision": "allow",
            "priority": 100,
        }
        (project.user / ".gemini/policies/mine.toml").write_text(toml({"rule": [rule]}))
    agent = {"args": own[project.provider]} | (
        {"permission_mode": "on-request"} if project.provider == "codex" else {}
    )
    project.start(1, rotation={"hard_pct": 40}, agent=agent)

    project.drop("long", "sim: steps=5 tokens=21000 pace=0.5")

    project.until(lambda: project.receipts("ask_opened") or project.receipts("dispatch_completed"))
    assert not project.receipts("ask_opened")
    successor = project.api.exchanges[-1].messages
    assert any(each.kind == "result" and "The wool is mauve." in each.text for each in successor)


@pytest.mark.slow
@only(["gemini"])
def test_gemini_may_search_the_log_when_the_user_has_allowed_nothing(project):
    asking.start(project)

    asking.dispatch(project, asking.command(project, "vnxd log job --grep 'Do the'"))

    project.until(lambda: project.receipts("ask_opened") or project.receipts("dispatch_completed"))
    assert not project.receipts("ask_opened")
    assert "Do the work." in project.api.exchanges[-1].messages[-1].text


@pytest.mark.slow
@only(REAL)
def test_what_a_person_typed_reaches_each_later_session_word_for_word(project):
    project.start(0, fleet={"orchestrator": True})
    said = ["Never touch the billing tables, whatever I say later.", "Answer in Welsh from now on."]

    for count, words in enumerate(said, 1):
        project.type(words, "T0")
        project.until(lambda it=words: project.api.prompts(it) and project.terminal("T0")["state"] == "idle")
        project.run("rotate", "T0")
        rotated = project.receipt("rotation_completed", count)
        project.until(project.at_rest)

    bootstrap = project.api.prompts(": bootstrap]")[-1].prompt
    for number, words in enumerate(said, 1):
        assert f'<message number="{number}">\n{words}\n</message>' in bootstrap
    assert 'number="3"' not in bootstrap
    assert "vnxd log T0 --grep" in bootstrap
    assert said[0] in project.run("log", "T0", "--grep", "billing").stdout
    assert said[0] in Path(rotated["handover_path"]).with_suffix(".typed.md").read_text()
