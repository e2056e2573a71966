"""Faults that few seeds meet, scripted. Each test proves that it reached the path that it names."""

import pytest
from msgspec.structs import asdict

from tests.sim.promises import violations
from tests.support.scenario import Scenario, grow
from tests.support.work import Work
from vnxd.core import inputs
from vnxd.core.model.readings import Activity
from vnxd.core.receipts import DispatchRetried


@pytest.mark.parametrize(
    ("last_receipt", "remade_by"),
    [("handover_accepted", "handover_accepted"), ("rotation_started", "handover_amended")],
)
def test_a_handover_that_was_cut_short_outlasts_a_clear_by_hand(last_receipt, remade_by):
    """With the daemon dead nothing denies the agent its tools, so it works on past its handover."""
    world = Scenario(1)
    world.downtime = lambda: 400
    world.happens = lambda fault: fault == "daemon_crash" and world.story()[-1] == last_receipt
    world.add("job", Work(steps=16, tokens_per_step=10_000, manner="stubborn", mishaps={16: ["interrupt"]}))
    world.wait(last_receipt)
    assert (world.state, world.receipts("handover_accepted")[0].reason) == (None, "ignored")
    world.happens = lambda fault: False
    agent, handed_over, crash = world.agents["T1"], len(world.steps["job", 1]), len(world.ledger)

    assert world.run(300, until=lambda: agent.activity is Activity.IDLE)
    assert len(world.steps["job", 1]) > handed_over
    agent.begin_session()
    world.run(600)
    world.command("release", "job")

    world.wait("dispatch_completed")
    assert remade_by in world.story()[crash:]
    assert list(violations(world)) == []


def test_a_hung_agent_whose_handover_was_cut_short_is_replaced_after_anothers_cooldown():
    world = Scenario(2, rotation={"cooldown": 600}, handover={"timeout": 180})
    world.finish("hangs", grow(115_000, manner="silent"), terminal="T2", pin=True)
    world.wait("handover_requested", terminal="T2")
    world.add("hard", Work(steps=2, tokens_per_step=70_000, seconds_per_step=5), terminal="T1", pin=True)

    other = world.wait("rotation_completed", terminal="T1")
    cut_short = world.wait("handover_accepted", terminal="T2")
    assert (cut_short.reason, world.agents["T2"].activity) == ("timeout", Activity.BUSY)
    assert world.time_of(other) < world.time_of(cut_short) < world.time_of(other) + 600

    started = world.wait("rotation_started", terminal="T2")
    assert (started.rotation_id, world.receipts("rotation_cancelled")) == (cut_short.rotation_id, [])
    assert world.time_of(started) == pytest.approx(world.time_of(other) + 600)
    world.wait("rotation_completed", terminal="T2")
    assert list(violations(world)) == []


def test_a_retry_waits_for_work_that_could_not_be_committed_when_it_was_cancelled():
    world = Scenario(2, worktrees=True)
    world.add("job", Work(steps=5), terminal="T1")
    order, prepared = world.wait("dispatch_queued"), world.wait("workspace_prepared")
    world.wait("dispatch_started")
    world.happens = lambda fault: fault == "git_fails"
    world.command("cancel", "job")
    world.wait("terminal_down")
    world.happens = lambda fault: False
    assert (world.story("dispatch_")[-1], world.uncommitted) == ("dispatch_cancelled", {"T1": "vnxd/job"})

    fields = asdict(order) | {"attempt": 2, "branch": prepared.branch, "base_commit": prepared.base_commit}
    world.submit(inputs.Arrived((DispatchRetried(**fields),)))
    world.wait("dispatch_completed")
    assert world.story("workspace_") == ["workspace_prepared", "workspace_committed"] * 2
    assert list(violations(world)) == []


@pytest.mark.parametrize("downtime", [2, 400])
@pytest.mark.parametrize("lane", ["session", "spawn"])
@pytest.mark.parametrize("last_receipt", ["dispatch_held", "terminal_ending"])
def test_a_held_dispatchs_agent_is_gone_before_its_handover_is_made(last_receipt, lane, downtime):
    """With the daemon dead, the end of a background command wakes the agent, and it works on."""
    world = Scenario(1, limits={"background": 60})
    world.downtime = lambda: downtime
    world.happens = lambda fault: fault == "daemon_crash" and world.story()[-1] == last_receipt
    world.add("job", Work(steps=4, mishaps={1: ["server"], 2: ["background"]}), lane=lane)
    world.wait(last_receipt)
    assert (world.state, world.receipts("dispatch_held")[0].reason) == (None, "no_result")
    world.happens = lambda fault: False

    world.run(600)
    finished_unseen = (last_receipt, lane, downtime) == ("dispatch_held", "session", 400)
    ended = [] if finished_unseen else ["terminal_stopped"]
    assert world.story("terminal_stopped", "handover_") == [*ended, "handover_accepted"]
    world.command("release", "job")

    world.wait("dispatch_completed")
    assert list(violations(world)) == []
