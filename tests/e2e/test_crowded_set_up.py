"""The whole loop on the real Claude Code, for a subscriber who has much of their own set up."""

import json
import sys
import time

import pytest

from tests.support.api.quota import FIVE_HOUR
from tests.support.clis import refuse_prompts, send_back_once_a_turn, set_claude, subscribe
from tests.support.project import ONE_ROTATION, steps
from vnxd.sim import model
from vnxd.sim.model import Reply

MCP_SERVER = """\
import json, sys
for request in map(json.loads, sys.stdin):
    answers = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "mine", "version": "1"}},
        "tools/list": {"tools": [{"name": "look_up", "inputSchema": {"type": "object"}}]},
    }
    if "id" in request:
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": answers.get(request["method"], {})}
        print(json.dumps(reply), flush=True)
"""


def crowd(claude):
    send_back_once_a_turn(claude)
    refuse_prompts(claude, {"dispatch short": ["exit"], ": bootstrap": ["json"]})
    set_claude(claude, statusLine={"type": "command", "command": "echo MY OWN LINE"})
    bindings = [{"context": "Chat", "bindings": {"enter": "chat:newline", "ctrl+s": "chat:submit"}}]
    (claude.claude_dir / "keybindings.json").write_text(json.dumps({"bindings": bindings}))
    state = claude.claude_dir / ".claude.json"
    servers = {"mcpServers": {"mine": {"command": sys.executable, "args": ["-c", MCP_SERVER]}}}
    state.write_text(json.dumps(json.loads(state.read_text()) | servers))
    claude.api.respond = lambda messages: (
        Reply(model.Conversation(messages).context_tokens, text="That is all.")
        if "HOOK:" in messages[-1].text
        else model.respond(messages)
    )


@pytest.mark.slow
def test_two_workers_get_through_a_rotation_and_a_limit_with_nobody_called(claude):
    quota = subscribe(claude)
    crowd(claude)
    claude.start(2, rotation={"warn_pct": 30, "rotate_pct": 35, "hard_pct": 40})

    claude.drop("long", f"sim: {ONE_ROTATION}", terminal="T1", pin=True)
    claude.drop("short", "sim: steps=2 log=short", terminal="T2", pin=True)
    claude.receipt("dispatch_completed", 2)
    resets_at = quota.exhaust(FIVE_HOUR, resets_in=8)
    late = claude.finish("late", "sim: steps=1 log=late", terminal="T2", pin=True)

    assert (late["reported"], time.time() >= resets_at) == ("done", True)
    assert claude.receipts("terminal_limited", reason="usage_limit", dispatch_id="late")
    assert claude.receipt("rotation_completed", dispatch_id="long")["handover_source"] == "agent"
    assert [claude.steps(log) for log in ("steps", "short", "late")] == [
        steps("long", 5),
        steps("short", 2),
        steps("late", 1),
    ]
    assert {each["purpose"] for each in claude.receipts("prompt_refused")} == {"dispatch", "bootstrap"}
    troubles = {"terminal_waiting", "terminal_crashed", "validation_failed", "dispatch_held"}
    assert not troubles & set(claude.events())
    assert "MY OWN LINE" in claude.screen("T2")
    assert any("mcp__mine__look_up" in each.raw for each in claude.api.exchanges)
    assert claude.api.prompts("HOOK:")
