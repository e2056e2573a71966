"""The main job on the real Claude Code, judged by what its API received."""

import json
from datetime import datetime
from itertools import pairwise

import jsonschema
import pytest

from tests.support.project import REPOSITORY
from vnxd.sim import model


def seconds(receipt):
    return datetime.fromisoformat(receipt["timestamp"]).timestamp()


def rotations(project):
    """Each rotation's first and last receipt, having checked that none began inside another."""
    marks = [
        each
        for each in project.receipts()
        if each["event_type"] in ("rotation_started", "rotation_completed")
    ]
    pairs = list(zip(marks[::2], marks[1::2], strict=True))
    for start, end in pairs:
        assert (start["event_type"], end["event_type"]) == ("rotation_started", "rotation_completed")
        assert start["rotation_id"] == end["rotation_id"]
    return pairs


@pytest.mark.slow
@pytest.mark.parametrize("strict", [False, True], ids=["default", "strict_cooldown"])
def test_twenty_dispatches_over_four_workers(claude, strict):
    cooldown = 4
    # The hard limit is out of reach, so that every rotation is one that the cooldown governs.
    claude.start(
        4,
        agent={"model": "claude-opus-5-6", "context_window": 800_000},
        rotation={"cooldown": cooldown, "strict_cooldown": strict, "rotate_pct": 12, "hard_pct": 90},
    )
    names = [f"job-{number:02}" for number in range(20)]
    for name in names:
        claude.drop(name, f"Task {name}. sim: steps=2 tokens=15000 log=steps")
    claude.run("wait")
    claude.settle()

    for name in names:
        assert len(claude.api.prompts(f"Task {name}.")) == 1
        assert [each["event_type"] for each in claude.receipts(dispatch_id=name, final=True)] == [
            "dispatch_completed"
        ]
    assert sorted(claude.steps()) == sorted(f"step {step} of {name}" for name in names for step in (1, 2))
    assert {each["terminal"] for each in claude.receipts("dispatch_completed")} == {"T1", "T2", "T3", "T4"}

    spans = rotations(claude)
    assert len(spans) >= 4
    for (_, end), (start, _) in pairwise(spans):
        if seconds(start) - seconds(end) < cooldown - 0.01:
            asked = claude.receipts("handover_requested", rotation_id=start["rotation_id"])[0]
            assert not strict
            assert start["cooldown_override"] == "work_waiting"
            assert any(each["seq"] > asked["seq"] for each in claude.receipts("dispatch_assigned"))
    assert claude.receipts("rotation_deferred", reason="cooldown")

    assert claude.spent() == claude.api.spent()
    for done in claude.receipts("dispatch_completed"):
        own = [each for each in claude.api.exchanges if f"Task {done['dispatch_id']}." in last_prompt(each)]
        assert done["context_tokens"] == own[-1].reply.context_tokens
        assert sum(done["token_usage"].values()) == sum(sum(each.usage.values()) for each in own)

    claude.run("ledger", "verify")
    validator = jsonschema.Draft202012Validator(
        json.loads((REPOSITORY / "ledger/receipt.schema.json").read_text())
    )
    for receipt in claude.receipts():
        validator.validate(receipt)


def last_prompt(exchange):
    return next(
        each.text for each in reversed(exchange.messages) if each.kind == "user" and "[vnxd #" in each.text
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["respawn", "clear"])
def test_a_long_dispatch_crosses_the_hard_limit_twice_with_its_role(claude, method):
    skill = claude.root / ".claude/skills/backend/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: backend\ndescription: Server work\n---\nAlways use migrations.\n")
    claude.start(1, rotation={"method": method})
    instruction = "Migrate the billing module.\nsim: steps=30 tokens=11000 pace=0.3 log=steps"

    done = claude.finish("long", instruction, role="backend")

    assert done["event_type"] == "dispatch_completed"
    assert claude.steps() == [f"step {number} of long" for number in range(1, 31)]
    spans = rotations(claude)
    assert [(start["reason"], start["method"]) for start, _ in spans] == [("hard_limit", method)] * 2
    assert spans[1][0]["cooldown_override"] == "hard"
    for _, end in spans:
        received = [each for each in claude.api.exchanges if each.session_id == end["session_id"]]
        written = next(
            each.reply.call.input["content"]
            for each in claude.api.exchanges
            if each.reply.call and each.reply.call.input.get("file_path") == end["handover_path"]
        )
        assert written.strip() in received[0].prompt
        assert [each.kind for each in received[0].messages if each.kind != "user"] == []
        assert instruction in received[1].prompt
        assert "Always use migrations." in received[1].prompt
    assert claude.spent() == claude.api.spent() == done["dispatch_usage"]
    assert not claude.receipts("context_compacted")


