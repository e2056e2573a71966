"""Loops on the real CLIs, with a scripted model."""

import json

import pytest

from tests.support import clis
from tests.support.git import repository
from vnxd.sim import model
from vnxd.sim.model import Call, Reply

FAILING = "date '+no rule for frob after %3Nms'; exit 2"
STUBBORN_SECONDS = 0.5
"""How long a stubborn model takes to answer. The others answer at once.

Nothing makes it pause, so with no delay its requests would count how long a busy machine took to end it.
"""


def script(project, commands, *, stubborn=False):
    """Have the model run these commands in turn for the dispatch `stuck`, until it is given advice."""

    def respond(messages):
        usual, task = model.respond(messages), model.Conversation(messages)
        advised = any("Use plan B" in each.text for each in messages)
        handing_over = any(model.HANDOVER_PATH.search(each.text) for each in task.task[1:])
        if task.script.id != "stuck" or advised or (handing_over and not stubborn):
            return Reply(usual.context_tokens, usual.text, usual.call)
        command = commands[sum(bool(each.call) for each in task.task) % len(commands)]
        call = Call("Bash", {"command": command})
        return Reply(usual.context_tokens, call=call, seconds=STUBBORN_SECONDS * stubborn)

    project.api.respond = respond


def steps(project):
    return [each["step"] for each in project.receipts("loop_detected")]


@clis.only(clis.REAL)
def test_a_loop_is_told_rotated_and_held_within_50_requests(project):
    repository(project.root, code="one")
    script(project, [FAILING])
    alerts = project.scratch / "alerts"
    project.start(1, fleet={"workspace": "worktree"}, alerts={"command": f"cat >> {alerts}"})

    project.drop("stuck", "Build frob. sim: steps=0")
    held = project.receipt("dispatch_held", reason="loop")

    print("requests:", len(project.api.exchanges))
    assert len(project.api.exchanges) < 50
    assert steps(project) == ["tell", "rotate", "hold"]
    assert project.receipt("rotation_completed")["reason"] == "loop"
    assert any("vnxd: you are repeating `date" in each.raw for each in project.api.exchanges)
    assert "was stuck repeating `date" in project.api.prompts("Build frob")[-1].raw
    assert "it fails with: no rule for frob" in held["detail"]
    assert "vnxd release stuck" in project.run("show", "stuck").stdout
    assert "kept repeating" in project.run("status").stdout
    project.until(lambda: alerts.exists() and '"held"' in alerts.read_text())
    assert [json.loads(line)["kind"] for line in alerts.read_text().splitlines()][:3] == [
        "loop",
        "loop",
        "held",
    ]

    project.run("release", "stuck", "-m", "Use plan B")
    project.receipt("dispatch_completed")


@pytest.mark.slow
@pytest.mark.parametrize(
    "commands",
    [["true"], ["sed -i s/one/two/ code", "grep three code", "sed -i s/two/one/ code"]],
    ids=["no-op", "undoing"],
)
def test_a_model_that_heeds_nothing_is_held_within_50_requests_too(claude, commands):
    repository(claude.root, code="one")
    script(claude, commands, stubborn=True)
    claude.start(1)
    claude.drop("stuck", "Build frob.")
    claude.receipt("dispatch_held", reason="loop")
    print("requests:", len(claude.api.exchanges))
    assert len(claude.api.exchanges) < 50
    assert steps(claude)[-3:] == ["tell", "rotate", "hold"]


@pytest.mark.slow
def test_the_steps_go_on_after_the_daemon_is_killed(claude):
    script(claude, [FAILING])
    claude.start(1)
    claude.drop("stuck", "Build frob. sim: steps=0")
    claude.receipt("loop_detected")
    claude.kill()
    claude.start(ready=False)
    claude.receipt("dispatch_held", reason="loop")
    assert steps(claude) == ["tell", "rotate", "hold"]


@pytest.mark.slow
@clis.only(clis.REAL)
@pytest.mark.parametrize("command", ["sleep 0.1; test -e ready", "echo row >> rows"])
def test_polling_and_work_on_the_files_are_left_alone(project, command):
    repository(project.root, code="one")

    def respond(messages):
        if sum(bool(each.call) for each in messages) < 15:
            return Reply(20_000, call=Call("Bash", {"command": command}))
        return Reply(20_000, "Result: done")

    project.api.respond = respond
    project.start(1)
    assert project.finish("patient", "Wait for it.")["event_type"] == "dispatch_completed"
    assert steps(project) == []


@pytest.mark.slow
@clis.only(clis.REAL)
def test_a_headless_agents_loop_is_held_too(project):
    script(project, [FAILING])
    project.start(0, ready=False, dispatch={"lane": "headless"})
    project.drop("stuck", "Build frob. sim: steps=0")
    project.receipt("dispatch_held", reason="loop")
    print("requests:", len(project.api.exchanges), project.run("status").stdout)
    assert steps(project) == ["tell", "rotate", "hold"]
    assert len(project.api.exchanges) < 50
