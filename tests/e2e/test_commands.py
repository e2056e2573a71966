"""The commands, as a person runs them, on real tmux with the simulated agent."""

import json
import subprocess
import sys

import pytest

from tests.support.project import running


@pytest.mark.slow
def test_the_demo_shows_everything_says_that_it_is_simulated_and_cleans_up(simulated):
    temporary = simulated.scratch / "tmp"
    temporary.mkdir()
    simulated.env["TMPDIR"] = str(temporary)

    shown = simulated.run("demo").stdout

    for words in ("simulated", "at the boundary", "in mid-turn", "cooldown", "dispatch_redistributed"):
        assert words in shown
    assert "and 1 repaired conflict" in shown
    landed = shown.partition("$ git show vnxd-landed/main:app.py")[2]
    assert ("def refund()" in landed, "def invoice()" in landed, "<<<" in landed) == (True, True, False)
    assert "The ledger verifies" in shown
    assert not list(temporary.iterdir())
    assert not list(simulated.root.iterdir())


def test_one_daemon_runs_for_a_home_and_its_agents_outlive_it(simulated):
    simulated.start(1)
    agent = simulated.agent()
    assert "already running" in simulated.run("start", expect=1).stderr

    simulated.run("stop")
    assert simulated.daemon.wait() == 0
    assert running(agent)
    assert simulated.run("add", "--id", "later", "sim: steps=0").stdout == "later\n"
    last_known = json.loads(simulated.run("status", "--json", expect=3).stdout)
    assert (last_known["terminals"][0]["name"], last_known["queue"][0]["dispatch_id"]) == ("T1", "later")
    simulated.run("rotate", "T1", expect=3)

    simulated.run("start", "--detach")
    simulated.run("wait", "later")
    assert simulated.agent() == agent
    simulated.run("stop", "--terminals")
    assert not running(agent)
    assert not simulated.tmux("list-sessions")


def test_a_half_written_file_waits_and_a_bad_one_is_rejected(simulated):
    simulated.start(1)
    with (simulated.home.queue / "slow.md").open("w") as slow:
        slow.write("The first half.\n")
        slow.flush()
        simulated.drop("bad", "Text.", prioirty="P0")
        assert "did you mean `priority`" in simulated.receipt("dispatch_rejected")["detail"]
        simulated.finish("good", "sim: steps=0")
        assert not simulated.receipts(dispatch_id="slow")
        slow.write("The second half.")

    simulated.run("wait", "slow")
    assert simulated.home.instruction("slow").read_text() == "The first half.\nThe second half."
    assert "priority" in (simulated.home.rejected / "bad.md.reason").read_text()
    simulated.run("wait", "bad", expect=1)


def test_pause_hold_and_cancel_show_in_status_and_in_how_wait_exits(simulated):
    simulated.start(1)
    simulated.run("pause")
    for name, *flags in (("low", "-p", "low"), ("first", "-p", "P0"), ("held", "--hold"), ("unwanted",)):
        simulated.run("add", "--id", name, *flags, input="sim: steps=0")
    simulated.receipt("dispatch_queued", count=4)
    assert "the fleet is paused" in simulated.run("status").stdout
    simulated.run("wait", "low", "--timeout", "0.1s", expect=124)
    simulated.run("cancel", "unwanted")
    simulated.run("resume")

    simulated.run("wait", "low", "first")
    simulated.run("wait", "held", expect=4)
    simulated.run("wait", "unwanted", expect=1)
    simulated.run("release", "held")
    simulated.run("wait", "--from-now")
    assert "unwanted cancelled" in simulated.run("wait", expect=1).stderr
    assert [each["dispatch_id"] for each in simulated.receipts("dispatch_started")] == [
        "first",
        "low",
        "held",
    ]
    assert "no dispatch has the id" in simulated.run("wait", "nothing", expect=1).stderr
    assert "did you mean `status`" in simulated.run("stauts", expect=2).stderr


def test_status_colours_each_bar_by_its_band_and_as_json_loads_no_library(simulated):
    simulated.start(3, rotation={"mode": "observe"})
    for name, tokens in (("T1", 89_000), ("T2", 90_000), ("T3", 110_000)):
        simulated.drop(name, f"sim: steps=1 tokens={tokens}", terminal=name)
    simulated.run("wait")
    simulated.env["FORCE_COLOR"] = "1"

    rows = {row[4:6]: row for row in simulated.run("status").stdout.splitlines() if "■" in row}

    for name, colour, share in (("T1", 32, "54%"), ("T2", 33, "55%"), ("T3", 31, "65%")):
        assert f"\x1b[{colour}m■" in rows[name]
        assert share in rows[name]
    command = [sys.executable, "-X", "importtime", "-m", "vnxd", "status", "--json"]
    done = subprocess.run(command, cwd=simulated.root, env=simulated.env, capture_output=True, check=True)
    assert not {b"pydantic", b"msgspec", b"click"} & set(done.stderr.split())
    report = json.loads(done.stdout)
    assert report["paths"]["ledger"] == str(simulated.home.ledger)
    by_click = json.loads(simulated.run("status", "--json", "--home", simulated.home.path).stdout)
    assert (by_click.keys(), by_click["paths"]) == (report.keys(), report["paths"])


def test_the_ledger_can_be_followed_and_filtered(simulated):
    simulated.start(2)
    simulated.finish("one", "sim: steps=0", terminal="T1")
    follower = simulated.spawn(
        "ledger", "tail", "-f", "--json", "-e", "dispatch_comp", stdout=subprocess.PIPE
    )
    assert json.loads(follower.stdout.readline())["dispatch_id"] == "one"

    simulated.finish("two", "sim: steps=0", terminal="T2")

    assert json.loads(follower.stdout.readline())["dispatch_id"] == "two"
    lines = simulated.run("ledger", "tail", "-t", "T2", "-e", "dispatch", "-n", "2").stdout.splitlines()
    assert [line.split()[1:4] for line in lines] == [
        ["T2", "dispatch_started", "two"],
        ["T2", "dispatch_completed", "two"],
    ]


def test_an_attached_person_keeps_the_box_while_typing_and_stays_through_a_rotation(simulated):
    simulated.start(1)
    press = simulated.sit_at("T1")
    press("my draft")
    simulated.until(lambda: "my draft" in simulated.run("peek", "T1").stdout)
    simulated.drop("job", "sim: steps=1 tokens=115000")
    simulated.receipt("terminal_waiting", reason="draft")
    assert not simulated.receipts("dispatch_started")

    press("\x15")

    simulated.receipt("rotation_completed")
    assert simulated.tmux("list-clients", "-F", "#{client_session}") == "T1\n"
