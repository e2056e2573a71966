"""Pacing by a subscription's usage windows."""

from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from tests.core.test_repairs import Repairs
from tests.support.scenario import Scenario
from tests.support.virtual_account import VirtualAccount
from tests.support.work import Work
from vnxd.client.status import StatusReport
from vnxd.core import inputs
from vnxd.core.model.readings import UsageWindow
from vnxd.settings import Settings
from vnxd.ui import quota as quota_ui

WINDOW = 5 * 3600
MIXED = {"T2": {"agent": {"provider": "codex"}}}
RESERVE = {"reserve_pct": 20}


def subscribe(world, account):
    world.accounts["claude"] = account
    for name, agent in world.agents.items():
        agent.account = world.accounts.get(world.state.fleet.terminals[name].provider)
    return account


def used(world):
    return [each["used_pct"] for each in world.status()["quota"]]


def test_the_figure_outlasts_a_rotation_and_a_reboot_and_is_unknown_before_and_after(fleet):
    world = fleet(1)
    subscribe(world, VirtualAccount(0.25, used_pct=10))
    assert used(world) == []

    world.finish("job", Work(steps=42, tokens_per_step=100, seconds_per_step=1))
    assert len(world.receipts("quota_observed")) == 4
    world.reboot()
    world.run(60)
    assert used(world) == [20.5]
    world.command("rotate", "T1")
    world.wait("rotation_completed")
    assert used(world) == [20.5]

    world.run(WINDOW)
    assert used(world) == [None]


def test_the_newest_reading_wins_even_if_it_is_lower_or_comes_first(fleet):
    world = fleet(2)

    def report(name, pct, ago):
        windows = (UsageWindow("five_hour", pct, world.now + 600),)
        reading = world.agents[name].reading()
        world.submit(
            inputs.Observed(
                name, replace(reading, usage_windows=windows, usage_windows_at_utc=world.now - ago)
            )
        )
        return used(world)

    assert [report("T1", 60, 30), report("T2", 5, 10), report("T1", 60, 30)] == [[60], [5], [5]]


@pytest.mark.parametrize(("workers", "lane"), [(1, "session"), (4, "session"), (0, "spawn")])
def test_a_backlog_stops_short_of_the_reserve_and_goes_on_at_the_reset(fleet, workers, lane):
    world = fleet(workers, quota=RESERVE, dispatch={"lane": lane})
    account = subscribe(world, VirtualAccount(3))
    for number in range(16):
        world.add(f"d{number}", Work(steps=3), lane=lane)
    world.run(3600)

    assert 71 <= account.used_pct <= 80
    # Work in parallel shares each rise evenly, so its forecast errs on the high side.
    assert 9 <= world.status()["quota"][0]["forecast_pct"] <= (9 if workers == 1 else 13)
    wait = world.status()["queue"][0]["waiting_for"]
    assert wait["code"] == "quota"
    assert wait["detail"].endswith("20% is reserved; it waits for the reset on Fri at 13:00")
    world.kill()

    assert world.run(3 * WINDOW, until=lambda: world.drained)
    assert account.peak_pct <= 80


def test_only_p0_starts_inside_the_reserve(fleet):
    world = fleet(1, quota=RESERVE)
    account = subscribe(world, VirtualAccount(1, used_pct=85))
    world.finish("first")
    world.add("later")

    assert world.time_of(world.finish("urgent", priority="P0")) < account.resets_at
    reset = account.resets_at
    assert world.time_of(world.wait("dispatch_assigned", dispatch_id="later")) == pytest.approx(reset, abs=1)


def test_the_repair_of_ordinary_work_keeps_to_the_reserve():
    world = Repairs(tables={"quota": RESERVE})
    account = subscribe(world, VirtualAccount(1, used_pct=85, seconds=300))
    world.finish("first")
    world.request("x1", "x2")

    repair, reset = world.wait("repair_opened").dispatch_id, account.resets_at
    assert world.time_of(world.wait("dispatch_assigned", dispatch_id=repair)) == pytest.approx(reset, abs=1)


def test_a_reviewer_that_the_reserve_keeps_back_is_said_to_wait_for_quota(fleet):
    world = fleet(1, worktrees=True, quota=RESERVE, checks={"review": {"kind": "review"}})
    subscribe(world, VirtualAccount(1, used_pct=85))
    world.add("job", Work(reviews=[Work(final_messages=["Verdict: approve"])]), checks=("review",))
    reviewer = world.wait("review_opened").dispatch_id
    world.run(60)
    assert world.waiting_for(reviewer) == "quota"


def test_without_a_reserve_nothing_is_held_back(fleet):
    world = fleet(1)
    subscribe(world, VirtualAccount(4, used_pct=88))
    world.finish("first")
    world.finish("second", Work(steps=0))
    assert world.now - world.time_of(world.wait("dispatch_queued", dispatch_id="second")) < 60


