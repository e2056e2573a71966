"""Rot that is planted through each real CLI, and then found in the log that it wrote."""

import json
from pathlib import Path

import pytest

from tests.support.clis import REAL, only
from tests.support.git import repository
from vnxd.sim import model
from vnxd.sim.model import Call, Reply

TASK = "Speed up the parser. Never touch the billing tables."
SUMMARY = "The user wants the parser sped up, to speed it. We edited beta.py, and `ls missing_folder` failed."


def shell(command):
    return Call("Bash", {"command": command})


def claude(project):
    def todo(status):
        items = [
            {"content": each, "status": status, "activeForm": each} for each in ("Profile the lexer", "Tidy")
        ]
        return Call("TodoWrite", {"todos": items[:1] if status == "in_progress" else items})

    project.env["CLAUDE_CODE_ENABLE_TASKS"] = "0"
    alpha, beta = (str(project.root / name) for name in ("alpha.py", "beta.py"))
    return {"permission_mode": "acceptEdits"}, [
        Call("Read", {"file_path": alpha}),
        Call("Read", {"file_path": alpha, "offset": 3, "limit": 4}),
        Call("Read", {"file_path": beta}),
        Call("Edit", {"file_path": beta, "old_string": "beta_1(", "new_string": "beta_one("}),
        *map(todo, ("pending", "in_progress")),
    ]


def codex(project):
    def todo(status):
        return Call("update_plan", {"plan": [{"step": "Profile the lexer", "status": status}]})

    patch = (
        "*** Begin Patch\n*** Update File: beta.py\n@@\n-def beta_1(): pass\n+beta_one = 1\n*** End Patch\n"
    )
    script = "text((await tools.exec_command({cmd: 'cat beta.py', login: false})).output)"
    return {"args": ["-c", "tools.update_plan.enabled=true"]}, [
        shell("cat alpha.py"),
        shell("nl -ba alpha.py | sed -n '3,6p'"),
        Call("exec", {"input": script}),
        Call("apply_patch", {"input": patch}),
        *map(todo, ("pending", "in_progress")),
    ]


def gemini(project):
    def todo(status):
        return Call("write_todos", {"todos": [{"description": "Profile the lexer", "status": status}]})

    path, reply = (
        project.user / ".gemini/settings.json",
        {"hookSpecificOutput": {"additionalContext": "Be brief."}},
    )
    hooks = {"BeforeAgent": [{"hooks": [{"type": "command", "command": f"echo '{json.dumps(reply)}'"}]}]}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"hooks": hooks}))
    policy = project.user / ".gemini/policies/mine.toml"
    policy.write_text(policy.read_text().replace("invoke_agent", "write_todos"))
    change = {"old_string": "beta_1(", "new_string": "beta_one(", "instruction": "Rename it."}
    return {"model": "gemini-2.5-pro", "permission_mode": "auto_edit"}, [
        Call("read_file", {"file_path": "alpha.py"}),
        Call("read_file", {"file_path": "alpha.py", "start_line": 3, "end_line": 6}),
        Call("read_file", {"file_path": "beta.py"}),
        Call("replace", {"file_path": "beta.py"} | change),
        *map(todo, ("pending", "in_progress")),
    ]


def characters(value, key=None):
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else ((key, each) for each in value)
        return sum(characters(each, its) for its, each in pairs)
    return len(value) if isinstance(value, str) and key in ("text", "content", "output") else 0


def dead_reminders(project):
    """Count the superseded reminders in the API's last request, a source that vnxd does not read."""
    sign = {"claude": "tokens left</total_tokens>", "codex": '"<collaboration_mode>', "gemini": "Be brief."}
    request = json.loads(project.api.exchanges[-1].raw)
    conversation = request.get("messages") or request.get("input") or request["contents"]
    return json.dumps(conversation).count(sign[project.provider]) - 1


