"""The shell hook, run as the CLI runs it."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from vnxd.agents.base import HookTexts
from vnxd.agents.claude import Claude
from vnxd.agents.live.spool import Event, Heard, Note, Spool
from vnxd.core.effects import ContextNote, HandoverRequest, HookPolicy, Tools

PATH = "/h/20260101T000000Z_r7-T1-ROTATION-HANDOVER.md"
REQUEST = HandoverRequest(rotation_id="r7", path=PATH, target_tokens=800, dispatch_id=None)
TEXTS = HookTexts(handover_request='Hand "over"\nto é \\ 100%s', no_tools="None.")


@pytest.fixture
def spool(tmp_path):
    made = Spool(tmp_path / "it's a $dir #1")
    made.create()
    return made


def guard(spool, **fields):
    wanted = HookPolicy(
        **{"terminal": "T1", "launch": 1, "session_id": "s-1", "veto_compaction": True} | fields
    )
    spool.post(wanted.session_id, Claude.dialect.verdicts(wanted, TEXTS))


def fire(spool, event="PreToolUse", **payload):
    data = json.dumps({"session_id": "s-1"} | payload, separators=(",", ":"))
    done = subprocess.run(
        spool.command(event), shell=True, input=data, capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
    reply = json.loads(done.stdout or "{}")
    return reply.get("hookSpecificOutput", reply)


def test_parallel_events_are_all_spooled_whole(spool):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda number: fire(spool, number=number, text="x" * 200_000), range(24)))
    assert replies == [{}] * 24
    assert sorted(event.load()[1]["number"] for event in spool.read()) == list(range(24))


def test_during_a_handover_only_reading_subagents_and_that_write_get_through(spool):
    guard(spool, tools=Tools.HANDOVER_ONLY, request=REQUEST, told=True)
    assert fire(spool, tool_name="Read", tool_input={}) == {}
    assert fire(spool, tool_name="Write", tool_input={"content": "x" * 99_000, "file_path": PATH}) == {}
    assert fire(spool, agent_id="a1", tool_name="Bash", tool_input={}) == {}
    for tool, given in [
        ("Bash", {"command": f'echo "tool_name":"Read" > {PATH}'}),
        ("Write", {"file_path": "/src/a.py", "content": f'"file_path":"{PATH}"'}),
        ("Write", {"file_path": PATH.replace("r7", "r6")}),
        ("mcp__agents__stop", {"agent_id": "a1"}),
    ]:
        reply = fire(spool, tool_name=tool, tool_input=given)
        assert (reply["permissionDecision"], reply["permissionDecisionReason"]) == (
            "deny",
            TEXTS.handover_request,
        )
    assert [entry for entry in spool.read() if not isinstance(entry, Event)] == [Note(True, "r7")] * 4


def test_a_read_carries_the_request_until_it_has_been_told_and_is_never_allowed_outright(spool):
    guard(spool, tools=Tools.HANDOVER_ONLY, request=REQUEST)
    assert fire(spool, tool_name="Read") == {
        "hookEventName": "PreToolUse",
        "additionalContext": TEXTS.handover_request,
    }
    assert list(spool.read())[-1] == Note(False, "r7")


def test_only_automatic_compaction_of_the_main_thread_is_vetoed(spool):
    guard(spool)
    assert fire(spool, "PreCompact", trigger="auto")["decision"] == "block"
    assert (
        fire(spool, "PreCompact", trigger="manual")
        == fire(spool, "PreCompact", trigger="auto", agent_id="a")
        == {}
    )
    assert fire(spool, tool_name="Bash") == {}


def test_a_verdict_for_another_session_or_from_a_dead_daemon_blocks_nothing(spool, monkeypatch):
    guard(spool, tools=Tools.NONE, session_id="s-0")
    assert fire(spool, tool_name="Bash") == {}
    with subprocess.Popen(["true"]) as dead:
        monkeypatch.setattr(os, "getpid", lambda: dead.pid)
    guard(spool, tools=Tools.NONE)
    monkeypatch.undo()
    assert fire(spool, tool_name="Bash") == fire(spool, "PreCompact", trigger="auto") == {}


@pytest.mark.parametrize("gone", ["events", "."])
def test_a_hook_whose_files_are_gone_blocks_nothing(spool, gone):
    guard(spool, tools=Tools.NONE)
    shutil.rmtree(spool.directory / gone)
    assert fire(spool, tool_name="Bash") == {}


def aside(spool, *topics, **fields):
    asides = tuple(ContextNote(key=f"{topic}0", topic=topic) for topic in topics)
    wanted = HookPolicy(
        terminal="T0", launch=1, session_id="s-1", veto_compaction=False, notes=asides, **fields
    )
    words = {each.key: f'{each.topic}: "é" \\ %s\n*' for each in asides}
    spool.post(
        "s-1", Claude.dialect.verdicts(wanted, HookTexts("", "", gate="Hand over first.", notes=words))
    )
    return list(words.values())


def test_asides_ride_together_on_one_prompt(spool):
    words = aside(spool, "briefing", "digest")
    assert fire(spool, tool_name="Bash") == {}
    assert fire(spool, "UserPromptSubmit")["additionalContext"] == "\n\n".join(words)
    assert fire(spool, "UserPromptSubmit") == {}
    assert [each for each in spool.read() if isinstance(each, Heard)] == [
        Heard("briefing0"),
        Heard("digest0"),
    ]


def test_a_nudge_rides_on_one_of_many_parallel_calls_of_the_main_thread_and_decides_nothing(spool):
    [words] = aside(spool, "gentle")
    assert fire(spool, agent_id="a1", tool_name="Bash") == {}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: fire(spool, tool_name="Bash"), range(16)))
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
    spool, tmp_path, tool, given, denied
):
    handover = tmp_path / "handovers" / "a b-ROTATION-HANDOVER.md"
    aside(
        spool, gate=HandoverRequest(rotation_id="gate", path=str(handover), target_tokens=1, dispatch_id=None)
    )
    assert fire(spool, tool_name=tool, tool_input=given).get("permissionDecision") == (
        "deny" if denied else None
    )
    handover.parent.mkdir()
    handover.write_text("# Handover")
    assert fire(spool, tool_name=tool, tool_input=given) == {}
