"""The user's own Stop and prompt hooks, on the real CLIs."""

import json
from pathlib import Path

import pytest

from tests.support.clis import REAL, add_hook, only, refuse_prompts, send_back_once_a_turn
from tests.support.project import steps
from vnxd.sim import model
from vnxd.sim.model import Call, Reply

QUESTION = {"prompt": "Have you the handover?", "expect": r"\AI have the handover\.\Z"}


@only(REAL)
def test_a_stop_hook_spoils_neither_a_handover_given_as_a_reply_nor_the_validation(project):
    send_back_once_a_turn(project)
    project.api.respond = lambda messages: (
        Reply(20_000, text="No more.") if "HOOK:" in messages[-1].text else model.respond(messages)
    )
    project.start(1, validation=QUESTION)
    assert project.finish("job", "sim: steps=0 handover=message")["reported"] == "done"

    project.run("rotate", "T1")

    done = project.receipt("rotation_completed")
    assert (done["score"], done["handover_source"] != "fallback") == (1, True)
    assert "Each step is one echo" in Path(done["handover_path"]).read_text()
    assert not project.receipts("validation_failed")


@only(["claude", *(pytest.param(each, marks=pytest.mark.slow) for each in ("codex", "gemini"))])
def test_a_stop_hook_that_needs_a_tool_does_not_keep_a_session_from_being_validated(project):
    tested = project.root / "tested"
    event, decision = ("AfterAgent", "deny") if project.provider == "gemini" else ("Stop", "block")
    reply = json.dumps({"decision": decision, "reason": "HOOK: run the tests"})
    add_hook(project, event, f"! grep -q VNXD- || [ -e {tested} ] || echo '{reply}'")

    def respond(messages):
        if any("HOOK:" in each.text for each in messages) and not tested.exists():
            return Reply(20_000, call=Call("Bash", {"command": "touch tested"}), seconds=0.3)
        return model.respond(messages)

    project.api.respond = respond
    project.start(1).run("rotate", "T1")

    assert project.receipt("rotation_completed")["score"] == 1
    project.until(tested.exists)
    assert not project.receipts("validation_failed")


@only(["codex", "gemini"])
@pytest.mark.parametrize("lane", ["session", "headless"])
@pytest.mark.slow_cases("headless")
def test_a_stop_hook_that_is_never_satisfied_gets_its_dispatch_held(project, lane):
    event = "AfterAgent" if project.provider == "gemini" else "Stop"
    add_hook(project, event, "echo 'HOOK: the tests fail' >&2; exit 2")
    project.api.respond = lambda messages: Reply(20_000, text="I cannot.", seconds=0.2)
    project.start(1).drop("job", "Mend it.", lane=lane)

    held = project.receipt("dispatch_held")
    assert (held["reason"], "Stop hook" in held["detail"]) == ("loop", True)
    assert len(project.api.exchanges) < 25
    assert not project.receipts("instruction_added")


@only(REAL)
@pytest.mark.slow
def test_the_words_of_a_stop_hook_do_not_hide_a_loop(project):
    event = "AfterAgent" if project.provider == "gemini" else "Stop"
    add_hook(project, event, "echo 'HOOK: the tests fail' >&2; exit 2")
    project.api.respond = lambda messages: (
        Reply(20_000, call=Call("Bash", {"command": "echo failing"}), seconds=0.1)
        if "HOOK:" in messages[-1].text
        else Reply(20_000, text="I cannot.", seconds=0.1)
    )
    project.start(1).drop("job", "Mend it.")

    assert "echo failing" in project.receipt("loop_detected")["detail"]
    assert len(project.api.exchanges) < 30


@only(["gemini"])
@pytest.mark.slow
def test_what_a_person_types_is_recorded_once_though_a_stop_hook_answers_it(project):
    send_back_once_a_turn(project)
    project.api.respond = lambda messages: Reply(20_000, text="Too late.", seconds=60)
    project.start(1).drop("job", "Mend it.")
    project.until(lambda: project.api.exchanges)
    project.keys("Escape")
    project.receipt("terminal_waiting")
    project.api.respond = lambda messages: Reply(20_000, text="Result: done")

    project.type("Use staging.")

    project.receipt("dispatch_completed")
    assert project.api.prompts("HOOK:")
    assert len(project.receipts("instruction_added")) == 1


@pytest.mark.slow
@only(REAL)
def test_a_refused_prompt_is_sent_again_and_in_the_end_its_dispatch_is_held(project):
    refuse_prompts(project, {"dispatch once": ["exit"], "dispatch never": ["json", "stop"]})
    project.start(1, limits={"prompt_refusals": 2})

    project.drop("never", "sim: steps=0")
    project.until(lambda: "NOT NOW" in (project.terminal()["reason"] or {}).get("detail", ""))
    held = project.receipt("dispatch_held")
    assert (held["reason"], "NOT NOW" in held["detail"]) == ("prompt_refused", True)
    assert not project.api.exchanges

    assert project.finish("once", "sim: steps=1 log=steps")["reported"] == "done"

    seen = project.events()
    assert [each for each in seen if each in ("prompt_refused", "dispatch_started")] == [
        *["prompt_refused"] * 3,
        "dispatch_started",
    ]
    assert "\n".join(each.text for each in project.api.exchanges[0].messages).count("<task>") == 1
    assert project.steps() == steps("once", 1)
    assert not {"terminal_waiting", "terminal_crashed", "delivery_unconfirmed"} & set(seen)


def test_a_rotation_goes_on_without_the_prompts_that_a_hook_refuses(claude):
    refuse_prompts(claude, {": handover": ["json"], ": bootstrap": ["exit"]})
    claude.start(1, limits={"prompt_refusals": 1}).finish("first", "sim: steps=1")

    claude.run("rotate", "T1")

    done = claude.receipt("rotation_completed")
    assert (done["handover_source"], done.get("score")) == ("fallback", None)
    assert "NOT NOW" in done["detail"]
    assert claude.finish("next", "sim: steps=0")["reported"] == "done"
    assert not claude.receipts("terminal_waiting")


@pytest.mark.slow
@only(REAL)
def test_a_refused_prompt_is_sent_again_to_a_headless_agent(project):
    refuse_prompts(project, {"dispatch job": ["json"]})
    project.start(1, ready=False)

    assert project.finish("job", "sim: steps=0", lane="headless")["reported"] == "done"
    assert "NOT NOW" in project.receipts("prompt_refused")[0]["detail"]
    assert not project.receipts("terminal_crashed")


@pytest.mark.slow
@only(REAL)
def test_a_prompt_that_a_slow_hook_refuses_is_not_taken_for_started(project):
    event = "BeforeAgent" if project.provider == "gemini" else "UserPromptSubmit"
    add_hook(project, event, "sleep 7; echo NOT NOW >&2; exit 2")
    project.start(1, limits={"prompt_refusals": 1}).drop("job", "sim: steps=0")

    assert project.receipt("dispatch_held")["reason"] == "prompt_refused"
    assert not {"dispatch_started", "terminal_waiting"} & set(project.events())
