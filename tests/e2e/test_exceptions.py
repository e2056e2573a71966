"""An exception in the daemon's work for one terminal costs that terminal's agent, and nothing else."""

import sys

import pytest

from tests.support.git import repository
from tests.support.project import running

INJECTING = """
import pkgutil, runpy, sys
from pathlib import Path

def inject(place, flag):
    owner, _, name = place.rpartition(".")
    owner = pkgutil.resolve_name(owner)
    real = getattr(owner, name)

    def failing(*arguments, **options):
        frame = sys._getframe(1)
        seen = [*arguments, *frame.f_locals.values()]
        seen += [getattr(each, link, None) for each in seen for link in ("spec", "_delivery")]
        if flag.exists() and any(getattr(each, "terminal", None) == "T1" for each in seen):
            raise ZeroDivisionError("injected")
        return real(*arguments, **options)

    setattr(owner, name, failing)

inject(sys.argv.pop(1), Path(sys.argv.pop(1)))
runpy.run_module("vnxd", run_name="__main__")
"""


@pytest.fixture(autouse=True)
def only_injected_tracebacks(simulated):
    """Hide the injected tracebacks from the project, which fails on any that it sees."""
    whole = simulated.log
    simulated.log = lambda: "\n".join(line for line in whole().splitlines() if ": injected" not in line)


def start_with_fault(project, place, **tables):
    """Start two workers. The function at `place` raises for T1 while the returned file exists."""
    flag, command = project.scratch / "failing", project.command
    project.command = [sys.executable, "-c", INJECTING, f"vnxd.{place}", str(flag)]
    project.start(2, **tables)
    project.command = command
    return flag


@pytest.mark.parametrize(
    "place",
    [
        "agents.live.watcher.HookWatcher.poll",
        "prompts.compose.prompt",
        "prompts.compose.hook_texts",
        "daemon.screen_monitor.ScreenMonitor.complete",
        "daemon.prompt_sender.PromptSender.deliver",
    ],
)
@pytest.mark.slow
def test_an_exception_ends_that_agent_and_its_dispatch_is_still_done(simulated, place):
    flag = start_with_fault(simulated, place)
    first, other = simulated.agent("T1"), simulated.agent("T2")
    flag.touch()
    if place.endswith("hook_texts"):
        simulated.run("rotate", "T1")
    simulated.drop("job", "sim: steps=1", terminal="T1")
    crash = simulated.receipt("terminal_crashed", terminal="T1")
    assert crash["reason"] == "supervision_failed"
    assert "ZeroDivisionError: injected" in crash["detail"]
    simulated.receipt("terminal_stopped", terminal="T1")
    assert not running(first)
    flag.unlink()
    simulated.until(lambda: {"dispatch_completed", "dispatch_held"} & {*simulated.events(dispatch_id="job")})
    for held in simulated.receipts("dispatch_held"):  # With no reading, nothing shows whether it arrived.
        assert held["reason"] == "delivery_unknown"
        simulated.run("release", "job")
    simulated.receipt("dispatch_completed", dispatch_id="job")
    assert running(other)
    assert "Traceback" in (simulated.scratch / "daemon.log").read_text()


@pytest.mark.parametrize(
    ("place", "reason"),
    [("daemon.launcher.prepare", "launch_failed"), ("daemon.executor.AgentProcess", "supervision_failed")],
)
@pytest.mark.slow
def test_an_exception_in_every_launch_takes_that_terminal_down(simulated, place, reason):
    start_with_fault(simulated, place, limits={"crashes": 2}).touch()
    simulated.run("restart", "T1")
    assert "injected" in simulated.receipt("terminal_down", terminal="T1")["detail"]
    assert [each["reason"] for each in simulated.receipts("terminal_crashed")] == [reason] * 2
    assert simulated.finish("job", "sim: steps=0")["event_type"] == "dispatch_completed"


@pytest.mark.slow
def test_a_dispatch_goes_on_though_no_handover_can_ever_be_collected(simulated):
    start_with_fault(simulated, "prompts.handover.collect").touch()
    simulated.drop("job", f"sim: steps=3 log=steps {simulated.gate(after=2)}", terminal="T1")
    simulated.until(simulated.steps)
    simulated.agent().kill()
    simulated.open_gate()
    simulated.receipt("dispatch_completed", dispatch_id="job")
    assert simulated.receipts("handover_accepted", reason="salvaged")
    simulated.until(simulated.at_rest)
    simulated.run("rotate", "T1")
    assert (
        "collect a handover" in simulated.receipt("terminal_crashed", reason="supervision_failed")["detail"]
    )
    simulated.receipt("terminal_stopped", terminal="T1", reason="supervision_failed")


def test_settings_of_the_wrong_shape_are_refused_by_reload_and_start(simulated):
    simulated.start(1)
    simulated.configure(agent={"args": ["--settings", '{"permissions":{"allow":"Bash"}}']})
    said = [simulated.run("reload", expect=1)]
    assert simulated.finish("job", "sim: steps=0")["event_type"] == "dispatch_completed"
    simulated.kill()
    said += [simulated.run("start", expect=1), simulated.run("doctor", expect=1)]
    assert all("permissions.allow" in str(each) for each in said)


@pytest.mark.parametrize(
    ("place", "event", "reason"),
    [
        ("host.worktrees.worktree.Worktree.commit", "terminal_down", "workspace_error"),
        ("daemon.checks.run", "check_error", "cannot_run"),
    ],
)
@pytest.mark.slow
def test_an_exception_in_git_work_or_a_check_spares_other_terminals(simulated, place, event, reason):
    repository(simulated.root)
    start_with_fault(simulated, place, checks={"tests": {"command": "true"}}).touch()
    simulated.drop("job", "sim: steps=1 log=steps", terminal="T1", checks="tests")
    failure = simulated.receipt(event, terminal="T1")
    assert (failure["reason"], "injected" in failure["detail"]) == (reason, True)
    assert simulated.finish("other", "sim: steps=0", terminal="T2")["event_type"] == "dispatch_completed"
