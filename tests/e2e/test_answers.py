"""An answer from another shell reaches the request that it belongs to, on each real CLI."""

import json
import re
import signal
import sys
from pathlib import Path

import pytest

from tests.support import asking, clis
from tests.support.asking import answer, command, finished, model_got, opened
from tests.support.project import commands_under, signal_all
from vnxd.sim.model import Call, Reply

real = clis.only(clis.REAL)
MCP_SERVER = """
import json, sys
tool = {"name": "drop", "inputSchema": {"type": "object", "properties": {"table": {"type": "string"}}}}
results = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "db", "version": "1"},
    },
    "tools/list": {"tools": [tool]},
    "tools/call": {"content": [{"type": "text", "text": "It is dropped."}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": results.get(message["method"], {})}
        print(json.dumps(reply), flush=True)
"""


def lines(project, name="runs"):
    path = project.root / name
    return path.read_text().split() if path.exists() else []


def delivered(project, ask):
    return project.receipt("ask_closed", ask_id=ask["ask_id"])["reason"] == "delivered"


@real
def test_each_answer_reaches_its_own_request_and_a_late_one_reaches_none(project):
    asking.start(project)
    same = command(project, "echo ran | tee -a runs")
    asking.dispatch(project, same, same, same, asking.questions(project, "Which colour?"))

    first = opened(project, 1)
    assert [each["text"] for each in json.loads(project.run("asks", "--json").stdout)] == [first["text"]]
    assert first["text"] == "echo ran | tee -a runs"
    assert lines(project) == []
    answer(project, first, "yes")

    second = opened(project, 2)
    assert lines(project) == ["ran"]
    at_terminal = asking.press(project, second, "1")
    third = opened(project, 3)
    assert (at_terminal["via"], at_terminal["allow"]) == ("terminal", True)
    assert "at the terminal" in answer(project, second, "yes", expect=1).stderr
    assert "no longer open" in answer(project, first, "yes", expect=1).stderr
    answer(project, third, "no", "-m", "Twice is enough")

    question = opened(project, 4)
    assert (question["kind"], question["options"]) == ("question", ["Red", "Green", "Blue"])
    assert question["text"].startswith("Which colour?\n\nRed: All in red")
    answer(project, question, "2")

    assert finished(project)
    assert lines(project) == ["ran", "ran"]
    assert all(delivered(project, each) for each in (first, third, question))
    assert model_got(project, "Twice is enough")
    assert any("Green" in each.text for each in project.api.exchanges[-1].messages if each.kind == "result")
    assert len({each["fingerprint"] for each in (first, second, third)}) == 1


@pytest.mark.slow
@real
def test_a_kill_between_an_answer_and_its_effect_neither_loses_nor_doubles_it(project):
    asking.start(project)
    same = command(project, "echo ran | tee -a runs")
    asking.dispatch(project, same, same, same)
    for count, stage in enumerate(("recorded", "given"), 1):
        ask, agent = opened(project, count), project.agent()
        family = commands_under(agent)
        frozen = [each for each in family if stage == "given" or Path(family[each][0]).name == "sh"]
        press = None
        if stage == "recorded" and project.provider != "claude":
            press, frozen = project.sit_at(), []  # No key is pressed while a person is at the keyboard.
        signal_all(frozen, signal.SIGSTOP)
        project.spawn("answer", ask["ask_id"], "yes")

        def recorded(press=press, ask=ask):
            if press:
                press("\x1b[I")
            return project.receipts("ask_answered", ask_id=ask["ask_id"])

        project.until(recorded)
        if stage == "given":
            stored = project.home.launch("T1", 1).parent.glob("*/requests.json")
            path = next(stored)
            project.until(lambda path=path: json.loads(path.read_text())["pending"][-1]["given_at"])
        project.kill()
        if frozen or stage == "recorded":  # Gemini is the pane's own process, which tmux never lets stop.
            assert len(lines(project)) == count - 1
        project.tmux("detach-client", "-s", "T1")
        project.start(ready=False)
        signal_all(frozen, signal.SIGCONT)
        assert delivered(project, ask)

    last = opened(project, 3)
    assert lines(project) == ["ran", "ran"]
    answer(project, last, "no")
    assert finished(project)
    assert lines(project) == ["ran", "ran"]


