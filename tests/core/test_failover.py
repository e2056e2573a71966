"""A fleet of several providers, of which one runs out of quota."""

import pytest

from tests.support.scenario import grow
from tests.support.work import Work

MIXED = {"T3": {"agent": {"provider": "codex", "model": "gpt-6.3-astra", "context_window": 100_000}}}


def limited(world, mishap="usage_limit", times=1, **fields):
    """Add a dispatch that meets the mishap `times` times, and wait until its terminal is limited."""
    world.add("job", Work(steps=3, mishaps={2: [mishap] * times}), **fields)
    world.wait("terminal_limited")


def test_a_short_wait_is_sat_out_and_a_long_one_moves_the_dispatch_past_the_providers_other_terminal(fleet):
    world = fleet(3, terminals=MIXED)
    limited(world, times=2, terminal="T1")

    done = world.wait("dispatch_completed")

    assert [each.retry_in_seconds for each in world.receipts("terminal_limited")] == [60, 180]
    assert world.wait("dispatch_requeued").reason == "failover"
    assert (done.provider, done.attempt, world.steps["job", 1]) == ("codex", 1, [1, 2, 3])
    assert world.terminal()["state"] == "limited"
    assert world.finish("next").terminal == "T3"
    assert world.run(200, until=lambda: world.terminal()["state"] == "idle")


@pytest.mark.parametrize(
    ("tables", "fields"),
    [
        ({"scheduler": {"failover": False}}, {"terminal": "T1"}),
        ({}, {"terminal": "T1", "pin": True}),
        ({}, {"provider": "claude"}),
    ],
)
def test_it_stays_if_it_is_tied_or_the_settings_say_so(fleet, tables, fields):
    world = fleet(3, terminals=MIXED, **tables)
    limited(world, times=3, **fields)

    assert world.wait("dispatch_completed").provider == "claude"
    assert not world.receipts("dispatch_requeued")


def test_without_failover_a_dispatch_whose_agent_was_ended_waits_for_its_own_provider(fleet):
    world = fleet(2, terminals={"T2": MIXED["T3"]}, scheduler={"failover": False})
    limited(world, "wedged", times=1, terminal="T1")

    assert world.waiting_for("job") in ("handover", "terminal_limited")
    assert world.wait("dispatch_completed").terminal == "T1"


def test_a_cli_that_retries_for_ever_is_ended_and_backs_off_without_spending_an_interruption(fleet):
    world = fleet(1, limits={"interruptions": 0})
    limited(world, "wedged", times=3)
    began = world.time_of(world.wait("dispatch_started"))

    world.wait("dispatch_completed")

    refusals = world.receipts("terminal_limited")
    assert world.time_of(refusals[0]) - began == pytest.approx(310, abs=1)
    assert [each.retry_in_seconds for each in refusals] == [60, 180, 540]
    assert world.steps["job", 1] == [1, 2, 3]


def test_it_keeps_its_session_until_a_worker_of_another_provider_is_free(fleet):
    world = fleet(3, terminals=MIXED, limits={"usage_backoff": "1h"})
    world.add("long", grow(1000, seconds=900), terminal="T3")
    limited(world, terminal="T1")

    moved = world.wait("terminal_ending", reason="failover")

    assert world.time_of(moved) == world.time_of(world.wait("dispatch_completed", dispatch_id="long"))


@pytest.mark.parametrize("slots", [1, 2])
def test_a_slot_launches_the_provider_that_is_asked_for_or_one_with_quota(fleet, slots):
    tables = {"dispatch": {"lane": "spawn"}, "lanes": {"spawn": slots}, "limits": {"usage_backoff": "1h"}}
    world = fleet(0, terminals=MIXED, **tables)
    assert world.finish("by-model", lane="spawn", model="astra").provider == "codex"
    named = world.finish("named", lane="spawn", provider="codex")
    assert (named.provider, named.context_used_pct) == ("codex", named.context_tokens / 1000)

    limited(world, times=1, lane="spawn")

    assert world.wait("dispatch_completed", dispatch_id="job").provider == "codex"
    assert world.wait("dispatch_started", dispatch_id="job").provider == "claude"
