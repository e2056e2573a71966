"""The turns that an unattended T0 is given."""

import itertools
from pathlib import Path

import pytest
from msgspec.structs import asdict

from tests.support.virtual_account import VirtualAccount
from tests.support.work import Work
from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.model.actor import Actor
from vnxd.core.model.hook_policy import Tools
from vnxd.core.reasons import Cause, Reason
from vnxd.settings import Settings

DAY = 86400


@pytest.fixture
def night(fleet):
    def make(workers=1, shift=(), **tables):
        return fleet(
            workers, fleet={"orchestrator": True}, night_shift={"enabled": True, **dict(shift)}, **tables
        )

    return make


def says(word):
    return Work(final_messages=[f"Result: {word}"])


def turns(world):
    given = (each.night_turn for each in world.prompts if each.night_turn)
    return [([each.id for each in turn.troubles], turn.drained) for turn in given]


def test_events_close_together_make_one_turn_and_an_idle_fleet_then_spends_nothing(night):
    world = night(3)
    for name in ("failed", "blocked", "done"):
        world.add(name, says(name))
    world.add("behind", after=["failed"])
    world.wait("night_shift_ended")
    spent = world.spent

    world.reboot()
    world.run(3 * DAY)
    assert (turns(world), world.spent) == ([(["failed", "blocked"], True)], spent)


def test_it_is_off_by_default_and_hears_nothing_of_what_came_before(fleet):
    world = fleet(1, fleet={"orchestrator": True})
    world.finish("job", says("failed"))
    settings = Settings.model_validate({"fleet": {"workers": 1}, "night_shift": {"enabled": True}})
    world.submit(inputs.Reloaded(settings.policy(Path("/handovers"), worktrees=False)))
    world.run(DAY)

    assert (turns(world), world.status()["night_shift"]["needs_restart"]) == ([], True)
    world.command("restart", "T0")
    world.run(10)
    assert not world.status()["night_shift"]["needs_restart"]


@pytest.mark.parametrize(("sign", "value"), [("attended_at_utc", 1.0), ("obstacle", Reason(Cause.DRAFT))])
def test_it_waits_while_a_person_is_there_and_drops_what_they_have_dealt_with(night, sign, value):
    world = night()
    agent = world.agents["T0"]
    setattr(agent, sign, value)
    agent.changed()
    world.add("held", says("blocked"))
    world.finish("job", says("failed"))
    world.run(3600)
    assert not world.receipts("night_shift_prompted")

    world.command("cancel", "held")
    setattr(agent, sign, None)
    agent.changed()
    world.run(60)
    assert turns(world) == [(["job"], True)]


def test_a_turn_that_meets_a_draft_is_withdrawn_and_not_counted(night):
    world = night(shift={"max_turns": 1})
    agent = world.agents["T0"]
    world.finish("job", says("failed"))
    world.wait("night_shift_prompted")
    agent.obstacle = Reason(Cause.DRAFT)
    agent.changed()
    world.run(600)
    assert (world.wait("night_shift_ended").reason, world.story("terminal_waiting")) == ("withdrawn", [])

    agent.obstacle = None
    agent.changed()
    world.run(60)
    assert turns(world) == [(["job"], True)]


def test_what_it_retries_or_adds_earns_it_no_turn_but_a_persons_later_work_does(night):
    world = night()

    def act(turn):
        spec = world.wait("dispatch_queued", dispatch_id=turn.troubles[0].id)
        again = r.DispatchRetried(**asdict(spec) | {"attempt": 2})
        world.submit(inputs.Arrived((again,), Actor("agent", "T0")))
        world.add(f"own{world.unique()}", says("blocked"))

    world.on_night_turn = act
    world.add("job", says("failed"))
    world.run(3 * DAY)
    assert (turns(world), len(world.receipts("dispatch_failed"))) == ([(["job"], True)], 2)

    world.add("next", says("failed"))
    world.run(DAY)
    assert turns(world)[1:] == [(["next"], True)]


def test_work_that_cannot_land_earns_one_turn_and_work_that_awaits_approval_none(night):
    checks = {"tests": {"command": "pytest"}}
    world = night(worktrees=True, checks=checks, land={"auto": True, "repairs": 0})
    world.git.clash = lambda ours, theirs: True

    def retry(turn):
        if turn.troubles:
            again = r.DispatchRetried(**asdict(world.wait("dispatch_queued")) | {"attempt": 2})
            world.submit(inputs.Arrived((again,), Actor("agent", "T0")))

    world.on_night_turn = retry
    world.finish("job", checks=("tests",))
    world.run(900)
    world.add("unchecked")
    world.run(900)

    assert [each.dispatch_id for each in world.receipts("landing_held")] == ["job", "job", "unchecked"]
    assert turns(world) == [(["job"], True), ([], True)]


def test_past_the_cap_events_are_left_to_a_person_for_good(night):
    world = night(shift={"max_turns": 2})
    for number in range(3):
        world.add(f"d{number}", says("failed"))
        world.run(600)
    assert world.wait("night_shift_skipped").dispatches == ("d2",)
    assert world.status()["night_shift"]["turns_left"] == 0

    world.run(2 * DAY)
    world.finish("later")
    world.run(60)
    assert turns(world) == [(["d0"], True), (["d1"], True), ([], True)]


def test_a_kill_after_any_receipt_neither_loses_nor_doubles_the_turn(night):
    for crash_after in range(1, 9):
        world, count = night(), itertools.count(1)
        world.happens = lambda fault, count=count, at=crash_after: (
            fault == "daemon_crash" and next(count) == at
        )
        world.add("job", says("failed"))
        world.run(3600)
        assert (turns(world), len(world.receipts("daemon_started"))) == ([(["job"], True)], 2), crash_after
        assert world.wait("night_shift_ended").reason == "answered"


def test_a_turn_that_t0_died_before_taking_is_given_to_its_successor(night):
    world = night()
    world.add("job", says("failed"))
    world.wait("night_shift_prompted")
    world.reboot()
    world.run(600)

    assert [each.reason for each in world.receipts("night_shift_ended")] == ["undelivered", "answered"]
    assert turns(world) == [(["job"], True)]


def test_it_waits_for_the_reserve(night):
    world = night(quota={"reserve_pct": 20})
    account = world.agents["T1"].account = VirtualAccount(1, used_pct=85)
    world.finish("job", says("failed"))
    assert world.time_of(world.wait("night_shift_prompted")) == pytest.approx(account.resets_at, abs=1)


def test_it_waits_for_the_budget_and_loses_its_tools_when_it_spends_the_last(night):
    world = night(budget={"daily_tokens": 100_000})
    world.finish("job", says("failed"))
    world.wait("budget_exceeded")
    assert world.agents["T0"].hook_policy.tools is Tools.TIME_UP

    world = night(budget={"daily_tokens": 100_000}, shift={"gather": "10m"})
    world.finish("job", says("failed"))
    world.add("costly")
    world.wait("night_shift_prompted")
    assert world.story("budget_", "night_shift_p")[:3] == [
        "budget_exceeded",
        "budget_restored",
        "night_shift_prompted",
    ]


def test_it_needs_a_t0():
    with pytest.raises(ValueError, match="the fleet has no T0"):
        Settings.model_validate({"fleet": {"orchestrator": False}, "night_shift": {"enabled": True}})
