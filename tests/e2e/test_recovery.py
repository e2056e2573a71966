"""The daemon, the tmux server, the disk and the ledger each fail under running work."""

import errno
import json
import os
import signal
import stat
import subprocess
import sys

import psutil
import pytest

from tests.support.clis import only
from tests.support.project import ONE_ROTATION, running, steps
from vnxd.host import files

AGENT = f'exec "{sys.executable}" -m vnxd.sim.agent "$@"'


@pytest.mark.slow_cases("demo")
def test_what_an_agent_did_while_the_daemon_was_dead_is_read_afterwards(either):
    either.start(1, rotation={"hard_pct": 20, "rotate_pct": 20})
    either.drop("job", f"sim: steps=3 tokens=5000 log=steps {either.gate()}")
    either.receipt("dispatch_started")
    agent = either.agent()

    either.kill()
    either.open_gate()
    either.until(lambda: "Result: done" in either.screen().rpartition("Simulated 3 steps")[2][:60])
    either.start()

    assert either.receipt("dispatch_completed")["context_tokens"] == 35_300
    assert either.steps() == steps("job", 3)
    assert either.agent() == agent


@pytest.mark.slow
@only(["claude", "codex", "demo"])
def test_a_kill_at_each_stage_of_a_delivery_and_a_rotation_loses_and_doubles_nothing(project):
    project.start(1, rotation={"hard_pct": 40})
    project.drop("long", f"Task long. sim: {ONE_ROTATION} work=0.5")
    stages = ("dispatch_assigned", "handover_requested", "rotation_started", "bootstrap_sent")
    for stage in (*stages, "rotation_completed"):
        project.receipt(stage)
        project.kill()
        project.start(ready=False)

    project.run("wait", "long")

    assert project.steps() == steps("long", 5)
    assert len(project.receipts("dispatch_started")) == 1
    project.run("ledger", "verify")
    if project.api:
        assert len(project.api.prompts("Carry out the task below")) == 1


def test_a_paste_that_a_dead_daemon_left_in_the_box_is_sent_though_the_prompt_has_changed_since(simulated):
    tmux, trap, rules = (
        simulated.scratch / "bin/tmux",
        simulated.scratch / "trap",
        simulated.root / "RULES.md",
    )
    real = tmux.resolve()
    tmux.unlink()
    tmux.write_text(f"""#!/bin/sh
case "$*" in *Enter*) rm {trap} 2>/dev/null && kill -9 $PPID && exit;; esac
exec {real} "$@"
""")
    tmux.chmod(0o700)
    trap.touch()
    rules.write_text("One rule.")
    simulated.start(1, rules={"files": ["RULES.md"]})
    simulated.drop("job", "sim: steps=1 log=steps")
    simulated.daemon.wait()
    assert "Pasted" in simulated.screen()

    rules.write_text("One rule.\nAnd another.")
    simulated.start(ready=False)

    assert simulated.receipt(None, final=True)["reported"] == "done"
    assert simulated.steps() == steps("job", 1)
    assert not simulated.receipts("terminal_waiting")


@pytest.mark.slow
def test_after_the_tmux_server_dies_a_dispatch_resumes_from_a_fallback_handover(either):
    either.start(1)
    either.drop("job", f"sim: steps=3 work=2 log=steps {either.gate(after=2)}")
    either.until(lambda: (either.terminal()["context_tokens"] or 0) > 22_000)
    agent = either.agent()
    family = [agent, *agent.children(recursive=True)]

    agent.parent().kill()
    either.receipt("dispatch_requeued")
    either.open_gate()

    either.run("wait", "job")
    assert either.receipt("handover_accepted")["handover_source"] == "fallback"
    assert either.steps() == steps("job", 3)
    assert not any(map(running, family))


