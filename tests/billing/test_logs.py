"""`vnxd usage LOGS`, on the shapes of log that the CLIs' versions have written."""

import json
import os
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from vnxd import agents
from vnxd.billing import cache, logs
from vnxd.cli.group import cli
from vnxd.insight import bills

OPUS = "claude-opus-4-6"


def at(second):
    return f"2026-06-01T12:{second // 60:02}:{second % 60:02}Z"


def response(name, sent=1000, output=10, *, model=OPUS, second=0, sidechain=False, **usage):
    message = {"id": name, "model": model, "usage": {"input_tokens": sent, "output_tokens": output} | usage}
    return {"type": "assistant", "timestamp": at(second), "isSidechain": sidechain, "message": message}


def progress(row):
    return {"type": "progress", "timestamp": at(0), "data": {"type": "agent_progress", "message": row}}


def codex(kind, second=0, **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def tokens(sent):
    return {"input_tokens": sent, "cached_input_tokens": sent // 2, "output_tokens": sent // 100}


def count(second, last, total):
    info = {"last_token_usage": last and tokens(last), "total_token_usage": tokens(total)}
    return codex("event_msg", second, type="token_count", info=info)


def gemini(name):
    counts = {"input": 1000, "output": 6, "thoughts": 4, "cached": 400, "total": 1010}
    fields = {"id": name, "timestamp": at(0), "type": "gemini", "content": "Hello"}
    return fields | {"model": "gemini-2.5-flash", "tokens": counts}


TURN = codex("turn_context", model="gpt-5.5")
CHAT = {"sessionId": "s", "projectHash": "h"}
AN_HOUR = {"cache_creation_input_tokens": 100_000, "cache_creation": {"ephemeral_1h_input_tokens": 100_000}}
ADVICE = {"type": "advisor_message", "model": OPUS, "input_tokens": 1000}
ADVISED = response("a", 1000, 0, model="claude-haiku-4-5", iterations=[ADVICE])
REWRITE = {"$set": {"messages": [gemini("a"), gemini("b")]}}
PRIORITY = codex("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "priority"})
RECORD = codex("token_usage_record", 9, response_id="r", usage=tokens(2000))
CASES = {
    "a response's last line": ("claude", [response("a", output=1), response("a")], 1010, 0.00525),
    "progress": ("claude", [response("a"), progress(response("b", 5000))], 6020, 0.0305),
    "one-hour writes": ("claude", [response("a", 0, 0, **AN_HOUR)], 100_000, 1.0),
    "five-minute writes": ("claude", [response("a", 0, 0, cache_creation_input_tokens=8000)], 8000, 0.05),
    "fast mode": ("claude", [response("a", speed="fast")], 1010, 0.0315),
    "an adviser": ("claude", [ADVISED], 2000, 0.006),
    "a long context": ("claude", [response("a", 200_001, 0, model="claude-sonnet-4-5")], 200_001, 1.200006),
    "a count": ("codex", [TURN, count(5, 1000, 1000)], 1010, 0.00305),
    "a count again": ("codex", [TURN, count(5, 1000, 1000), count(9, 1000, 1000)], 1010, 0.00305),
    "only running totals": ("codex", [TURN, count(5, None, 1000), count(9, None, 3000)], 3030, 0.00915),
    "an upgrade": ("codex", [TURN, count(5, 1000, 1000), RECORD, count(9, 2000, 3000)], 3030, 0.00915),
    "priority": ("codex", [TURN, PRIORITY, count(5, 1000, 1000)], 1010, 0.007625),
    "lines": ("gemini", [CHAT, gemini("a"), gemini("a")], 1010, 0.000217),
    "a rewrite": ("gemini", [CHAT, gemini("a"), REWRITE], 2020, 0.000434),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()


def write(name, *rows):
    path = Path("logs", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in rows))
    return path


def run(*paths):
    return CliRunner().invoke(cli, ["usage", *map(str, paths or ["logs"]), "--json"], catch_exceptions=False)


def total(*paths, of="total_tokens"):
    return sum(each[of] for each in json.loads(run(*paths).stdout))


@pytest.mark.parametrize(("provider", "rows", "spent", "cost_usd"), CASES.values(), ids=CASES)
def test_the_command_and_the_daemon_count_alike(provider, rows, spent, cost_usd):
    live = agents.get(provider).log(write("a.jsonl", *rows))
    live.advance()
    assert total() == live.usage.total == spent
    assert [total(of="cost_usd"), live.costs.cost_usd] == pytest.approx([cost_usd] * 2, abs=1e-6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(response("a")),
        json.dumps(response("a")) + "\r\n\r\n",
        json.dumps(CHAT | {"messages": [gemini("a")]}),
        json.dumps(CHAT | {"messages": [gemini("a")]}, indent=2),
    ],
    ids=["no final newline", "windows", "one object", "one indented object"],
)
def test_a_log_is_read_however_it_was_saved(text, encoding):
    Path("logs/a.json").write_text(text, encoding)
    assert total() == 1010


def test_a_chat_that_was_cut_short_gives_what_it_has_and_is_named():
    text = json.dumps(CHAT | {"messages": [gemini("a"), gemini("b")]}, indent=2)
    Path("logs/a.json").write_text(text[:-30])
    assert total() == 1010
    assert "a.json has cut or odd lines" in run().stderr


def test_a_subagents_own_file_does_not_double_its_progress():
    path = write("a.jsonl", response("a"), progress(response("b", 5000, 1)))
    write("a/subagents/agent-b.jsonl", response("b", 5000, sidechain=True))
    live = agents.get("claude").log(path)
    live.advance()
    assert total() == total(path) == live.usage.total == 6020
    assert [each.main for each in logs.read(path).requests] == [True, False]


def test_a_resumed_session_and_a_copy_repeat_nothing():
    first = write("b.jsonl", response("a"))
    write("a.jsonl", response("a", 0, 0), response("b"))
    write("c.jsonl", TURN, count(5, 1000, 1000))
    write("archived/c.jsonl", TURN, count(5, 1000, 1000))
    assert total() == total("logs", first.absolute()) == 3030


def test_a_codex_fork_pays_only_for_its_own_requests():
    write("a.jsonl", codex("session_meta", id="a"), TURN, count(5, 1000, 1000), count(9, 2000, 3000))
    copied = [TURN, count(60, 1000, 1000), count(60, 2000, 3000), count(65, 2000, 3000)]
    fork = write("b.jsonl", codex("session_meta", 60, forked_from_id="a"), *copied, count(70, 4000, 7000))
    assert (total(), total(fork)) == (7070, 4040)


def test_two_codex_sessions_that_happen_to_be_alike_both_count():
    write("a.jsonl", TURN, count(5, 1000, 1000))
    write("b.jsonl", TURN, count(6, 1000, 1000))
    assert total() == 2020


def test_each_file_that_gave_nothing_or_too_little_is_named(monkeypatch):
    monkeypatch.setattr(cache, "has_settled", lambda status: True)
    write("good.jsonl", response("a"))
    write("idle.jsonl", TURN)
    write("odd.jsonl", response("b"), response("c", -5), response("d", 10**30))
    write("other.jsonl", {"event": 1})
    write("index.json", {"entries": []})
    for result in (run(), run()):
        assert json.loads(result.stdout)[0]["total_tokens"] == 2020
        assert result.stderr.splitlines() == [
            "logs/idle.jsonl has no token counts.",
            "logs/odd.jsonl has cut or odd lines, whose tokens are left out.",
            "logs/other.jsonl has no message of a known kind.",
        ]
    with pytest.raises(Exception, match=r"cannot find a log .* in logs/other\.jsonl"):
        run("logs/other.jsonl")


def test_several_processes_give_the_same_total(monkeypatch):
    monkeypatch.setattr(bills, "_BYTES_FOR_A_PROCESS", 1)
    for number in range(9):
        write(f"{number}.jsonl", response("shared"), response(str(number)))
    assert total() == 10_100


def settle():
    while not all(cache.has_settled(each.stat()) for each in Path("logs").iterdir()):
        time.sleep(0.01)


def test_only_a_changed_log_is_read_again_even_if_its_size_and_time_are_the_same(monkeypatch):
    read, real = [], logs.read
    monkeypatch.setattr(logs, "read", lambda path: read.append(Path(path).stem) or real(path))
    changed, removed, _ = (write(f"{each}.jsonl", response(each)) for each in "abc")
    settle()
    assert (total(), total(), read) == (3030, 3030, ["a", "b", "c"])
    before = changed.stat()
    write("a.jsonl", response("a", 9000))
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    removed.unlink()
    assert (total(), read[3:]) == (10_020, ["a"])


def test_a_log_that_has_just_changed_is_not_kept(monkeypatch):
    """On a coarse clock, its next change could leave its stamp as it is."""
    monkeypatch.setattr(cache, "stamp", lambda status: (0,) * 5)
    changed_ns = write("a.jsonl", response("a")).stat().st_ctime_ns
    monkeypatch.setattr(time, "time_ns", lambda: changed_ns + 10**6)
    assert total() == 1010
    write("a.jsonl", response("a", 9000))
    assert total() == 9010


def test_a_damaged_or_unwritable_cache_changes_nothing(monkeypatch):
    log = write("a.jsonl", response("a"))
    settle()
    total()
    [kept] = Path.home().glob(".cache/vnxd/usage/*")
    whole = kept.read_bytes()
    for damaged in (whole.replace((1000).to_bytes(2), (2000).to_bytes(2)), whole[:40], b""):
        assert damaged != whole
        kept.write_bytes(damaged)
        assert total() == 1010
    monkeypatch.setenv("XDG_CACHE_HOME", str(log.absolute()))
    assert total() == 1010


def test_new_prices_apply_to_logs_that_are_cached():
    write("a.jsonl", response("a", 0, 0, **AN_HOUR))
    settle()
    assert total(of="cost_usd") == 1.0
    Path("vnxd.toml").write_text("[prices.claude]\ninput = 1\noutput = 1\ncache_write = 2\n")
    assert total(of="cost_usd") == 0.2
    Path("vnxd.toml").write_text("[prices.claude]\ninput = 1\noutput = 1\ncache_write_1h = 3\n")
    assert total(of="cost_usd") == 0.3
