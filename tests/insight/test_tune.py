"""`vnxd tune`, against bills that are worked out by hand."""

import json
import tomllib
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from tests.insight.test_report import START, row
from tests.support import ledgers
from vnxd.billing import prices
from vnxd.billing.request import Request
from vnxd.cli.group import cli
from vnxd.core.model.values import Price
from vnxd.insight.tuning.replay import Assumptions, Replay, Step, Thread
from vnxd.settings import Settings

OWN = {"m": Price(1000, 5000, 100, 1250, 2000)}
"""So that a thousand tokens of plain input cost a dollar."""
SONNET = "claude-sonnet-4-5"


def requests(*thousands, cold=(), model="m", start=0):
    """Requests with these contexts, each of which finds the one before in the cache unless it is `cold`."""
    made, before = [], 0
    for number, size in enumerate(each * 1000 for each in thousands):
        read = 0 if number in cold or size < before else before
        at = START.timestamp() + start + number
        made.append(Request(at, f"r{at}", model, cache_read=read, cache_write_5m=size - read))
        before = size
    return made


def replay(made, threshold):
    return Replay(Thread([Step(each) for each in made], 0), threshold, Assumptions(), OWN).run()


@given(st.lists(st.tuples(*[st.integers(0, 300_000)] * 5).filter(lambda it: it[0]), min_size=1, max_size=9))
def test_with_no_rotation_the_replay_is_the_bill(counts):
    made = [Request(0, "", "m", *each) for each in counts]
    for threshold in (None, 10**7):
        assert replay(made, threshold).cost_usd == approx(sum(prices.cost(each, OWN) for each in made))


def test_a_rotation_pays_for_a_handover_a_cold_start_and_reading_again():
    before = 20 * 1.25 + (2 + 70 * 1.25)
    handover, bootstrap = 9 + 10 * 1.25 + 2 * 5, 23 * 1.25 + 0.05 * 5
    after = (2.3 + 30 * 1.25) + (5.3 + 10 * 1.25)
    outcome = replay(requests(20, 90, 100, 110), 100_000)
    assert outcome == approx((before + handover + bootstrap + after, 1, 226_000))


def test_a_lost_cache_costs_only_the_smaller_context():
    warm, cold = (replay(requests(20, 90, 100, 110, cold=cold), 100_000).cost_usd for cold in ((), (3,)))
    assert cold - warm == approx(53 * (1.25 - 0.1))


def test_a_compaction_is_kept_unless_a_rotation_came_first():
    made = requests(20, 90, 160, 30, 40)
    assert replay(made, 200_000).context_tokens == 340_000
    assert replay(made, 150_000).context_tokens == (20 + 90 + 113 + 113 + 123) * 1000


def test_a_session_that_a_successor_could_not_undercut_is_not_rotated():
    assert replay(requests(90, 100, 110, 120), 80_000).rotations == 0


def test_a_log_that_begins_in_mid_conversation_is_given_a_usual_fresh_size():
    assert replay(requests(380, 390, 400), 260_000)[1:] == (1, (58 + 68 + 78) * 1000)


def write_log(path, made):
    def line(it):
        usage = {
            "input_tokens": it.input,
            "output_tokens": it.output,
            "cache_read_input_tokens": it.cache_read,
            "cache_creation_input_tokens": it.cache_write_5m,
        }
        return {
            "type": "assistant",
            "uuid": it.id,
            "sessionId": path.stem,
            "isSidechain": not it.main,
            "timestamp": datetime.fromtimestamp(it.at, UTC).isoformat(),
            "message": {"id": it.id, "role": "assistant", "model": it.model, "content": [], "usage": usage},
        }

    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(line(each)) + "\n" for each in made))
    return path


@pytest.fixture
def run(home, monkeypatch):
    monkeypatch.chdir(home.root)

    def invoke(command, *arguments):
        return CliRunner().invoke(cli, [command, "--home", str(home.path), *map(str, arguments)])

    return invoke


def long_session(**more):
    return requests(*range(20, 380), **{"model": SONNET} | more)


def test_on_logs_it_has_the_bill_of_usage_and_lines_that_the_settings_accept(run, tmp_path):
    logs = tmp_path / "logs"
    write_log(logs / "long.jsonl", long_session())
    write_log(logs / "resumed-copy.jsonl", long_session()[:50])
    write_log(logs / "agent.jsonl", [Request(START.timestamp(), "a", SONNET, input=100_000, main=False)])

    found = json.loads(run("tune", logs, logs / "long.jsonl", "--window", "400k", "--json").stdout)

    [billed] = json.loads(run("usage", logs, "--by", "provider", "--json").stdout)
    assert found["paid_usd"] == found["replayed_usd"] == approx(billed["cost_usd"])
    assert (found["sessions"], found["requests"]) == (1, 360)
    assert [each["rotations"] for each in found["thresholds"]] == [9, 5, 3, 2, 2, 1, 1]
    rotation = Settings.model_validate(tomllib.loads(found["toml"])).rotation
    assert rotation.rotate_tokens == found["suggested_tokens"] <= rotation.rotate_pct * 4000
    shown = run("tune", logs, "--window", "400k").stdout
    assert ("†1" in shown, "20k tokens again" in shown, shown.endswith(found["toml"])) == (True,) * 3


def test_where_rotation_saves_nothing_no_threshold_is_suggested(run, tmp_path):
    log = write_log(tmp_path / "short.jsonl", requests(20, 60, 100, 135, model=SONNET))
    found = json.loads(run("tune", log, "--at", "130k", "--json").stdout)
    assert found["thresholds"][0]["ratio"] > 1
    assert (found["suggested_tokens"], tomllib.loads(found["toml"])) == (None, {"rotation": {}})


