"""What befalls a daemon that runs for months: it is frozen, the clock is set, and its sockets are removed."""

import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.support.project import ONE_ROTATION, running
from vnxd.host import files


def settable_clock(project):
    """Give all of the project's processes a wall clock of their own, and return the function that sets it.

    Files keep the kernel's time, as on a file server, which makes this harder than a real step.
    """
    if not (library := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)):
        pytest.skip("libfaketime is not installed")
    offset = project.scratch / "offset"
    project.env |= {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(offset)}
    project.env |= {"FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    # libfaketime 0.9.10 breaks the system call behind `time.sleep`.
    sleep = "import select, time\ntime.sleep = lambda seconds: select.select([], [], [], seconds)\n"
    (project.scratch / "python").mkdir()
    (project.scratch / "python" / "sitecustomize.py").write_text(sleep)
    project.env["PYTHONPATH"] = str(project.scratch / "python")
    files.write(offset, "+0")
    return lambda seconds: files.write(offset, f"{seconds:+}")


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [-600, 3600])
def test_the_clock_is_set_in_mid_turn(project, seconds):
    set_clock = settable_clock(project)
    project.start(1, rotation={"hard_pct": 40})
    project.drop("short", f"sim: steps=2 log=short {project.gate(after=1)}")
    project.until(lambda: project.steps("short"))
    set_clock(seconds)
    project.open_gate()

    assert project.receipt(None, dispatch_id="short", final=True).get("context_tokens")
    assert project.finish("long", f"sim: {ONE_ROTATION}")["event_type"] == "dispatch_completed"
    project.receipt("rotation_completed")
    assert not {"context_unknown", "context_compacted", "turn_unconfirmed"} & set(project.events())


@pytest.mark.slow
def test_time_for_which_everything_was_frozen_does_not_count(simulated):
    gate = "touch began; until [ -e go ]; do sleep 0.1; done"
    simulated.start(2, checks={"gate": {"command": gate, "timeout": 6}}, limits={"stall": 6})
    simulated.drop("checked", "sim: steps=0", checks="gate", terminal="T1")
    simulated.drop("working", "sim: steps=6 pace=0.5", timeout="10s", terminal="T2")
    simulated.receipt("dispatch_started", dispatch_id="working")
    simulated.until((simulated.root / "began").exists)
    frozen = (simulated.daemon, agent := simulated.agent("T2"))

    simulated.daemon.send_signal(signal.SIGSTOP)
    server = agent.parent()  # It would wake a pane's process that stops.
    server.suspend()
    agent.suspend()
    time.sleep(10)  # The absence itself.
    for each in (server, *frozen):
        each.send_signal(signal.SIGCONT)
    simulated.status()
    (simulated.root / "go").touch()

    for name in ("checked", "working"):
        assert simulated.receipt(None, dispatch_id=name, final=True)["event_type"] == "dispatch_completed"
    assert simulated.receipt("check_passed")["duration_seconds"] < 6
    assert running(agent)


def test_wiped_sockets_are_made_again_and_the_agent_is_kept(simulated):
    simulated.start(1)
    agent = simulated.agent()
    simulated.until(simulated.home.last_status.exists)

    shutil.rmtree(simulated.home.sockets)
    simulated.run("pause")
    simulated.run("resume")
    assert simulated.finish("first", "sim: steps=0")["event_type"] == "dispatch_completed"
    assert simulated.home.sockets.stat().st_mode & 0o777 == 0o700

    simulated.kill()
    shutil.rmtree(simulated.home.sockets)
    assert "first" in simulated.run("peek", "T1").stdout

    shutil.rmtree(simulated.home.sockets)
    simulated.start()
    assert simulated.finish("second", "sim: steps=0")["event_type"] == "dispatch_completed"
    assert simulated.agent() == agent
    assert len(simulated.receipts("terminal_launched")) == 1


def test_the_directory_for_an_agents_own_tmux_is_made_again(simulated):
    simulated.start(1)
    directory = simulated.root / simulated.agent().environ()["TMUX_TMPDIR"]
    shutil.rmtree(directory)
    simulated.drop("job", "sim: steps=0")
    assert simulated.until(directory.is_dir, 20)
