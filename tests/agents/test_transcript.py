import json
from pathlib import Path

import pytest

from vnxd import agents
from vnxd.agents.claude.transcript import Transcript
from vnxd.agents.transcripts.source import Source
from vnxd.core.model.readings import Compaction
from vnxd.core.model.values import Usage

SAMPLES = Path(__file__).parent / "samples/claude"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


def read(path, **options):
    transcript = Transcript(path, **options)
    transcript.advance()
    return transcript


def response(identity, context, output=5, text="", **row):
    usage = {"input_tokens": context, "output_tokens": output} | row.pop("usage", {})
    message = {"id": identity, "model": "m", "usage": usage, "content": [{"type": "text", "text": text}]}
    return json.dumps({"type": "assistant", "message": message} | row) + "\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session.jsonl"


@pytest.mark.parametrize("name", EXPECTED)
def test_recorded_transcripts_give_their_scripted_context(name):
    assert read(SAMPLES / name).context_tokens == EXPECTED[name]["context_tokens"]


def test_a_message_split_over_four_lines_is_spent_once():
    usage = read(SAMPLES / "1-split-message.jsonl").usage
    assert usage.total - usage.output == 30_000 + 31_000


def test_a_compaction_makes_the_size_unknown_and_says_what_it_was():
    assert read(SAMPLES / "3a-just-compacted.jsonl").compactions == (Compaction("manual", 140_050),)


def test_a_subagent_adds_to_spend_and_not_to_context(path):
    parent, child = SAMPLES / "4a-subagent-parent.jsonl", SAMPLES / "4b-subagent-child.jsonl"
    path.write_bytes(parent.read_bytes())
    (path.parent / "session/subagents").mkdir(parents=True)
    (path.parent / "session/subagents/agent-1.jsonl").write_bytes(child.read_bytes())
    both = read(path)
    assert (both.context_tokens, both.usage) == (27_000, read(parent).usage + read(child).usage)


@pytest.mark.parametrize("name", EXPECTED)
def test_reading_in_pieces_gives_the_same_figures(path, name):
    data, piecemeal = (SAMPLES / name).read_bytes(), Transcript(path)
    with path.open("wb", buffering=0) as file:
        for start in range(0, len(data), 331):
            file.write(data[start : start + 331])
            piecemeal.advance()
    whole = read(SAMPLES / name)
    assert (piecemeal.usage, piecemeal.context_tokens, piecemeal.text) == (
        whole.usage,
        whole.context_tokens,
        whole.text,
    )


def test_what_has_been_read_is_not_read_again(path):
    path.write_text(response("a", 100))
    transcript = read(path)
    path.write_text(response("x", 999) + response("b", 200))
    transcript.advance()
    assert transcript.usage == Usage(input=300, output=10)


def test_the_last_line_of_a_response_has_its_final_output(path):
    path.write_text(response("a", 100, output=1) + response("a", 100, output=70))
    assert read(path).usage == Usage(input=100, output=70)


@pytest.mark.parametrize(("kind", "seconds"), [("5m", 300), ("1h", 3600)])
def test_the_caches_lifetime_is_that_of_the_latest_write(path, kind, seconds):
    def line(identity, written):
        usage = {
            "input_tokens": 5,
            "cache_creation_input_tokens": written,
            "cache_creation": {f"ephemeral_{kind}_input_tokens": written},
        }
        message = {"id": identity, "model": "m", "content": [], "usage": usage}
        return json.dumps({"type": "assistant", "timestamp": "2026-01-01T00:00:00Z", "message": message})

    path.write_text(f"{line('a', 900)}\n{line('b', 0)}\n")
    assert read(path).cache_seconds == seconds


def test_a_response_in_iterations_has_the_context_of_the_last(path):
    iterations = [
        {"type": "message", "input_tokens": 90},
        {"type": "message", "input_tokens": 110},
        {"type": "advisor_message", "input_tokens": 7},
    ]
    path.write_text(response("a", 200, usage={"iterations": iterations}))
    assert (read(path).context_tokens, read(path).usage.input) == (110, 207)  # The adviser is paid too.


def test_odd_lines_are_passed_over_and_half_a_surrogate_loses_nothing(path):
    odd = 'junk\n[]\n{"type": "assistant", "message": 3}\n'
    path.write_text(odd + response("a", 100, text="cut \ud83d") + response("sub", 999, isSidechain=True))
    transcript = read(path)
    assert (transcript.context_tokens, transcript.text, transcript.usage.input) == (100, "cut \ufffd", 1099)