@pytest.mark.slow
@real
def test_parallel_calls_edits_and_a_long_command_in_a_narrow_pane(project):
    if project.provider == "codex":  # Its `y` now means "always".
        with (project.user / ".codex/config.toml").open("a") as config:
            config.write('[tui.keymap.approval]\napprove = "x"\napprove_for_prefix = "y"\n')
    asking.start(project)
    long = "\n".join(f"echo 'line {number} {'and so on ' * 9}' | tee long" for number in range(40))
    patch = "*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+new\n*** End Patch"
    edits = {
        "claude": Call("Write", {"file_path": str(project.root / "a.txt"), "content": "new\n"}),
        "codex": Call("apply_patch", {"input": patch.replace("a.txt", str(project.scratch / "a.txt"))}),
        "gemini": Call(
            "replace", {"file_path": "a.txt", "old_string": "old", "new_string": "new", "instruction": "x"}
        ),
    }
    target = (project.scratch if project.provider == "codex" else project.root) / "a.txt"
    target.write_text("old\n")
    reads = [Call("Read", {"file_path": str(target)})] * (project.provider == "claude")
    both = (command(project, "touch one"), command(project, "touch two"))
    asking.dispatch(project, both, *reads, edits[project.provider], command(project, long))

    opened(project, 1)  # Gemini may yet draw the other dialog in its place.
    [pressed] = project.choose("1", lambda: project.receipts("ask_answered"))
    asks = (opened(project, 1), opened(project, 2))
    assert (pressed["via"], {each["text"] for each in asks}) == ("terminal", {"touch one", "touch two"})
    [other] = (each for each in asks if each["ask_id"] != pressed["ask_id"])
    answer(project, other, "yes")

    edit = opened(project, 3)
    assert "\n-old\n+new" in edit["text"]
    project.tmux("resize-window", "-t", "=T1:", "-x", "60", "-y", "24")
    answer(project, edit, "yes")
    assert opened(project, 4)["text"] == long
    answer(project, opened(project, 4), "yes")

    assert finished(project)
    assert target.read_text() == "new\n"
    assert lines(project, "long")[:2] == ["line", "39"]
    assert {"one", "two"} <= {path.name for path in project.root.iterdir()}


@pytest.mark.slow
@real
def test_several_questions_free_words_several_choices_and_an_answer_at_the_terminal(project):
    asking.start(project)
    several = project.provider != "codex"
    asking.dispatch(
        project,
        asking.questions(project, "Walls?", "Doors?", "Floors?"),
        asking.questions(project, "Roof?", multiple=several),
        asking.questions(project, "Fence?"),
        asking.questions(project, "Shed?"),
    )
    walls, doors, floors = (opened(project, count) for count in (1, 2, 3))
    answer(project, floors, "3", "-m", "but matt")
    answer(project, walls, "1")
    answer(project, doors, "-m", "Plain oak, 2 coats")
    answer(project, opened(project, 4), "1,3" if several else "3")
    fence = opened(project, 5)
    assert asking.press(project, fence, "2")["message"] == "Green"
    answer(project, opened(project, 6), "no", "-m", "Choose for yourself")

    assert finished(project)
    first, second, *_ = (each.text for each in project.api.exchanges[-1].messages if each.kind == "result")
    if project.provider == "codex":  # It keys the answers by question, in no order.
        first = json.dumps(json.loads(first), sort_keys=True)
    assert (
        first.index("Red") < first.index("Plain oak, 2 coats") < first.index("Blue") < first.index("but matt")
    )
    assert ("Red, Blue" if several else "Blue") in second
    assert model_got(project, "Choose for yourself")


@pytest.mark.slow
@real
def test_a_tool_of_an_mcp_server_and_a_subagents_command(project):
    (project.scratch / "db.py").write_text(MCP_SERVER)
    server, arguments = {"command": sys.executable, "args": [str(project.scratch / "db.py")]}, []
    if project.provider == "claude":
        arguments = ["--mcp-config", json.dumps({"mcpServers": {"db": server}})]
    elif project.provider == "codex":
        arguments = [
            each for key in server for each in ("-c", f"mcp_servers.db.{key}={json.dumps(server[key])}")
        ]
    else:
        path = project.user / ".gemini/settings.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"mcpServers": {"db": server}}))
    asking.start(project, *arguments)
    drop = {
        "claude": Call("mcp__db__drop", {"table": "users"}),
        "codex": Call("exec", {"input": "text(await tools.mcp__db__drop({table: 'users'}))"}),
        "gemini": Call("mcp_db_drop", {"table": "users"}),
    }[project.provider]
    asking.dispatch(project, drop, drop, HELP)
    with_subagent(project, "touch helped")

    assert '"table": "users"' in opened(project, 1)["text"]
    answer(project, opened(project, 1), "no")
    again = opened(project, 2)
    assert not model_got(project, "It is dropped.")
    answer(project, again, "yes")
    assert opened(project, 3)["text"] == "touch helped"
    answer(project, opened(project, 3), "yes")

    assert finished(project)
    assert model_got(project, "It is dropped.")
    assert (project.root / "helped").exists()


HELP = Call("Agent", {"description": "help", "prompt": "Lend a hand", "subagent_type": "general-purpose"})


def with_subagent(project, *commands):
    respond, left = project.api.respond, [command(project, each) for each in commands]

    def either(messages):
        if any("Do the work." in each.text for each in messages):
            return respond(messages)
        return Reply(20_000, call=left.pop(0)) if left else Reply(20_000, text="Helped.")

    project.api.respond = either


