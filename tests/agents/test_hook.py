"""The shell hook, run as the CLI runs it."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from vnxd.agents.claude import Claude
from vnxd.agents.live.launch_directory import ContextNoteGiven, Event, HandoverRequested, LaunchDirectory
from vnxd.agents.live.verdicts import HookTexts
from vnxd.core.model.hook_policy import ContextNote, HandoverRequest, HookPolicy, Tools

PATH = "/h/20260101T000000Z_r7-T1-ROTATION-HANDOVER.md"
REQUEST = HandoverRequest(rotation_id="r7", path=PATH, target_tokens=800, dispatch_id=None)
TEXTS = HookTexts(handover_request='Hand "over"\nto é \\ 100%s', no_tools="None.", handover_note="Soon.")


@pytest.fixture
def launch_dir(tmp_path):
    made = LaunchDirectory(tmp_path / "it's a $dir #1")
    made.create()
    return made


def guard(launch_dir, **fields):
    wanted = HookPolicy(
        **{"terminal": "T1", "launch": 1, "session_id": "s-1", "veto_compaction": True} | fields
    )
    launch_dir.post(wanted.session_id, Claude.hook_protocol.verdicts(wanted, TEXTS))


def fire(launch_dir, event="PreToolUse", **payload):
    data = json.dumps({"session_id": "s-1"} | payload, separators=(",", ":"))
    done = subprocess.run(
        launch_dir.command(event), shell=True, input=data, capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
    reply = json.loads(done.stdout or "{}")
    return reply.get("hookSpecificOutput", reply)


def test_parallel_events_are_all_stored_whole(launch_dir):
    with ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(lambda number: fire(launch_dir, number=number, text="x" * 200_000), range(24))
        )
    assert replies == [{}] * 24
    assert sorted(event.load()[1]["number"] for event in launch_dir.read()) == list(range(24))


def test_during_a_handover_only_reading_subagents_and_that_write_get_through(launch_dir):
    guard(launch_dir, tools=Tools.HANDOVER_ONLY, request=REQUEST, told=True)
    assert fire(launch_dir, tool_name="Read", tool_input={}) == {}
    assert fire(launch_dir, tool_name="Write", tool_input={"content": "x" * 99_000, "file_path": PATH}) == {}
    assert fire(launch_dir, agent_id="a1", tool_name="Bash", tool_input={}) == {}
    for tool, given in [
        ("Bash", {"command": f'echo "tool_name":"Read" > {PATH}'}),
        ("Write", {"file_path": "/src/a.py", "content": f'"file_path":"{PATH}"'}),
        ("Write", {"file_path": PATH.replace("r7", "r6")}),
        ("mcp__agents__stop", {"agent_id": "a1"}),
    ]:
        reply = fire(launch_dir, tool_name=tool, tool_input=given)
        assert (reply["permissionDecision"], reply["permissionDecisionReason"]) == (
            "deny",
            TEXTS.handover_request,
        )
    assert [entry for entry in launch_dir.read() if not isinstance(entry, Event)] == [
        HandoverRequested(True, "r7")
    ] * 4


def test_a_read_carries_the_request_until_it_has_been_told_and_is_never_allowed_outright(launch_dir):
    guard(launch_dir, tools=Tools.HANDOVER_ONLY, request=REQUEST)
    assert fire(launch_dir, tool_name="Read") == {
        "hookEventName": "PreToolUse",
        "additionalContext": TEXTS.handover_note,
    }
    assert list(launch_dir.read())[-1] == HandoverRequested(False, "r7")


def test_the_turn_is_ended_once_the_handover_is_on_disk_unless_it_is_being_mended(launch_dir, tmp_path):
    path = tmp_path / "r7-T1-ROTATION-HANDOVER.md"
    request = replace(REQUEST, path=str(path))
    write = {"tool_calls": [{"tool_name": "Write", "tool_input": {"file_path": str(path)}}]}
    guard(launch_dir, tools=Tools.HANDOVER_ONLY, request=request)
    assert fire(launch_dir, "PostToolBatch", **write) == {}
    path.write_text("## Status")
    assert fire(launch_dir, "PostToolBatch", **write)["continue"] is False
    assert fire(launch_dir, "PostToolBatch", tool_calls=[{"tool_name": "Read"}]) == {}
    for later in ({"request": replace(request, missing_sections=("Next Steps",))}, {}):
        guard(launch_dir, **later)
        assert fire(launch_dir, "PostToolBatch", **write) == {}


def test_only_automatic_compaction_of_the_main_thread_is_vetoed(launch_dir):
    guard(launch_dir)
    assert fire(launch_dir, "PreCompact", trigger="auto")["decision"] == "block"
    assert (
        fire(launch_dir, "PreCompact", trigger="manual")
        == fire(launch_dir, "PreCompact", trigger="auto", agent_id="a")
        == {}
    )
    assert fire(launch_dir, tool_name="Bash") == {}


def test_a_verdict_for_another_session_or_from_a_dead_daemon_blocks_nothing(launch_dir, monkeypatch):
    guard(launch_dir, tools=Tools.NONE, session_id="s-0")
    assert fire(launch_dir, tool_name="Bash") == {}
    with subprocess.Popen(["true"]) as dead:
        monkeypatch.setattr(os, "getpid", lambda: dead.pid)
    guard(launch_dir, tools=Tools.NONE)
    monkeypatch.undo()
    assert fire(launch_dir, tool_name="Bash") == fire(launch_dir, "PreCompact", trigger="auto") == {}


@pytest.mark.parametrize("gone", ["events", "."])
def test_a_hook_whose_files_are_gone_blocks_nothing(launch_dir, gone):
    guard(launch_dir, tools=Tools.NONE)
    shutil.rmtree(launch_dir.path / gone)
    assert fire(launch_dir, tool_name="Bash") == {}


def aside(launch_dir, *topics, **fields):
    notes = tuple(ContextNote(key=f"{topic}0", topic=topic) for topic in topics)
    wanted = HookPolicy(
        terminal="T0", launch=1, session_id="s-1", veto_compaction=False, notes=notes, **fields
    )
    words = {each.key: f'{each.topic}: "é" \\ %s\n*' for each in notes}
    launch_dir.post(
        "s-1", Claude.hook_protocol.verdicts(wanted, HookTexts("", "", gate="Hand over first.", notes=words))
    )
    return list(words.values())


def test_asides_ride_together_on_one_prompt(launch_dir):
    words = aside(launch_dir, "briefing", "digest")
    assert fire(launch_dir, tool_name="Bash") == {}
    assert fire(launch_dir, "UserPromptSubmit")["additionalContext"] == "\n\n".join(words)
    assert fire(launch_dir, "UserPromptSubmit") == {}
    assert [each for each in launch_dir.read() if isinstance(each, ContextNoteGiven)] == [
        ContextNoteGiven("briefing0"),
        ContextNoteGiven("digest0"),
    ]


def test_a_nudge_rides_on_one_of_many_parallel_calls_of_the_main_thread_and_decides_nothing(launch_dir):
    [words] = aside(launch_dir, "gentle")
    assert fire(launch_dir, agent_id="a1", tool_name="Bash") == {}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: fire(launch_dir, tool_name="Bash"), range(16)))
    assert list(filter(None, replies)) == [{"hookEventName": "PreToolUse", "additionalContext": words}]


@pytest.mark.parametrize(
    ("tool", "given", "denied"),
    [
        ("Bash", {"command": "vnxd add 'Fix it'"}, True),
        ("Bash", {"command": 'cd "a b" && vnxd --home /h retry x'}, True),
        ("Bash", {"command": "echo Fix > .vnxd/queue/a.md"}, True),
        ("Bash", {"command": 'cp a.md "$VNXD_HOME/queue"'}, True),
        ("Write", {"file_path": "/p/.vnxd/queue/a.md", "content": "x"}, True),
        ("Bash", {"command": "vnxd status; ls .vnxd/queue"}, False),
        ("Bash", {"command": "git add vnxd", "description": "before vnxd add"}, False),
        ("Write", {"file_path": "/p/README.md", "content": "Run vnxd add > .vnxd/queue/a"}, False),
    ],
)
def test_the_gate_denies_only_queueing_and_only_until_the_handover_is_written(
    launch_dir, tmp_path, tool, given, denied
):
    handover = tmp_path / "handovers" / "a b-ROTATION-HANDOVER.md"
    aside(
        launch_dir,
        gate=HandoverRequest(rotation_id="gate", path=str(handover), target_tokens=1, dispatch_id=None),
    )
    assert fire(launch_dir, tool_name=tool, tool_input=given).get("permissionDecision") == (
        "deny" if denied else None
    )
    handover.parent.mkdir()
    handover.write_text("# Handover")
    assert fire(launch_dir, tool_name=tool, tool_input=given) == {}
