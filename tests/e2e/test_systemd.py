"""The systemd units, with these tests playing the manager's part. `tests/systemd/` uses a real manager."""

import os
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.project import PATIENCE_SECONDS, running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")


@pytest.fixture
def project(make_project):
    made = make_project("demo", name='my 100% "café" $HOME')
    made.env["XDG_STATE_HOME"] = str(made.scratch / "50% of $state")
    made.env["PATH"] += ":/opt/50% more/bin"
    made.configure(1)
    return made


def install(project):
    return [Path(line) for line in project.run("service", "install").stdout.splitlines()]


def settings(unit):
    lines = unit.read_text().replace("%%", "%").splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))


def execute(project, unit, key="ExecStart", **variables):
    """Run one of the unit's own command lines, with only what systemd would give it."""
    given = settings(unit)
    environment = dict(each.split("=", 1) for each in shlex.split(given["Environment"]))
    with (project.scratch / "daemon.log").open("ab") as log:
        journal = os.fstat(log.fileno())
        environment |= {"HOME": str(project.user), "JOURNAL_STREAM": f"{journal.st_dev}:{journal.st_ino}"}
        return project.own(
            subprocess.Popen(
                shlex.split(given[key].replace("$$", "$")),
                cwd=given["WorkingDirectory"],
                env=environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        )


def test_the_units_verify_and_a_misspelt_key_would_not(project):
    daemon_unit, tmux_unit = install(project)
    verify = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", daemon_unit, tmux_unit]

    done = subprocess.run(verify, env=project.env, capture_output=True, text=True, check=False)

    assert (done.returncode, done.stderr) == (0, "")
    assert settings(daemon_unit)["After"] == tmux_unit.name
    daemon_unit.write_text(daemon_unit.read_text().replace("WatchdogSec", "WatchdogSecs"))
    assert subprocess.run(verify, env=project.env, capture_output=True, check=False).returncode


def test_the_units_own_commands_notify_reload_and_restart_without_touching_the_agents(project):
    daemon_unit, tmux_unit = install(project)
    address = str(project.scratch / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address)
        manager.settimeout(PATIENCE_SECONDS)

        def hear(word):
            while word not in manager.recv(4096).decode().split("\n"):
                pass

        daemon = execute(project, daemon_unit, NOTIFY_SOCKET=address, WATCHDOG_USEC="60000000")
        hear("READY=1")
        project.receipt("terminal_launched")
        hear("WATCHDOG=1")
        hear("WATCHDOG=1")
        assert not project.home.tmux_socket.exists()

        server = execute(project, tmux_unit)
        project.until(project.at_rest)
        agent = project.agent()
        assert agent.parent() == psutil.Process(server.pid)
        assert not {"NOTIFY_SOCKET", "WATCHDOG_USEC", "JOURNAL_STREAM"} & agent.environ().keys()
        assert agent.environ()["PATH"].endswith(":/opt/50% more/bin")
        assert "<6>T1 is ready\n" in project.log()

        assert execute(project, daemon_unit, "ExecReload", MAINPID=str(daemon.pid)).wait() == 0
        project.receipt("daemon_reloaded")

        project.drop("job", f"sim: steps=2 {project.gate()}")
        project.receipt("dispatch_started")
        os.killpg(daemon.pid, signal.SIGTERM)
        hear("STOPPING=1")
        assert daemon.wait() == 0
        assert project.receipts()[-1]["event_type"] == "daemon_stopped"

        execute(project, daemon_unit, NOTIFY_SOCKET=address)
        hear("READY=1")
    project.open_gate()
    project.run("wait", "job")
    assert running(agent)


@pytest.mark.slow
def test_the_tmux_unit_leaves_terminals_that_were_started_by_hand_alone(project):
    _, tmux_unit = install(project)
    project.start()
    server = execute(project, tmux_unit)
    project.until(lambda: "waiting for it to end" in project.log())

    project.run("stop", "--terminals")

    project.until(lambda: project.tmux("display", "-p", "#{pid}").strip() == str(server.pid))