@pytest.mark.parametrize(
    ("agent", "window", "compacts_at"),
    [({"model": ""}, 400_000, 367_000), ({"model": "claude-sonnet-4-6"}, 200_000, 167_000)],
    ids=["default-1M", "200k"],
)
class TestCompaction:
    """One leap takes the context past the point at which the CLI compacts, before vnxd can see it."""

    def leap(self, claude, agent, compacts_at, mode):
        claude.start(1, agent=agent, rotation={"mode": mode})
        claude.finish("warm", "sim: steps=0")
        replies = model.respond

        def respond(messages):
            reply = replies(messages)
            full = (
                any(each.kind == "result" for each in messages)
                and "warm" in messages[0].text + messages[1].text
            )
            return model.Reply(compacts_at + 3000, reply.text, reply.call, 0.5) if full else reply

        claude.api.respond = respond
        claude.drop("big", "sim: steps=5 pace=0.5 log=steps")

    def test_the_cli_compacts_when_vnxd_only_observes(self, claude, agent, window, compacts_at):
        self.leap(claude, agent, compacts_at, "observe")
        # The scripted summary leaves the task out, so the agent has no result to give.
        assert claude.receipt("dispatch_held", dispatch_id="big")["reason"] == "no_result"
        assert any(each.compaction for each in claude.api.exchanges)
        assert claude.receipt("context_compacted")["context_tokens"] >= compacts_at

    @pytest.mark.slow_cases("default-1M")
    def test_rotation_comes_first(self, claude, agent, window, compacts_at):
        self.leap(claude, agent, compacts_at, "auto")
        done = claude.receipt(None, dispatch_id="big", final=True)
        assert claude.terminal()["context_window"] == window
        assert claude.receipt("rotation_started")["context_tokens"] >= compacts_at
        assert claude.receipt("rotation_completed")["handover_source"] == "agent"
        assert not any(each.compaction for each in claude.api.exchanges)
        assert not claude.receipts("context_compacted")
        assert done["event_type"] == "dispatch_completed"
        assert claude.steps() == [f"step {number} of big" for number in range(1, 6)]


@pytest.mark.slow
def test_the_default_model_is_rotated_at_65_percent_of_400k(claude):
    claude.start(1, agent={"model": ""}, rotation={"floor_pct": 100})
    assert claude.finish("under", "sim: steps=1 tokens=235000")["context_used_pct"] == 63.7
    assert claude.terminal()["band"] == "warn"
    assert claude.finish("over", "sim: steps=1 tokens=5000")["context_used_pct"] == 65.0
    assert claude.receipt("rotation_completed")["context_tokens_before"] == 260_300
    assert len(claude.receipts("handover_requested")) == 1


def test_unrelated_work_inherits_what_was_learned_but_no_next_steps(claude):
    claude.start(1)
    claude.finish("big", "sim: steps=1 tokens=115000")
    done = claude.finish("next", "sim: steps=0")

    received = next(
        each for each in reversed(claude.api.exchanges) if each.session_id == done["session_id"]
    ).raw
    assert "Each step is one echo." in received
    assert "big: completed on T1" in received
    assert "Run the next step." not in received


def test_an_agent_that_only_reads_still_hears_the_request(claude):
    (claude.root / "book.txt").write_text("words\n")

    def respond(messages):
        reply = model.respond(messages)
        if (
            "Validation token" in messages[0].text
            or (reply.call and reply.call.name == "Write")
            or not reply.call
        ):
            return reply
        reads = sum(each.kind == "result" for each in messages)
        call = model.Call("Read", {"file_path": str(claude.root / "book.txt"), "offset": reads + 1})
        return model.Reply(20_000 + 45_000 * min(reads, 3), call=call, seconds=0.3)

    claude.api.respond = respond
    claude.start(1)

    assert claude.finish("study", "sim: steps=1")["event_type"] == "dispatch_completed"
    assert claude.receipt("rotation_completed")["handover_source"] == "agent"
    assert not any(each.kind == "error" for exchange in claude.api.exchanges for each in exchange.messages)


def test_a_fresh_session_cannot_use_tools_and_is_replaced_if_it_fails_validation(claude):
    bootstraps = []

    def respond(messages):
        if "Validation token" not in messages[0].text:
            return model.respond(messages)
        if len(messages) == 1:
            bootstraps.append(messages[0].text)
        if len(bootstraps) > 1:
            return model.respond(messages)
        touch = model.Call("Bash", {"command": "touch too-early"})
        return (
            model.Reply(20_000, call=touch)
            if len(messages) == 1
            else model.Reply(20_000, text="Which token?")
        )

    claude.api.respond = respond
    claude.start(1)
    claude.run("rotate", "T1")

    completed = claude.receipt("rotation_completed")
    failed = claude.receipt("validation_failed")
    assert (failed["score"], completed["score"]) == (0, 1)
    assert failed["session_id"] != completed["session_id"]
    assert not (claude.root / "too-early").exists()