@pytest.mark.slow
def test_a_subagents_dialog_opens_for_a_person_or_without_a_daemon_and_keys_then_answer_it(claude):
    asking.start(claude)
    asking.dispatch(claude, HELP)
    with_subagent(claude, "touch one", "touch two")
    first = opened(claude, 1)
    assert "Do you want to proceed?" not in claude.screen()
    claude.kill()
    claude.until(lambda: "Do you want to proceed?" in claude.screen())
    claude.start(ready=False)
    answer(claude, first, "yes")
    assert delivered(claude, first)

    second = opened(claude, 2)
    press = claude.sit_at()
    claude.until(lambda: "Do you want to proceed?" in claude.screen())
    claude.until(lambda: (claude.root / "two").exists() or press("1") is None)
    assert claude.receipt("ask_answered", ask_id=second["ask_id"])["via"] == "terminal"
    assert finished(claude)
    assert {"one", "two"} <= {path.name for path in claude.root.iterdir()}


@pytest.mark.slow
def test_a_plan_two_dialogs_at_once_rebound_keys_and_the_users_own_hook(claude):
    allow = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
    clis.add_hook(claude, "PermissionRequest", f"grep -q 'touch mine' && echo '{json.dumps(allow)}'; true")
    bindings = [{"context": "Confirmation", "bindings": {"enter": "confirm:no", "escape": "confirm:yes"}}]
    (claude.claude_dir / "keybindings.json").write_text(json.dumps({"bindings": bindings}))
    outside = [claude.scratch / name for name in ("open.txt", "closed.txt")]
    for path in outside:
        path.write_text(f"The text of {path.name}")
    asking.start(claude)
    reads = tuple(Call("Read", {"file_path": str(path)}) for path in outside)
    plan = (Call("EnterPlanMode", {}), Call("ExitPlanMode", {}))
    asking.dispatch(claude, command(claude, "touch mine"), reads, *plan)
    respond = claude.api.respond

    def planning(messages):
        for path in re.findall(r"/[\w/.-]+/plans/[\w-]+\.md", json.dumps(claude.api.request)):
            Path(path).parent.mkdir(exist_ok=True)
            Path(path).write_text("# The plan\n\nPaint it.")
        return respond(messages)

    claude.api.respond = planning
    for ask in (opened(claude, 2), opened(claude, 1)):
        answer(claude, ask, "yes" if "open.txt" in ask["text"] else "no")
    assert opened(claude, 3)["text"] == "# The plan\n\nPaint it."
    answer(claude, opened(claude, 3), "yes")

    assert finished(claude)
    assert (claude.root / "mine").exists()
    assert model_got(claude, "The text of open.txt")
    assert not model_got(claude, "The text of closed.txt")
    assert model_got(claude, "approved your plan")
    assert "wait.sh" not in str(commands_under(claude.agent()))


@pytest.mark.slow
@real
def test_a_headless_agent_asks_nothing_and_what_it_refused_is_recorded(project):
    asking.start(project)
    asking.dispatch(project, command(project, "touch one"), lane="headless")
    assert finished(project)
    assert [each["text"] for each in project.receipts("call_refused")] == ["touch one"]
    assert not project.receipts("ask_opened")


@pytest.mark.slow
def test_an_agent_that_may_edit_files_cannot_write_where_its_hooks_wait(claude):
    claude.start(1, agent={"permission_mode": "acceptEdits", "args": []})
    planted = claude.root / ".vnxd" / next(claude.home.run.glob("T1/*/waiting")).relative_to(claude.home.path)
    asking.dispatch(claude, Call("Write", {"file_path": str(planted / "yes"), "content": "yes"}))
    assert finished(claude)
    assert claude.receipt("call_refused")["tool"] == "Write"
    assert not list(planted.iterdir())


@pytest.mark.slow
@clis.only(["claude", "demo"])
def test_an_agent_whose_hook_does_not_wait_as_in_the_first_release_is_answered_by_keys(project):
    project.start(1)
    launch = next(project.home.run.glob("T1/*/hook.sh")).parent
    (launch / "wait.sh").write_text((launch / "hook.sh").read_text())
    (launch / "waiting").rmdir()
    for count, word in enumerate(("yes", "no"), 1):
        project.drop(word, "sim: steps=0 ask")
        answer(project, opened(project, count), word)
        assert finished(project, word)
    assert [path.name for path in project.root.glob("*.asked")] == ["yes.asked"]


def test_the_simulated_agent_takes_answers_and_refuses_by_itself_under_dont_ask(simulated):
    simulated.start(2, terminals={"T2": {"agent": {"permission_mode": "dontAsk"}}})
    simulated.drop("job", "sim: steps=0 ask question", terminal="T1")
    simulated.drop("alone", "sim: steps=0 ask", terminal="T2")
    assert opened(simulated, 1)["text"] == "--- job.asked\n+++ job.asked\n@@ -0,0 +1 @@\n+allowed"
    answer(simulated, opened(simulated, 1), "yes")
    assert asking.press(simulated, opened(simulated, 2), "2")["message"] == "Postgres"
    assert finished(simulated)
    assert "alone.asked" in simulated.receipt("call_refused", dispatch_id="alone")["text"]
    assert [path.name for path in simulated.root.glob("*.asked")] == ["job.asked"]