def test_a_missing_transcript_or_missing_usage_is_unknown_not_zero(path):
    assert read(path).context_tokens is None
    path.write_text(response("a", 0, output=0))
    assert read(path).context_tokens is None


def test_a_resumed_session_does_not_spend_its_past_again(path):
    path.write_text(
        response("a", 100, timestamp="2020-01-01T00:00:00Z")
        + response("b", 150, timestamp="2030-01-01T00:00:00Z")
    )
    assert read(path, since=1_800_000_000).usage.input == 150


def test_a_denied_call_is_not_recalled_as_work_done():
    found = agents.get("claude").recollect(SAMPLES / "5a-rotation-before-clear.jsonl", None)
    assert (found.commands, found.files) == ([], ["/home/user/project/.vnxd/handover.md"])


def line(kind, second, content, identity=None, **row):
    message = {"id": identity, "model": "m", "usage": {"input_tokens": 9}, "content": content}
    stamp = f"2026-01-01T00:{second // 60:02}:{second % 60:02}Z"
    return json.dumps({"type": kind, "timestamp": stamp, "message": message} | row) + "\n"


def test_only_a_response_with_something_to_say_is_a_turn(path):
    said = [{"type": "text", "text": "Hello"}]
    path.write_text(
        line("assistant", 0, [{"type": "thinking"}], "thinks")
        + line("assistant", 0, [{"type": "tool_use"}], "calls")
        + line("assistant", 0, [{"type": "text", "text": "\n"}], "blank")
        + line("assistant", 0, said, "split") * 2
        + line("assistant", 0, said, "subagent", isSidechain=True)
        + line("assistant", 0, said, "plain")
    )
    assert (read(path).turns, read(path).own_bytes) == (2, path.stat().st_size)


def test_response_time_leaves_out_tools_people_and_earlier_dispatches(path):
    call, result = [{"type": "tool_use"}], [{"type": "tool_result"}]
    path.write_text(
        line("user", 0, "[vnxd #1: dispatch earlier]")
        + line("assistant", 90, call, "slow")
        + line("user", 600, "[vnxd #2: dispatch job]")
        + line("assistant", 601, [{"type": "thinking"}], "first")
        + line("assistant", 604, call, "first")
        + line("user", 900, result)
        + line("assistant", 902, call, "second")
    )
    assert read(path).response_seconds == 3


def call_and_result(tool, **fields):
    """Build the two lines of one call. `fields` are those of its result's line."""
    use = {"type": "tool_use", "id": "c1", "name": tool, "input": {"file_path": "/work/a.py"}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "The text", "is_error": bool(fields)}
    return [
        json.dumps({"type": "assistant", "message": {"id": "r1", "content": [use]}}) + "\n",
        json.dumps({"type": "user", "message": {"content": [result]}} | fields) + "\n",
    ]


@pytest.mark.parametrize("order", [list, reversed], ids=["call first", "result first"])
@pytest.mark.parametrize(
    ("kind", "source", "by", "unasked"),
    [
        ("permission-rule", "config", None, "The text"),
        ("permission-rule", None, None, "The text"),
        ("automode-unavailable", None, None, "The text"),
        ("permission-rule", "hook", "hook", ""),
        ("user-rejected", "user_reject", "person", ""),
        ("user-rejected", None, "person", ""),
    ],
)
def test_a_refusal_is_put_down_to_whoever_made_it(path, order, kind, source, by, unasked):
    decision = source and {"decision": "reject", "source": source}
    path.write_text(
        "".join(order(call_and_result("Write", toolDenialKind=kind, permissionDecision=decision)))
    )
    [end] = read(path).call_ends
    assert (end.call.tool, end.allowed, end.by, end.unasked) == ("Write", False, by, unasked)


def test_a_result_that_is_written_ahead_of_its_call_gives_the_same_events():
    lines = call_and_result("Read")
    called, returned = Source("".join(lines).encode())
    assert returned.effects
    assert list(Source("".join(reversed(lines)).encode())) == [called, returned]


def test_a_result_whose_call_is_not_in_the_log_is_still_counted():
    prompt = json.dumps({"type": "user", "message": {"content": "Go on"}})
    events = Source((call_and_result("Read")[1] + prompt).encode())
    assert [each.text for each in events] == ["The text", "Go on"]
