"""Codex's rollouts and Gemini's chat files."""

import json
from pathlib import Path

import pytest

from vnxd import agents
from vnxd.agents.codex.rollout import Rollout
from vnxd.agents.gemini.chat import Chat
from vnxd.core.model.readings import Compaction, Outcome
from vnxd.core.model.values import Usage

SAMPLES = Path(__file__).with_name("samples")
LOGS = {"codex": Rollout, "gemini": Chat}
EXPECTED = {
    f"{provider}/{name}": figures
    for provider in LOGS
    for name, figures in json.loads((SAMPLES / provider / "expected.json").read_text()).items()
}


def read(name, path=None):
    log = LOGS[name.partition("/")[0]](path or SAMPLES / name)
    log.advance()
    return log


def extended(name, tmp_path, *rows):
    path = tmp_path / "log.jsonl"
    path.write_text((SAMPLES / name).read_text() + "".join(json.dumps(row) + "\n" for row in rows))
    return read(name, path)


@pytest.mark.parametrize("name", EXPECTED)
def test_recorded_logs_give_their_expected_count_however_they_arrive(name, tmp_path):
    figures, data, path = EXPECTED[name], (SAMPLES / name).read_bytes(), tmp_path / "log.jsonl"
    window = figures.get("model_context_window") or figures["window"]
    expected = figures.get("input_tokens", figures.get("context_tokens", window))
    whole, piecemeal = read(name), read(name, path)

    for at in range(0, len(data), 211):
        with path.open("ab") as file:
            file.write(data[at : at + 211])
        piecemeal.advance()

    assert (whole.context_tokens, whole.window) == (expected, window)
    assert (piecemeal.context_tokens, piecemeal.usage) == (expected, whole.usage)


def test_spend_is_each_response_once_and_a_compaction_keeps_it():
    assert read("codex/tools.jsonl").usage == Usage(input=259_500, output=200, cache_read=259_500)
    assert read("gemini/tools.jsonl").usage == Usage(input=607_500, output=280, cache_read=607_500)
    assert read("gemini/just-compressed.jsonl").usage.total == 210_140
    assert read("gemini/just-compressed.jsonl").compactions == (Compaction("auto", 110_000),)
    assert read("codex/just-compacted.jsonl").compactions == (Compaction("manual", 100_000),)


def test_a_compaction_by_hand_does_not_replace_the_answer_before_it():
    assert read("codex/just-compacted.jsonl").end.message == "MOCK-DONE 100000"


@pytest.mark.parametrize(
    ("info", "outcome"),
    [
        ("usage_limit_exceeded", Outcome.USAGE_LIMIT),
        ({"response_too_many_failed_attempts": {"http_status_code": 429}}, Outcome.USAGE_LIMIT),
        ({"http_connection_failed": {"http_status_code": 401}}, Outcome.LOGIN),
        ("context_window_exceeded", Outcome.CONTEXT_FULL),
        ("something_new", Outcome.API_ERROR),
    ],
)
def test_a_failed_turn_of_codex(tmp_path, info, outcome):
    limits = {"primary": {"used_percent": 100.0, "resets_at": 1_800_000_000}, "secondary": None}
    payloads = (
        {"type": "token_count", "info": None, "rate_limits": limits},
        {"type": "task_complete", "error": {"message": "No.", "codex_error_info": info}},
    )
    rows = ({"timestamp": "2026-12-25T09:00:00Z", "type": "event_msg", "payload": each} for each in payloads)

    log = extended("codex/tools.jsonl", tmp_path, *rows)

    assert (log.end.outcome, log.context_tokens) == (outcome, 170_000)
    assert log.end.resets_at_utc == (1_800_000_000 if outcome is Outcome.USAGE_LIMIT else None)


@pytest.mark.parametrize(
    ("operation", "tokens"),
    [
        ({"$rewindTo": "ca27c821-5244-4cda-b47b-460965abd3b2"}, 12_000),
        ({"$patch": {"removeIds": ["4e56995e-c655-4d02-8921-57f6892d2afc"]}}, 401_000),
        ({"$rewindTo": "no such message"}, 402_000),
        (["a line", "of another shape"], 402_000),
    ],
)
def test_geminis_context_is_that_of_the_last_message_that_stands(tmp_path, operation, tokens):
    log = extended("gemini/tools.jsonl", tmp_path, operation)

    assert (log.context_tokens, log.compactions) == (tokens, ())
    assert log.usage == read("gemini/tools.jsonl").usage


@pytest.mark.parametrize(
    ("provider", "commands"), [("codex", ["echo hi", "(failed) false"]), ("gemini", ["echo hi", "echo two"])]
)
def test_the_work_is_recollected_and_a_command_that_was_cut_off_is_unfinished(tmp_path, provider, commands):
    sample, cut = SAMPLES / provider / "tools.jsonl", tmp_path / "cut.jsonl"
    lines = sample.read_text().splitlines(keepends=True)
    first_call = next(at for at, line in enumerate(lines) if '"function_call"' in line or "toolCalls" in line)
    cut.write_text("".join(lines[: first_call + 1]))

    whole, partial = (agents.get(provider).recollect(path, None) for path in (sample, cut))

    assert (whole.commands, whole.unfinished, len(whole.requests)) == (commands, [], 2)
    assert (partial.commands, partial.unfinished) == ([], ["echo hi"])


def test_a_compression_is_one_event_though_it_quotes_and_copies_the_dispatch(tmp_path):
    opening = "[vnxd #5: dispatch job]"
    rows = (
        {"id": "a", "type": "user", "content": f"<state_snapshot>The task was {opening}</state_snapshot>"},
        {"id": "b", "type": "user", "content": opening},
        {"$patch": {"removeIds": []}},
    )

    log = extended("gemini/tools.jsonl", tmp_path, *rows)

    assert (log.compactions, log.context_tokens, log.acknowledged) == (
        (Compaction("auto", 402_000),),
        None,
        [],
    )
    assert agents.get("gemini").recollect(log.main.path, "job").commands == ["echo hi", "echo two"]
