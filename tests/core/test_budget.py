"""Budgets stop work, lose none of it, and let it go on."""

from pathlib import Path

from tests.support.scenario import Scenario
from tests.support.work import Work
from vnxd.core import inputs
from vnxd.core.model.values import Instant
from vnxd.settings import Settings

LONG = Work(steps=10, tokens_per_step=100, seconds_per_step=10)
"""Each request is of about 20k tokens."""


def spent(world):
    return sum(each.token_usage.total for each in world.receipts() if hasattr(each, "token_usage"))


def test_a_dispatch_is_held_at_its_budget_and_each_release_gives_it_another():
    world = Scenario(2, budget={"dispatch_tokens": "130k"})
    world.add("long", LONG)

    held = world.wait("dispatch_held")

    assert (held.reason, world.receipts("budget_exceeded")[0].dispatch_id) == ("dispatch_budget", "long")
    assert 130_000 <= held.dispatch_usage.total < 130_000 + 21_000
    assert world.finish("other", Work(steps=1)).reported == "done"
    world.command("release", "long")
    assert world.wait("dispatch_completed", dispatch_id="long").attempt == 1
    assert world.steps["long", 1] == list(range(1, 11))
    assert len(world.receipts("budget_exceeded")) == 1


def test_the_daily_budget_stops_every_worker_until_midnight_even_across_a_restart():
    world = Scenario(2, budget={"daily_tokens": "300k"})
    for name in "abc":
        world.add(name, LONG)
    world.wait("budget_exceeded")
    world.run(60)
    at_the_stop = spent(world)

    world.kill()
    world.run(3600)

    assert (
        300_000
        <= at_the_stop
        == spent(world)
        == world.status()["budget"]["day_tokens"]
        < 300_000 + 2 * 21_000
    )
    assert [world.waiting_for(name) for name in "abc"] == ["budget"] * 3
    assert not any(each.interrupted for each in world.receipts("dispatch_requeued"))
    restored = world.wait("budget_restored")
    assert world.time_of(restored) % 86400 < 2
    world.wait("dispatch_completed", count=3, within=3 * 86400)
    assert all(world.steps[name, 1] == list(range(1, 11)) for name in "abc")


def test_raising_the_daily_budget_lets_work_go_on_at_once():
    world = Scenario(1, budget={"daily_tokens": "50k"})
    world.add("job", LONG)
    world.wait("dispatch_requeued")
    tables = {"fleet": {"workers": 1, "orchestrator": False}, "budget": {"daily_tokens": "1M"}}

    world.submit(inputs.Reloaded(Settings.model_validate(tables).policy(Path("/handovers"))))

    world.wait("dispatch_completed", within=600)
    assert world.story("budget") == ["budget_exceeded", "budget_restored"]


def test_a_persons_conversation_is_never_ended_for_a_budget():
    world = Scenario(
        0, fleet={"orchestrator": True}, budget={"dispatch_tokens": "30k", "daily_tokens": "30k"}
    )
    assert world.finish("job", LONG, terminal="T0").reported == "done"
    assert not world.receipts("terminal_ending")
    assert sorted(each.reason for each in world.receipts("budget_exceeded")) == [
        "daily_budget",
        "dispatch_budget",
    ]


def test_a_budget_in_dollars_says_once_that_it_cannot_count_a_model_without_a_price():
    world = Scenario(2, budget={"daily_usd": "$5"})
    world.finish("one", LONG)
    world.finish("two", LONG)
    assert world.story("budget") == ["budget_unenforced"]


def test_the_day_is_the_local_one():
    one_in_the_morning = 86400 * 20_000 + 3600
    assert Instant(0, one_in_the_morning, utc_offset=-2 * 3600).midnight == one_in_the_morning - 23 * 3600