@pytest.mark.slow
def test_an_agent_that_cannot_start_goes_down_and_restart_brings_it_back(simulated):
    broken = simulated.root / "broken"
    broken.touch()
    script = f'[ -e broken ] && echo "no licence" && exit 1; {AGENT}'
    agent = {"command": ["sh", "-c", script, "sh"]}
    simulated.start(1, ready=False, agent=agent, limits={"crashes": 3, "crash_backoff": "0.1s"})

    assert "no licence" in simulated.receipt("terminal_down")["detail"]
    assert [each["retry_in_seconds"] for each in simulated.receipts("terminal_crashed")] == [0.1, 0.2, 0.4]
    assert "vnxd restart T1" in simulated.run("status").stdout

    broken.unlink()
    simulated.run("restart", "T1")
    assert simulated.finish("job", "sim: steps=0")["reported"] == "done"


@pytest.mark.slow
def test_a_frozen_agent_is_replaced_at_the_stall_limit(simulated):
    simulated.start(1, limits={"stall": "3s"})
    simulated.drop("job", f"sim: steps=1 log=steps {simulated.gate()}")
    simulated.receipt("dispatch_started")
    agent = simulated.agent()

    # tmux wakes a pane that a signal has stopped, so it is frozen through its hooks' journal instead.
    journal = next(simulated.home.run.glob("T1/*/journal"))
    journal.unlink()
    os.mkfifo(journal)
    simulated.open_gate()

    assert simulated.receipt("terminal_crashed")["reason"] == "stalled"
    simulated.run("wait", "job")
    assert not running(agent)
    assert simulated.steps() == steps("job", 1)


def test_a_torn_last_line_is_closed_off_and_recorded(simulated):
    simulated.start(1)
    simulated.kill()
    fragment = b'{"v":1,"seq":%d,"timest' % (len(simulated.receipts()) + 1)
    with simulated.home.ledger.open("ab") as ledger:
        ledger.write(fragment)

    simulated.start()

    assert simulated.receipt("ledger_repaired")["fragment_bytes"] == len(fragment)
    simulated.run("ledger", "verify")


@pytest.mark.parametrize("harm", ["edit", "truncate"])
@pytest.mark.slow
def test_harm_to_the_ledger_stops_the_daemon_and_accept_goes_on_without_changing_a_byte(simulated, harm):
    simulated.start(1)
    simulated.run("pause")
    simulated.drop("job", "sim: steps=1 log=steps")
    simulated.receipt("dispatch_queued")
    simulated.run("pause", "T1")
    lines = simulated.home.ledger.read_bytes().splitlines(keepends=True)
    harmed = b"".join(
        [lines[0], lines[1].replace(b"demo", b"dema"), *lines[2:]] if harm == "edit" else lines[:-1]
    )
    line = 3 if harm == "edit" else len(lines)

    with simulated.home.ledger.open("r+b") as ledger:
        ledger.write(harmed)
        ledger.truncate()

    assert simulated.daemon.wait() == 1
    assert f"damaged at line {line}" in simulated.log()
    assert "vnxd ledger accept" in simulated.run("start", expect=1).stderr
    assert json.loads(simulated.run("ledger", "verify", "--json", expect=1).stdout)["first_bad_line"] == line

    simulated.run("ledger", "accept")
    simulated.start()
    simulated.run("resume")
    simulated.run("wait", "job", expect=4)
    simulated.run("release", "job")
    simulated.run("wait", "job")
    assert simulated.home.ledger.read_bytes().startswith(harmed)
    assert simulated.steps() == steps("job", 1)


@pytest.fixture
def small_disk(simulated, isolated):
    if not isolated:
        pytest.skip("needs a mount namespace, which CI always has")
    disk = simulated.scratch / "state"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], check=True)
    yield disk
    simulated.run("stop", "--terminals", expect=None)
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.slow
def test_on_a_full_disk_nothing_unrecorded_is_done_and_work_goes_on_with_room(simulated, small_disk):
    simulated.start(1)
    simulated.run("pause", "T1")
    for number in range(30):
        simulated.drop(f"job-{number}", "sim: steps=1 pace=0 log=steps", hold=number > 0)
    simulated.receipt("dispatch_queued", count=30)
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (small_disk / "ballast").write_bytes(bytes(5 << 20))

    for number in range(1, 30):  # Until the ledger's last page is used up.
        release = simulated.spawn("release", f"job-{number}", stderr=subprocess.DEVNULL)
        simulated.until(
            lambda it=release: it.poll() is not None or simulated.status()["daemon"]["write_error"]
        )
        if release.poll() is None:
            break
    assert "No space left" in simulated.run("status").stdout
    assert "cannot be written" in simulated.run("resume", expect=1).stderr
    assert not simulated.steps()

    (small_disk / "ballast").unlink()
    simulated.until(lambda: not simulated.status()["daemon"]["write_error"])
    simulated.run("resume")

    simulated.run("wait", "job-0", f"job-{number}")
    assert sorted(simulated.steps()) == sorted(f"step 1 of job-{each}" for each in range(number + 1))
    simulated.run("ledger", "verify")


