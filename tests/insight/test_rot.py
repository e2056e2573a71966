"""The report's figures, the files that it takes, and the command."""

import codecs
import io
import json
import os
import tracemalloc

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.project import REPOSITORY
from tests.support.talk import ClaudeLog, call, counts, neutral, read, run, say
from vnxd import insight
from vnxd.cli.group import cli
from vnxd.core.errors import VnxdError
from vnxd.insight import analysis, example, waste

SAMPLES = REPOSITORY / "tests/agents/samples"
TWICE = json.loads(neutral(say("user", "Café?"), read(), read()))


def vnxd(*arguments, **options):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, **options)


def adds_up(report):
    assert report.live_tokens + report.rot_tokens == report.total_tokens
    assert sum(each.tokens for each in report.categories.values()) == report.rot_tokens
    assert sum(each.count for each in report.categories.values()) <= report.entries
    assert sum(each.tokens for each in report.top_offenders) <= report.rot_tokens
    assert (
        min(report.live_tokens, report.unlogged_tokens, report.pending_tokens, report.overhead_tokens or 0)
        >= 0
    )
    assert round(report.live_pct + report.rot_pct, 1) == 100
    if report.context_tokens:
        assert report.overhead_tokens + report.total_tokens == report.context_tokens + report.pending_tokens


paths, texts = st.sampled_from("ab"), st.sampled_from(["", "é", "one\ntwo", "word_1 " * 600, "word_1"])
parts = st.one_of(
    st.builds(read, paths, st.integers(1, 9), st.integers(1, 900), st.sampled_from("xy")),
    st.builds(call, st.sampled_from(["edit", "grep", "todo", "agent"]), texts, st.booleans(), path=paths),
    st.builds(run, st.sampled_from(["ls", "make", "cat a", "echo > b"]), texts),
    st.builds(say, st.sampled_from(["user", "tool", "reminder", "summary"]), texts),
    st.builds(say, st.just("assistant"), texts, context_tokens=st.integers(-1, 300_000)),
)


@settings(max_examples=150)
@given(st.lists(parts, max_size=20))
def test_the_totals_always_add_up(session):
    transcript = neutral(*session, say("user", "And so?" * 10))
    adds_up(insight.analyse(transcript))
    adds_up(insight.analyse(transcript, strict=True))
    for loss in insight.compaction_losses(transcript).losses:
        assert loss.files.before >= loss.files.dropped == len(loss.files.items)


@pytest.mark.parametrize("provider", ["claude", "codex", "gemini"])
def test_every_sample_is_recognised_and_agrees_with_the_daemons_count(provider):
    from vnxd.agents.claude.transcript import Transcript
    from vnxd.agents.codex.rollout import Rollout
    from vnxd.agents.gemini.chat import Chat

    for path in (SAMPLES / provider).glob("*.jsonl"):
        report, log = (
            insight.analyse(path),
            {"claude": Transcript, "codex": Rollout, "gemini": Chat}[provider](path),
        )
        log.advance()
        adds_up(report)
        assert (report.format, report.unreadable_lines) == (provider, 0)
        assert report.compactions == len(log.compactions)
        if path.stem != "window-exceeded":
            assert report.context_tokens == (None if "just-compa" in path.stem else log.context_tokens), path


def growing(requests=10):
    """Each read is 6,000 bytes, which its tokeniser makes 2,000 tokens, on top of a fixed 20,000."""
    log = ClaudeLog()
    for number in range(requests):
        log.call("Read", {"file_path": "a"}, "x" * 5984, tokens=20_000 + 2000 * number)
    log.answer("Done", tokens=20_000 + 2000 * requests)
    return bytes(log)


def test_the_estimates_are_fitted_to_the_real_usage_and_the_overhead_is_apart():
    report = insight.analyse(growing())
    assert (report.overhead_tokens, report.context_tokens, report.scale) == (20_000, 40_000, 1.333)
    assert report.categories["duplicate_read"] == insight.Category(count=9, tokens=18_000, pct=90.0)


