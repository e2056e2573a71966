"""Validation, nudges, `/handoff`, rule files and T0 on the real Claude Code, judged by what its API got."""

from pathlib import Path

from vnxd.sim import model

ALONE = {"workers": 0, "orchestrator": True}


def say(claude, words):
    """Prompt T0 as a person, and return the request that this led to."""
    claude.until(lambda: claude.terminal("T0")["state"] in ("idle", "rotating"))
    recorded = len(claude.receipts("usage_recorded", terminal="T0"))
    claude.type(words, name="T0")
    claude.receipt("usage_recorded", count=recorded + 1, terminal="T0")
    return claude.api.prompts(words)[0]


def test_a_question_is_marked_by_a_check_and_each_new_session_gets_the_rules_as_they_are_then(claude):
    answers = ["From main.", "From stable."]

    def respond(messages):
        if "Which branch" in messages[-1].text:
            return model.Reply(20_000, text=answers.pop(0))
        return model.respond(messages)

    claude.api.respond = respond
    (claude.root / "RULES.md").write_text("Never deploy on Friday.")
    claude.start(
        1,
        rules={"files": ["RULES.md"]},
        validation={"prompt": "Which branch do we release from?", "check": "mark"},
        checks={"mark": {"command": "grep -q stable && echo 0.9 || echo 0.5", "score": "output"}},
    )
    claude.finish("first", "sim: steps=0")
    claude.finish("second", "sim: steps=0")
    assert len(claude.api.prompts("Never deploy on Friday.")) == 1

    (claude.root / "RULES.md").write_text("Never deploy at all.")
    claude.run("rotate", "T1")

    assert (claude.receipt("validation_failed")["score"], claude.receipt("rotation_completed")["score"]) == (
        0.5,
        0.9,
    )
    asked = claude.api.prompts("Which branch")
    assert len({each.session_id for each in asked}) == 2
    assert all("Never deploy at all." in each.prompt and "Friday" not in each.raw for each in asked)


def test_one_person_is_nudged_once_at_each_tier_and_hands_off_in_the_same_window(claude):
    claude.start(0, fleet=ALONE, rotation={"mode": "nudge"}, nudge={"gentle_turns": 2, "strong_turns": 4})
    session, pane = claude.terminal("T0")["session_id"], claude.tmux("list-panes", "-a", "-F", "#D")

    requests = [say(claude, f"Question {number}").raw for number in range(6)]

    assert [each.count("suggest `/handoff`") for each in requests] == [0, 0, 1, 1, 1, 1]
    assert [each.count("urge your user") for each in requests] == [0, 0, 0, 0, 1, 1]
    assert claude.terminal("T0")["session_id"] == session

    claude.type("/handoff", name="T0")

    completed = claude.receipt("rotation_completed")
    assert (completed["reason"], completed["handover_source"], completed["score"]) == ("manual", "agent", 1)
    fresh = say(claude, "And now?").raw
    assert "Run the next step." in fresh
    assert fresh.count("Question 0") == fresh.partition("What Your User Typed")[2].count("Question 0") == 1
    assert "suggest `/handoff`" not in fresh
    assert claude.tmux("list-panes", "-a", "-F", "#D") == pane


def test_handoff_needs_no_permission_of_the_users(claude):
    claude.start(0, fleet=ALONE, agent={"args": []})
    say(claude, "Hello")
    claude.type("/handoff", name="T0")
    claude.receipt("rotation_completed")
    assert not claude.receipts("terminal_waiting")


def test_a_long_transcript_is_a_nudge_that_rides_on_a_tool_call(claude):
    claude.start(1, rotation={"mode": "nudge"}, nudge={"gentle_size": "1KB"})
    claude.slow_to_answer(1, "suggest `/handoff`")
    claude.finish("job", "sim: steps=3")
    assert claude.receipt("nudge_issued")["reason"] == "size"
    assert claude.api.exchanges[-1].raw.count("suggest `/handoff`") == 1


def test_t0_is_told_how_to_dispatch_and_what_has_finished(claude):
    claude.start(1, fleet={"orchestrator": True})
    first = say(claude, "Good morning").raw
    claude.finish("schema", "sim: steps=0")
    second = say(claude, "Any news?").raw
    third = say(claude, "Anything else?").raw

    assert [each.count("You are T0, the orchestrator") for each in (first, second, third)] == [1, 1, 1]
    assert [each.count("schema completed: Simulated 0 steps") for each in (first, second, third)] == [0, 1, 1]


def test_t0_at_500k_finishes_its_turn_but_queues_nothing_until_it_has_written_a_handover(claude):
    add = model.Call("Bash", {"command": "vnxd add --id planned 'sim: steps=0'"})

    def respond(messages):
        spoken = [each.text for each in messages if each.kind == "user"]
        if "<handover>" in "".join(spoken):  # It quotes the prompts below.
            return model.respond(messages)
        if "Plan it" not in "".join(spoken):
            return (
                model.Reply(410_000, text="Hello.") if "Think" in "".join(spoken) else model.respond(messages)
            )
        reply = model.respond(messages)
        if "[vnxd #" in spoken[-1] or messages[-1].kind == "error":
            return model.Reply(501_000, reply.text, reply.call)
        done = sum(each.kind == "result" for each in messages)
        if done == 1:
            claude.receipt("orchestrator_gated")
        calls = [model.Call("Bash", {"command": f"touch {name}"}) for name in ("before", "after")] + [
            add,
            add,
        ]
        return model.Reply(501_000, text="Planned.", call=calls[done] if done < len(calls) else None)

    claude.api.respond = respond
    claude.start(1, fleet={"orchestrator": True}, agent={"model": ""})
    say(claude, "Think hard")
    assert claude.receipt("nudge_issued")["context_tokens"] == 410_000

    assert "suggest `/handoff`" in say(claude, "Plan it").raw

    gate = claude.receipt("orchestrator_gated")
    completed = claude.receipt("rotation_completed", terminal="T0")
    last = [each for each in claude.api.exchanges if each.session_id == gate["session_id"]][-1]
    [denial] = [each.text for each in last.messages if each.kind == "error"]
    assert "queue no more work until it has written a handover" in denial
    assert (claude.root / "after").exists()
    assert "## Next Steps" in Path(gate["handover_path"]).read_text()
    assert claude.receipt("dispatch_completed", dispatch_id="planned")["terminal"] == "T1"
    assert completed["context_tokens_before"] == 501_000