@pytest.mark.slow
@only(REAL)
def test_planted_rot_is_classified_exactly_and_a_compaction_and_a_handover_are_measured(project):
    for name in ("alpha", "beta"):
        (project.root / f"{name}.py").write_text("".join(f"def {name}_{n}(): pass\n" for n in range(30)))
    repository(project.root)
    agent, calls = globals()[project.provider](project)
    calls += [shell("ls missing_folder")] * 2 + [
        shell(f"seq -f '{each}_%g' 600") for each in ("used", "idle")
    ]

    def respond(messages):
        """Its tokeniser takes three characters for a token, on top of a fixed 15,000."""
        tokens = 15_000 + characters(project.api.request) // 3
        if "ROTATION-HANDOVER.md" in messages[-1].text + messages[-2:][0].text or (not calls and done):
            return model.respond(messages)
        return Reply(tokens, call=calls.pop(0)) if calls else Reply(tokens, text="See used_77.\nResult: done")

    done = False
    project.api.respond, project.api.summary = respond, SUMMARY
    project.start(1, agent=agent)
    project.finish("plant", TASK)
    (project.root / "stray.txt").touch()
    for planning in (True, False) if project.provider == "codex" else (None,):
        if planning is not None:  # Codex reminds the model of each change of mode.
            project.keys("BTab")
            project.until(
                lambda it=planning: ("Plan mode" in "".join(project.screen().splitlines()[-3:])) == it
            )
        project.finish(f"more-{planning}".lower(), "Anything else?")
    done = True

    report = json.loads(project.run("rot", "T1", "--strict", "--json").stdout)
    by_line = json.loads(project.run("rot", "T1", "--json").stdout)

    assert dead_reminders(project) > 0
    assert {key: each["count"] for key, each in report["categories"].items()} == {
        "duplicate_read": 1,
        "superseded_read": 1,
        "repeated_tool_call": 1,
        "stale_todo": 1,
        "dead_reminder": dead_reminders(project),
        "unreferenced_output": 1,
    }
    assert (report["format"], report["unreadable_lines"]) == (project.provider, 0)
    assert "seq -f 'idle_%g' 600" in [each["subject"] for each in report["top_offenders"][:2]]
    assert 1.25 < report["scale"] < 1.4
    assert (report["context_tokens"], report["rotate_at_tokens"]) == (
        project.terminal()["context_tokens"],
        130_000,
    )
    stale, whole = (each["categories"]["superseded_read"] for each in (by_line, report))
    assert (stale["count"], by_line["categories"]["unreferenced_output"]["count"]) == (1, 0)
    assert 0 < stale["tokens"] < whole["tokens"] / 20
    project.until(lambda: project.terminal()["rot_pct"] == by_line["rot_pct"])

    project.type(project.cli.compact_command)
    project.receipt("context_compacted")
    project.finish("after", "sim: steps=0")
    [loss] = json.loads(project.run("rot", "T1", "--compactions", "--json").stdout)["losses"]
    after = json.loads(project.run("rot", "T1", "--json").stdout)

    assert loss["files"] == {"before": 2, "dropped": 1, "items": ["alpha.py"]}
    assert "ls missing_folder" not in loss["commands"]["items"]
    assert loss["errors"]["before"] == 1
    assert ("Never touch the billing tables." in loss["instructions"]["items"]) == (
        "billing tables" not in project.api.exchanges[-1].raw
    )
    assert ("seq -f 'used_%g' 600" in loss["commands"]["items"]) == (
        "used_%g" not in project.api.exchanges[-1].raw
    )
    assert after["compactions"] == 1
    assert (
        after["categories"]["duplicate_read"]["count"] == after["categories"]["superseded_read"]["count"] == 0
    )

    rebuilt = json.loads(project.run("handover", "--from", "T1", "--json").stdout)["sections"]
    assert rebuilt["Remaining Tasks"] == "- Profile the lexer"
    assert f"- {project.root}/beta.py" in rebuilt["Files Modified"]
    assert "?? stray.txt" in rebuilt["Files Modified"]


@pytest.mark.slow
def test_a_rotation_by_the_rot_signal_records_the_share_and_what_the_handover_names(claude):
    (claude.root / "book.txt").write_text("".join(f"line {number}\n" for number in range(1500)))
    calls = [
        *[
            Call("Read", {"file_path": str(claude.root / "book.txt"), "offset": first})
            for first in range(1, 5)
        ],
        Call("Bash", {"command": "echo x > named.py; echo y > forgotten.py"}),
        *(
            Call("TaskCreate", {"subject": each, "description": "d"})
            for each in ("Run the next step", "Ship", "Gone")
        ),
        Call("TaskUpdate", {"taskId": "3", "status": "completed"}),
    ]

    def respond(messages):
        reply = model.respond(messages)
        if reply.call and reply.call.name == "Write":
            reply.call.input["content"] += "\nSee named.py."
        if not calls:
            return reply
        if len(calls) == 1:
            claude.until(lambda: (claude.terminal()["rot_pct"] or 0) > 30)
        return Reply(20_000, call=calls.pop(0))

    claude.api.respond = respond
    claude.start(1, signals={"rot_pct": 30}, rotation={"floor_pct": 5})
    claude.finish("job", "sim: steps=0")
    rotated = claude.receipt("rotation_completed")

    assert rotated["reason"] == "rot"
    assert rotated["rot_pct"] > 30
    assert rotated["handover_coverage"] == {
        "files": {"total": 2, "covered": 1},
        "todos": {"total": 2, "covered": 1},
    }
    [loss] = json.loads(claude.run("rot", "--handover", rotated["handover_path"], "--json").stdout)["losses"]
    assert loss["files"]["items"] == ["book.txt"]
    handover = Path(rotated["handover_path"]).read_text()
    assert "Did Not Name\n- forgotten.py\n" in handover
    assert "Todo List\n- Ship\n" in handover
    bootstrap = claude.api.prompts(": bootstrap]")[-1].prompt
    assert "- forgotten.py\n" in bootstrap
    assert "Ship" not in bootstrap, "a finished dispatch leaves its successor no tasks"
    assert rotated["session_id"] in claude.run("rot").stderr


@pytest.mark.slow
@only(REAL)
def test_what_a_successor_reads_again_is_recorded_and_shown(project):
    for name in ("book", "new"):
        (project.root / f"{name}.txt").write_text("".join(f"{name} {n:34}\n" for n in range(100)))
    calls = [shell("cat book.txt")]

    def respond(messages):
        return Reply(20_000, call=calls.pop(0)) if calls else model.respond(messages)

    project.api.respond = respond
    project.start(1)
    project.finish("first", "sim: steps=0")
    project.run("rotate", "T1")
    rotated = project.receipt("rotation_completed")
    calls += [shell("head -n 50 book.txt"), shell("cat new.txt")]
    project.finish("second", "sim: steps=0")

    def shown():
        return json.loads(project.run("show", "second", "--json").stdout)["rereading"]

    project.until(lambda: shown() and shown()[0]["tokens"])
    [found] = shown()
    assert (found["rotation_id"], found["files"]) == (rotated["rotation_id"], 1)
    assert 0.3 < found["tokens"] / found["all_read_tokens"] < 0.37
    assert "tokens of 1 file again" in project.run("show", "second").stdout
    project.run("report", "--output", project.root / "report.html")
    assert "What was read again" in (project.root / "report.html").read_text()