@pytest.mark.parametrize(
    ("terms", "rotation", "compaction"),
    [
        ({}, 45, 64),
        ({"rotate_tokens": 41_000}, 1, 64),
        ({"rotate_pct": 10}, 0, 64),
        ({"model": "claude-opus-5-6"}, 110, 164),
        ({"model": "gemini-3-pro"}, 110, 243),
        ({"model": "mystery", "window": 100_000}, 13, None),
    ],
)
def test_the_turns_that_are_left_go_by_the_present_rate(terms, rotation, compaction):
    report = insight.analyse(growing(), **terms)
    assert report.tokens_per_turn == 2000
    assert (report.turns_until_rotation, report.turns_until_compaction) == (rotation, compaction)


def test_a_forecast_comes_with_its_range():
    assert insight.analyse(growing()).turns_until_rotation_range == (18, 113)
    assert insight.analyse(growing(), rotate_pct=10).turns_until_rotation_range == (0, 0)
    assert "in about 45 turns (likely 18 to 113)" in vnxd("rot", "-", input=growing()).stdout


def test_one_burst_of_reading_is_not_taken_for_the_sessions_pace():
    log = ClaudeLog()
    for tokens in (20_000, 60_000, 60_800, 61_500):
        log.answer("Next.", tokens)
    assert 30 < insight.analyse(bytes(log)).turns_until_rotation < 70


def test_what_is_unknown_is_not_made_up():
    report = insight.analyse(neutral(read()))
    assert (report.context_tokens, report.overhead_tokens, report.scale, report.turns_until_rotation) == (
        None,
    ) * 4
    with pytest.raises(VnxdError, match="window of the model mystery"):
        insight.analyse(growing(), model="mystery")


def test_the_chat_formats_of_openai_and_anthropic_are_read_as_well():
    function = {"name": "read_file", "arguments": '{"path": "a"}'}
    openai = [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "text"},
    ]
    anthropic = [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "2", "name": "Read", "input": {"path": "a"}}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "2", "content": [{"text": "text"}]}],
        },
    ]
    assert counts(neutral(openai, anthropic)) == {"duplicate_read": 1}


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(TWICE, indent=2).replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + json.dumps(TWICE, ensure_ascii=False).encode(),
        json.dumps(TWICE).encode("utf-16"),
        json.dumps(TWICE).encode("utf-32"),
        "\n".join(map(json.dumps, TWICE)).encode("utf-8-sig"),
        json.dumps({"model": "m", "messages": TWICE}).encode(),
        "\n\n".join(map(json.dumps, TWICE)).encode(),
        "\r\n".join(map(json.dumps, TWICE)).encode("utf-16"),
        json.dumps([*say("user", "x" * 3_000_000), *TWICE]).encode(),
    ],
    ids=["crlf", "bom", "utf-16", "utf-32", "bom lines", "wrapped", "lines", "utf-16 lines", "long"],
)
def test_a_list_is_read_however_it_was_saved(data):
    file = io.BytesIO(data)
    report = insight.analyse(file)
    assert (report.categories["duplicate_read"].count, report.unreadable_lines) == (1, 0)
    assert not file.closed


def test_cut_and_odd_lines_are_counted_and_the_rest_is_judged():
    first, *rest = growing(3).splitlines(keepends=True)
    odd = [b"not json\n", b"[1]\n", b'{"type": "user"}\n', b'{"type": "new-kind"}\n', b"\n"]
    report = insight.analyse(b"".join([first, *odd, *rest])[:-9])
    assert (report.unreadable_lines, report.first_unreadable_lines) == (4, [2, 3, 4, 12])
    assert report.categories["duplicate_read"].count == 2
    assert insight.analyse(json.dumps([*TWICE, 7, *TWICE]).encode()[:-20]).unreadable_lines == 2


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"Dear diary",
        b"[]",
        b"[1, 2]",
        b'{"name": "x"}',
        bytes(range(256)) * 9,
        b"[" * 100_000,
        neutral(say("user", "")),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_transcript_is_an_error_and_never_0_percent(data):
    with pytest.raises(insight.NoTranscript, match="cannot"):
        insight.analyse(data)