def test_work_larger_than_a_window_allows_starts_early_in_each(fleet):
    world = fleet(2, quota={"reserve_pct": 70})
    subscribe(world, VirtualAccount(10))
    world.finish("learn", Work(steps=0))
    world.finish("large", Work(steps=5))
    world.run(WINDOW)
    world.finish("tiny", Work(steps=1))

    assert world.finish("next", Work(steps=5)).duration_seconds < 600
    assert world.now - world.time_of(world.wait("dispatch_queued", dispatch_id="next")) < 600


def test_with_a_stale_figure_one_dispatch_goes_first_and_finds_the_account_used_up(fleet):
    world = fleet(3, quota=RESERVE)
    account = subscribe(world, VirtualAccount(1))
    world.finish("first")
    world.run(3600)
    account.used_pct = 85
    for name in "abc":
        world.add(name)
    world.run(600)

    assert [each.dispatch_id for each in world.receipts("dispatch_started")] == ["first", "a"]


def test_a_provider_without_windows_is_not_paced(fleet):
    world = fleet(3, quota=RESERVE)
    world.finish("first")
    for name in "abc":
        world.add(name)
    world.run(1)
    assert len(world.receipts("dispatch_started")) == 4


@pytest.mark.parametrize(
    ("quota", "fields"),
    [({}, {}), ({}, {"lane": "spawn"}), (RESERVE, {"terminal": "T1"}), (RESERVE, {"priority": "P0"})],
)
def test_a_provider_with_room_is_preferred(fleet, quota, fields):
    world = fleet(2, terminals=MIXED, quota=quota)
    subscribe(world, VirtualAccount(7, used_pct=65))
    world.finish("learn", Work(steps=0), terminal="T1")
    world.finish("fill", Work(steps=4), terminal="T1")
    world.finish("other", Work(steps=0), terminal="T2")

    assert world.finish("job", **fields).provider == "codex"


def test_two_fleets_on_one_account_pace_together(fleet):
    account, worlds = VirtualAccount(2), [fleet(1, quota=RESERVE), fleet(1, quota=RESERVE)]
    for world in worlds:
        subscribe(world, account)
        for number in range(12):
            world.add(f"d{number}", Work(steps=3))
    for _ in range(1200):
        for world in worlds:
            world.run(1)

    assert 68 <= account.used_pct <= 80
    assert [world.waiting_for("d11") for world in worlds] == ["quota", "quota"]
    assert all(len(world.receipts("dispatch_completed")) >= 5 for world in worlds)


def test_the_handover_comes_before_the_limit_once_for_each_window_and_goes_to_the_next_provider(fleet):
    world = fleet(2, terminals=MIXED)
    subscribe(world, VirtualAccount(1, used_pct=90))

    done = world.finish("job", Work(steps=15), terminal="T1")

    assert world.story("quota_low", "handover_", "terminal_limited") == [
        "quota_low",
        "handover_requested",
        "handover_accepted",
        "terminal_limited",
        "handover_accepted",
    ]
    assert world.wait("handover_accepted").handover_source == "agent"
    assert (done.provider, world.steps["job", 1]) == ("codex", list(range(1, 16)))


def test_the_next_window_has_its_own_handover_and_a_restart_doubles_none(fleet):
    world = fleet(1)
    subscribe(world, VirtualAccount(2, used_pct=90))
    world.add("job", Work(steps=56, tokens_per_step=100))
    world.wait("quota_low")
    world.kill()

    world.wait("dispatch_completed")
    assert len(world.receipts("quota_low")) == len(world.receipts("handover_requested", reason="quota")) == 2


@pytest.mark.parametrize(
    ("tables", "seconds"),
    [({"quota": {"handover_pct": 100}}, WINDOW), ({"rotation": {"mode": "nudge"}}, WINDOW), ({}, 7 * 86400)],
)
def test_no_handover_is_asked_for_if_that_is_off_or_the_window_has_hours_left(tables, seconds):
    world = Scenario(1, **tables)
    subscribe(world, VirtualAccount(1, used_pct=93, seconds=seconds))
    world.finish("job", Work(steps=4))
    assert (used(world), world.story("quota_low", "handover_")) == ([97], [])


def test_a_smaller_reserve_frees_work_at_the_reload(fleet):
    world = fleet(1, quota=RESERVE)
    subscribe(world, VirtualAccount(1, used_pct=85))
    world.finish("first")
    world.add("later")
    assert world.waiting_for("later") == "quota"

    settings = Settings.model_validate({"fleet": {"workers": 1, "orchestrator": False}})
    world.submit(inputs.Reloaded(settings.policy(Path("/handovers"), worktrees=False)))
    world.wait("dispatch_completed", dispatch_id="later", within=60)


def test_status_gives_an_old_figures_age_and_no_figure_after_the_reset(fleet):
    world = fleet(1)
    subscribe(world, VirtualAccount(1, used_pct=40))
    world.finish("job")

    def shown():
        status = msgspec.convert(
            world.status() | {"daemon": {"running": True, "pid": 1}, "as_of": 1}, StatusReport
        )
        return [line.plain for line in quota_ui.lines(status)]

    world.run(3600)
    assert shown() == ["claude: 5-hour 42%, resets in 3h 59m · as of 1h ago"]
    world.run(4 * 3600)
    assert shown() == ["claude: 5-hour unknown since its reset · as of 5h ago"]
