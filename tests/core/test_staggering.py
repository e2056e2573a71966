"""Forecasts, early rotations, warm-up and groups."""

import pytest

from tests.support.scenario import grow
from tests.support.work import Work


def cool(world, terminal):
    """Rotate a terminal, which leaves it cold and starts the cooldown."""
    world.command("rotate", terminal)
    return world.wait("rotation_completed", terminal=terminal)


def started(world):
    return [each.dispatch_id for each in world.receipts("dispatch_started")]


def test_a_clear_cooldown_is_spent_on_the_fullest_idle_terminal_above_the_floor(fleet):
    world = fleet(4)
    first = cool(world, "T4")
    for name, tokens in (("T1", 99_000), ("T2", 105_000), ("T3", 120_000)):
        world.fill(name, tokens)
    assert world.terminal("T3")["rotation_due"] is None
    world.run(86400 / 8)

    early = world.receipts("handover_requested", reason="idle")
    assert [each.terminal for each in early] == ["T3", "T2"]
    assert world.time_of(early[0]) == world.time_of(first) + 600


def test_a_terminal_above_the_floor_takes_waiting_work_instead(fleet):
    world = fleet(1)
    world.add("first", grow(85_000), type="big")
    world.add("second", grow(1000))
    world.wait("dispatch_completed", count=2)
    assert len(world.receipts("session_started")) == 1


def test_a_terminal_rotates_first_where_the_forecast_would_cross_the_hard_limit(fleet):
    world = fleet(1)
    for name in ("a", "b", "c"):
        world.add(name, Work(steps=8, tokens_per_step=5500), type="feature")
    world.wait("dispatch_completed", count=3)

    asked = world.wait("handover_requested")
    assert (asked.reason, asked.context_tokens, asked.via) == ("forecast", 108_000, "prompt")
    assert "c is forecast to add 44,000" in asked.detail
    assert not world.receipts("dispatch_suspended")
    assert world.receipts("dispatch_assigned")[-1].forecast_tokens == 44_000


def test_what_fits_nowhere_does_not_rotate_a_terminal_below_the_floor(fleet):
    world = fleet(1)
    world.finish("first", Work(steps=40, tokens_per_step=5000), type="huge")
    rotations = len(world.receipts("handover_requested"))
    world.add("second", Work(steps=40, tokens_per_step=5000), type="huge")
    world.wait("dispatch_started", dispatch_id="second")
    assert len(world.receipts("handover_requested")) == rotations


def test_one_rotation_is_enough_for_one_dispatch_that_does_not_fit(fleet):
    world = fleet(3, rotation={"cooldown": "2h"})
    world.finish("teaches", grow(60_000), type="big", terminal="T3")
    cool(world, "T3")
    world.command("pause", "T3")
    world.fill("T1", 105_000)
    world.fill("T2", 110_000)

    assert world.finish("big", grow(60_000), type="big").terminal == "T2"
    assert [each.terminal for each in world.receipts("rotation_started", reason="forecast")] == ["T2"]


def test_a_strict_cooldown_overrules_the_forecast(fleet):
    world = fleet(1, rotation={"strict_cooldown": True, "cooldown": "2h"})
    cool(world, "T1")
    for name in ("a", "b", "c"):
        world.add(name, grow(44_000), type="feature")
    world.wait("dispatch_started", count=3)
    assert len(world.receipts("rotation_started")) == 1


def test_the_forecast_is_learned_from_the_ledger_and_so_survives_a_restart(fleet):
    world = fleet(1)
    world.finish("a", grow(7000), type="docs")
    world.kill()
    world.finish("b", type="docs")
    world.finish("c", type="other")
    assert [each.forecast_tokens for each in world.receipts("dispatch_assigned")] == [None, 7000, None]


class TestWarmUp:
    def test_a_cold_session_gets_the_low_stakes_work_and_a_warm_one_the_high(self, fleet):
        world = fleet(2)
        world.fill("T2", 60_000)
        cool(world, "T1")
        world.add("vital", stakes="high")
        world.add("chore", stakes="low")
        world.run(5)
        placed = {
            each.dispatch_id: (each.terminal, each.reason) for each in world.receipts("dispatch_assigned")
        }
        assert (placed["vital"][0], placed["chore"]) == ("T2", ("T1", "warm_up"))

    def test_on_one_terminal_a_chore_goes_first_but_never_past_a_higher_priority(self, fleet):
        world = fleet(1)
        cool(world, "T1")
        world.add("normal")
        world.add("chore", stakes="low")
        world.wait("dispatch_completed", count=2)
        cool(world, "T1")
        world.wait("rotation_completed", count=2)
        world.add("urgent", priority="P0")
        world.add("later", stakes="low")
        world.wait("dispatch_completed", count=4)
        assert started(world) == ["chore", "normal", "urgent", "later"]

    @pytest.mark.parametrize(("busy_seconds", "terminal"), [(100, "T2"), (1500, "T1")])
    def test_high_stakes_wait_for_a_warm_terminal_but_not_for_long(self, fleet, busy_seconds, terminal):
        world = fleet(2)
        cool(world, "T1")
        world.add("busy", grow(1000, seconds=busy_seconds), terminal="T2")
        world.add("vital", stakes="high")
        assert world.waiting_for("vital") == "warm_up"
        assert world.wait("dispatch_started", dispatch_id="vital", within=301).terminal == terminal

    def test_high_stakes_do_not_wait_where_no_terminal_is_warm(self, fleet):
        world = fleet(1)
        cool(world, "T1")
        world.add("vital", stakes="high")
        world.wait("dispatch_started", within=1)


class TestGroups:
    def add(self, world, *tokens, **fields):
        for number, each in enumerate(tokens):
            world.add(f"g{number}", Work(steps=4, tokens_per_step=each // 4), group="checkout", **fields)

    def test_a_group_runs_in_order_in_one_session_with_nothing_between(self, fleet):
        world = fleet(1)
        self.add(world, 4000, 4000)
        world.add("g2", group="checkout", priority="P0")
        world.wait("dispatch_started")
        world.add("urgent", priority="P0")
        assert world.waiting_for("g2") == "group"
        world.wait("dispatch_completed", count=4)
        assert started(world) == ["g0", "g1", "g2", "urgent"]

    def test_it_stays_on_its_terminal_while_others_are_free(self, fleet):
        world = fleet(3)
        self.add(world, 4000, 4000, 4000)
        world.wait("dispatch_completed", count=3)
        assert len({each.session_id for each in world.receipts("dispatch_completed")}) == 1

    def test_neither_a_due_nor_a_forced_rotation_splits_it(self, fleet):
        world = fleet(2)
        self.add(world, 112_000, 4000, 4000)
        first = world.wait("dispatch_completed")
        world.command("rotate", first.terminal)
        world.wait("rotation_completed")
        assert [each.session_id for each in world.receipts("dispatch_completed")] == [first.session_id] * 3

    def test_the_hard_limit_does_and_the_group_waits_for_its_terminal(self, fleet):
        world = fleet(2)
        self.add(world, 112_000, 40_000, 4000)
        world.wait("dispatch_completed", count=3)
        assert world.wait("rotation_started").reason == "hard_limit"
        assert len({each.terminal for each in world.receipts("dispatch_completed")}) == 1

    def test_a_held_member_keeps_no_terminal_from_its_rotation(self, fleet):
        world = fleet(1)
        self.add(world, 112_000)
        world.add("g1", group="checkout", hold=True)
        assert world.wait("rotation_completed", within=600).reason == "context"