def test_a_small_window_still_has_a_threshold_to_try(run, tmp_path):
    log = write_log(tmp_path / "short.jsonl", requests(20, 30, model=SONNET))
    [tried] = json.loads(run("tune", log, "--window", "64k", "--json").stdout)["thresholds"]
    assert tried["threshold_tokens"] == 51_200


def test_a_model_without_a_price_is_left_out_aloud_until_it_has_one(run, home, tmp_path):
    odd = write_log(tmp_path / "logs/odd.jsonl", long_session(model="in-house", start=1000))
    assert "without a price for in-house" in str(run("tune", odd).exception)
    write_log(tmp_path / "logs/long.jsonl", long_session())
    assert "Not replayed: 1 session with no price" in run("tune", odd.parent).stdout
    (home.root / "vnxd.toml").write_text("[prices.in-house]\ninput = 1\noutput = 5\n")
    found = run("tune", odd.parent, "--config", home.root / "vnxd.toml", "--json")
    assert json.loads(found.stdout)["sessions"] == 2


def test_with_nothing_to_replay_it_says_so(run, tmp_path):
    assert "no session to replay" in str(run("tune").exception)
    assert "cannot find a log" in str(run("tune", tmp_path).exception)
    assert "at least 10,000 tokens" in run("tune", "--at", "65").output


def rotated_ledger(tmp_path, model):
    """One task that was rotated at 100k, with the logs of both its sessions."""
    first = requests(*range(20, 100), 100, model=model)
    second = requests(23, *range(44, 90), model=model, start=200)

    def metered(second, event, session, made, **more):
        usage = sum((each.usage for each in made[1:]), made[0].usage)
        return row(
            second,
            event,
            session_id=session,
            model=model,
            context_tokens=made[-1].context,
            token_usage={kind: getattr(usage, kind) for kind in usage.__struct_fields__},
            cost_usd=(0.3 * usage.cache_read + 3.75 * usage.cache_write) / 1e6,
            **more,
        )

    logs = [str(write_log(tmp_path / f"logs/{name}.jsonl", it)) for name, it in (("a", first), ("b", second))]
    return [
        row(0, "session_started", session_id="a", transcript_path=logs[0]),
        row(70, "context_pressure", session_id="a", context_window=400_000),
        row(79.5, "handover_requested", session_id="a"),
        metered(79.6, "dispatch_suspended", "a", first[:-1], reason="hard_limit"),
        metered(81, "usage_recorded", "a", first[-1:], reason="rotation"),
        row(199, "session_started", session_id="b", transcript_path=logs[1]),
        metered(200.2, "usage_recorded", "b", second[:1], reason="rotation"),
        row(200.5, "rotation_completed", session_id="b", previous_session_id="a", reason="hard_limit"),
        metered(300, "dispatch_completed", "b", second[1:]),
    ]


@pytest.mark.parametrize("model", [SONNET, "priced-by-its-cli-alone"])
@pytest.mark.parametrize("logs_are_gone", [False, True])
def test_a_ledgers_rotated_sessions_are_joined_so_that_higher_thresholds_can_be_tried(
    run, home, tmp_path, model, logs_are_gone
):
    rows = rotated_ledger(tmp_path, model)
    ledgers.write(home.ledger, rows)
    for log in (tmp_path / "logs").iterdir() if logs_are_gone else ():
        log.unlink()

    found = json.loads(run("tune", "--at", "100k", "--at", "260k", "--json").stdout)

    paid = sum(each.get("cost_usd", 0) for each in rows)
    assert (found["paid_usd"], found["replayed_usd"]) == approx((paid, paid))
    assert (found["sessions"], found["sessions_from_receipts"]) == (2, 2 * logs_are_gone)
    same, never = found["thresholds"]
    unrotated = sum(prices.cost(each) for each in requests(*range(20, 146), model=SONNET))
    close = 0.05 if logs_are_gone else 0.02
    assert (same["rotations"], same["ratio"]) == (1, approx(1, rel=close))
    assert (never["rotations"], never["cost_usd"]) == (0, approx(unrotated, rel=close))


def test_what_real_successors_read_again_is_assumed_once_there_are_enough(run, home, tmp_path):
    def assumed(count, *flags):
        rereading = {"tokens": 7000, "files": 1, "all_read_tokens": 9000, "usd": None}
        measured = [
            row(400, "rereading_measured", session_id=f"s{n}", rereading=rereading) for n in range(count)
        ]
        ledgers.write(home.ledger, rotated_ledger(tmp_path, SONNET) + measured)
        return json.loads(run("tune", "--json", *flags).stdout)["assumptions"]["reread_tokens"]

    assert (assumed(19), assumed(20), assumed(20, "--reread", "0")) == (20_000, 7000, 0)


def test_it_includes_what_the_scores_suggest(run, home, tmp_path):
    scored = [
        row(400, "dispatch_completed", dispatch_id=f"d{n}", attempt=1, final=True, type="fix")
        | {"context_used_pct": 20 + n, "score": (0.9 if n < 30 else 0.6) + n % 2 / 100}
        for n in range(60)
    ]
    ledgers.write(home.ledger, rotated_ledger(tmp_path, SONNET) + scored)
    found = json.loads(run("tune", "--json").stdout)
    assert found["quality"] == json.loads(run("usage", "--suggest", "--json").stdout)
    assert tomllib.loads(found["toml"])["rotation"]["by_type"]["fix"] == 50