def test_the_ledger_a_directory_and_a_missing_file_are_errors_too(tmp_path):
    for path in (REPOSITORY / "ledger/v1/home/ledger/receipts.ndjson", tmp_path, tmp_path / "gone"):
        with pytest.raises(insight.NoTranscript, match=str(path)):
            insight.analyse(path)


def test_memory_does_not_grow_with_a_log_that_no_window_could_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "STRETCH_BYTES", 2**20)
    (tmp_path / "long").write_bytes(growing(2000))
    tracemalloc.start()
    report = insight.analyse(tmp_path / "long")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    adds_up(report)
    assert report.categories["duplicate_read"].count == 2000 - report.stretches
    assert peak < os.path.getsize(tmp_path / "long") / 2


def test_the_demo_has_rot_of_every_kind_and_the_threshold_sets_the_exit_code():
    report = json.loads(vnxd("rot", "--demo", "--strict", "--json").stdout)
    assert [key for key, each in report["categories"].items() if each["count"]] == list(waste.MEANINGS)
    assert vnxd("rot", "--demo", "--strict", "--threshold", report["rot_pct"]).exit_code == 0
    above = vnxd("rot", "-", "--threshold", "10%", "--markdown", input=example.transcript())
    assert above.exit_code == 1
    assert "| duplicate_read | 1 |" in above.stdout
    assert "heuristic" in above.stdout


@pytest.mark.parametrize(
    "words",
    [
        "x --demo",
        "--demo --json --markdown",
        "--demo --threshold 101",
        "--port 1",
        "--demo --strict --compactions",
    ],
)
def test_options_that_do_not_go_together_are_refused(words):
    assert vnxd("rot", *words.split()).exit_code == 2


def test_with_no_argument_it_takes_the_newest_transcript_that_has_a_conversation(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    with pytest.raises(VnxdError, match="--demo"):
        vnxd("rot")
    for age, (name, data) in enumerate({"a/empty": b"", "b/new": growing(2), "a/old": growing(5)}.items()):
        path = tmp_path / f"projects/{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        os.utime(path, (0, 1000 - age))
    done = vnxd("rot", "--json")
    assert "b/new.jsonl" in done.stderr
    assert json.loads(done.stdout)["context_tokens"] == 24_000


def test_text_from_a_transcript_stays_text():
    transcript = neutral(*[call("grep", pattern="[red]\x1b]0;x\x07|<b>![i](http://x)")] * 2)
    assert "[red]\\x1b]0;x\\x07|<b>" in vnxd("rot", "-", input=transcript).stdout
    assert r"\|\<b\>\!\[i\](http\://x)" in vnxd("rot", "-", "--markdown", input=transcript).stdout


def test_a_handover_is_rebuilt_from_a_dead_sessions_transcript(tmp_path):
    work = [
        say("user", "Port the parser."),
        call("edit", path="p.py"),
        call("todo", todos=["Port the lexer"]),
    ]
    (tmp_path / "dead.json").write_bytes(neutral(*work, run("make")[:1]))
    vnxd("handover", "--from", tmp_path / "dead.json", "--workspace", tmp_path, "-o", tmp_path / "out.md")
    text = (tmp_path / "out.md").read_text()
    for words in ("> Port the parser.", "- p.py", "- Port the lexer", "whether it took effect: make"):
        assert words in text
    with pytest.raises(insight.NoTranscript):
        vnxd("handover", "--from", tmp_path / "out.md", "-o", tmp_path / "out.md")
    assert (tmp_path / "out.md").read_text() == text