def test_sighup_reloads_the_settings_and_keeps_them_if_the_new_are_bad(simulated):
    simulated.start(1)
    simulated.configure(2, rotation={"rotate_pct": 60})
    simulated.daemon.send_signal(signal.SIGHUP)
    simulated.receipt("session_started", terminal="T2")

    simulated.configure(1, rotation={"rotate_pc": 50})
    simulated.daemon.send_signal(signal.SIGHUP)

    simulated.until(lambda: "keeping the old settings" in simulated.log())
    assert [each["rotate_at_tokens"] for each in simulated.status()["terminals"]] == [120_000] * 2


@pytest.mark.parametrize("provider", ["claude", "demo"])
@pytest.mark.slow
def test_an_awkward_path_and_the_c_locale(make_project, provider):
    project = make_project(provider, name="my #{project} 100% café 'x' " + "long" * 45)
    project.env |= {"LC_ALL": "C", "XDG_STATE_HOME": str(project.root.with_name("é #% $state" + "e" * 100))}
    project.start(1)

    done = project.finish("café", "Déjà vu. sim: steps=1 tokens=115000 log=steps")

    assert done["reported"] == "done"
    assert project.receipt("rotation_completed")["handover_source"] == "agent"
    assert project.steps() == steps("café", 1)
    assert "T1" in project.run("status").stdout
    assert "dispatch_completed" in project.run("ledger", "tail").stdout
    assert "❯" in project.run("peek", "T1").stdout


def test_only_the_owner_gets_in_and_a_secret_shows_nowhere(simulated):
    secret = "hunter2-very-secret"
    script = f'echo "key $KEY"; [ -e once ] || {{ touch once; exit 1; }}; {AGENT}'
    simulated.start(1, agent={"env": {"KEY": secret}, "command": ["sh", "-c", script, "sh"]})
    simulated.finish("job", "sim: steps=1 tokens=115000")
    simulated.receipt("rotation_completed")

    assert simulated.agent().environ()["KEY"] == secret
    assert "key $KEY" in simulated.receipt("terminal_crashed")["detail"]
    family = [psutil.Process(simulated.daemon.pid), simulated.agent(), simulated.agent().parent()]
    shown = [
        simulated.log(),
        *(simulated.run(command, "--json").stdout for command in ("status", "config")),
        *(" ".join(process.cmdline()) for process in family),
        *map(files.read_text, simulated.home.path.rglob("*")),
    ]
    assert not [text for text in shown if secret in text]
    for path in (simulated.home.path, simulated.home.sockets, simulated.home.control_socket):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    assert simulated.home.tmux_socket.parent == simulated.home.sockets


def test_a_change_of_model_by_hand_changes_the_window(claude):
    claude.start(1)
    assert (claude.terminal()["context_window"], claude.terminal()["context_window_source"]) == (
        200_000,
        "model",
    )

    claude.type("/model opus")

    claude.until(lambda: claude.terminal()["context_window"] == 400_000)
    assert claude.terminal()["context_window_source"] == "cap"
    assert claude.finish("job", "sim: steps=0")["model"].startswith("claude-opus")


def test_an_agent_that_keeps_no_transcript_raises_an_alarm_and_is_never_shown_as_empty(claude):
    claude.start(1, agent={"env": {"CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1"}})

    assert claude.finish("job", "sim: steps=1")["reported"] == "done"

    claude.receipt("context_unknown")
    assert (claude.terminal()["context_tokens"], claude.terminal()["band"]) == (None, "unknown")
