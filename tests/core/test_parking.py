"""No worker waits for an absent person, and a late answer is good for exactly its call."""

import copy
import itertools

import pytest

from tests.sim import promises
from tests.support.work import Work
from vnxd.core.asks.parking import REFUSAL
from vnxd.core.model.actor import PERSON
from vnxd.core.model.requests import Answer


def parked(world, *kinds, work=None, **fields):
    world.add("a", work or Work(asks={2: list(kinds or ["permission"])}), **fields)
    world.wait("dispatch_held")
    return world.receipts("ask_opened")[0]


def given(world):
    return [each.answer for each in world.asked.values()]


@pytest.mark.parametrize("worktrees", [False, True])
@pytest.mark.parametrize(
    ("kind", "manner", "source"),
    [
        ("permission", "writes", "agent"),
        ("permission", "incomplete", "agent"),
        ("by_key", "writes", "agent"),
        ("permission", "silent", "fallback"),
        ("permission", "stubborn", "fallback"),
        ("unanswerable", "writes", "fallback"),
    ],
)
def test_the_worker_goes_on_and_the_ask_stays_open(fleet, worktrees, kind, manner, source):
    world = fleet(worktrees=worktrees)
    opened = parked(world, work=Work(asks={2: [kind]}, manner=manner))
    assert world.time_of(world.wait("ask_parked")) - world.time_of(opened) == pytest.approx(900, abs=0.01)
    assert world.receipts("dispatch_held")[0].reason == "unanswered"
    world.finish("b")
    assert world.receipts("handover_accepted")[-1].handover_source == source
    [ask] = world.asks()
    assert (ask.ask_id, ask.parked, ask.options) == (opened.ask_id, True, ("yes", "no"))
    assert world.answer("a", "yes") is None
    if kind == "unanswerable":
        world.wait("ask_opened", 2)
        world.agents["T1"].answer_at_terminal()
    world.wait("dispatch_completed", dispatch_id="a", within=120)
    assert world.steps["a", 1] == [1, 2]


def test_a_late_yes_is_good_for_that_call_once(fleet):
    world = fleet()
    opened = parked(world, "permission", "permission")
    world.answer(opened.ask_id, "yes")
    third = world.wait("ask_opened", 3)
    world.run(60)
    assert given(world) == [REFUSAL, Answer(allow=True), None]
    assert [each.ask_id for each in world.asks()] == [third.ask_id]
    used = world.receipts("ask_answered")[1]
    assert (used.via, used.earlier_ask_id, used.actor) == ("earlier_answer", opened.ask_id, PERSON)


def test_a_late_yes_is_good_for_no_other_call_and_outlasts_a_rotation_and_a_restart(fleet):
    world, work = fleet(), Work(steps=30, tokens_per_step=9000, asks={1: ["permission"]})
    parked(world, work=work)
    work.asks = {2: ["permission"], 29: ["permission"]}
    world.answer("a", "yes")
    other = world.wait("ask_opened", 2)
    world.kill()
    world.run(30)
    assert [each.ask_id for each in world.asks()] == [other.ask_id]
    world.answer("a", "no")
    world.wait("rotation_completed")
    assert [each.answer.allow for each in world.state.fleet.dispatches["a"].parked.values()] == [True]


def test_a_late_yes_is_not_another_dispatchs(fleet):
    world = fleet()
    parked(world)
    world.command("pause")
    world.answer("a", "yes")
    world.command("cancel", "a")
    world.command("resume")
    world.add("a", Work(asks={2: ["permission"]}))
    world.wait("ask_opened", 2)
    world.run(60)
    assert len(world.asks()) == 1


@pytest.mark.parametrize(
    ("kind", "choice", "expected"),
    [("permission", "no", Answer(allow=False)), ("question", "2", Answer(allow=True, choices=(2,)))],
)
def test_a_late_no_or_choice_continues_the_dispatch(fleet, kind, choice, expected):
    world = fleet()
    parked(world, kind)
    world.answer("a", choice)
    world.wait("dispatch_completed", within=120)
    assert given(world) == [REFUSAL, expected]


def test_a_release_grants_nothing(fleet):
    world = fleet()
    opened = parked(world)
    world.command("release", "a")
    again = world.wait("ask_opened", 2)
    assert world.answer(opened.ask_id, "yes")
    assert [each.ask_id for each in world.asks()] == [again.ask_id]


@pytest.mark.parametrize("where", ["command", "terminal"])
def test_an_answer_in_the_middle_of_parking_counts_once_and_holds_nothing(fleet, where):
    world = fleet()
    world.add("a", Work(asks={2: ["permission"]}))
    world.wait("ask_parked")
    world.answer("a", "yes") if where == "command" else world.agents["T1"].answer_at_terminal()
    world.wait("dispatch_completed", within=300)
    assert given(world).count(Answer(allow=True)) == 1
    assert world.story("dispatch_held") == []


def test_a_dispatch_that_is_cancelled_while_it_is_parked_takes_no_answer(fleet):
    world = fleet()
    world.add("a", Work(asks={2: ["permission"]}))
    world.wait("ask_parked")
    world.command("cancel", "a")
    assert "being cancelled" in world.answer("a", "yes")
    world.wait("dispatch_cancelled")
    assert (world.asks(), world.receipts("ask_answered")) == ([], [])


@pytest.mark.parametrize("work", [Work(asks={2: ["permission"]}), Work(final_messages=["Result: blocked"])])
@pytest.mark.parametrize(
    ("verb", "said"), [("release", "a was released"), ("cancel", "a has ended (cancelled)")]
)
def test_an_answer_after_a_release_or_a_cancel_is_told_of_that(fleet, work, verb, said):
    world = fleet()
    world.add("a", copy.deepcopy(work))
    world.wait("dispatch_held")
    [ask] = world.asks()
    world.command(verb, "a")
    assert world.answer(ask.ask_id, "yes") == f"cannot answer {ask.ask_id}: it is no longer open: {said}"


def test_a_dialog_that_is_no_request_frees_its_worker_too(fleet):
    world = fleet()
    world.add("a", Work(mishaps={2: ["dialog"]}), timeout_seconds=100)
    assert world.wait("dispatch_held", within=1000).reason == "unanswered"
    [ask] = world.asks()
    assert (ask.kind, ask.text[-6:]) == ("held", "Allow?")
    world.answer("a", "yes")
    world.wait("dispatch_completed", within=120)


def test_waiting_and_parking_are_not_charged_to_the_timeout(fleet):
    world = fleet()
    parked(world, work=Work(asks={2: ["permission"]}, manner="silent"), timeout_seconds=40)
    world.run(5000)
    world.answer("a", "yes")
    world.wait("dispatch_completed", within=120)


@pytest.mark.parametrize("tables", [{"asks": {"park_after": 0}}, {"fleet": {"orchestrator": True}}])
def test_nothing_is_parked_at_zero_or_on_t0(fleet, tables):
    world = fleet(**tables)
    world.add("a", Work(asks={1: ["permission"]}), terminal="T0" if "fleet" in tables else None)
    world.run(20_000)
    assert world.story("ask_") == ["ask_opened"]


def test_a_person_at_the_terminal_puts_parking_off_until_they_fall_silent(fleet):
    world = fleet()
    world.add("a", Work(asks={1: ["permission"]}))
    world.wait("ask_opened")
    world.run(800)
    agent, typed_at = world.agents["T1"], world.now
    agent.attended_at_utc = world.instant().utc
    agent.changed()
    assert world.time_of(world.wait("ask_parked")) == pytest.approx(typed_at + 900, abs=0.01)


def test_a_crash_after_any_receipt_of_a_parking(fleet):
    for crash_after in itertools.count(1):
        world, count = fleet(), itertools.count(1)
        world.add("a", Work(asks={2: ["permission"]}))
        world.wait("ask_opened")
        world.happens = lambda fault, n=crash_after, c=count: fault == "daemon_crash" and next(c) == n
        world.wait("dispatch_held")
        world.run(10)
        world.answer("a", "yes")
        world.wait("dispatch_completed", within=300)
        world.run(10)
        assert given(world) == [REFUSAL, Answer(allow=True)], crash_after
        assert list(promises.violations(world)) == [], crash_after
        if len(world.receipts("daemon_started")) == 1:
            break
    assert crash_after > 20


def test_an_answer_that_is_on_its_way_is_not_parked_however_long_the_daemon_was_away(fleet):
    world = fleet(asks={"park_after": 2})
    world.add("a", Work(asks={1: ["permission"]}))
    world.wait("ask_opened")
    world.downtime = lambda: 5000
    world.once("daemon_crash", "job_fails")
    world.answer("a", "yes")
    world.wait("dispatch_completed")
    assert world.story("ask_") == ["ask_opened", "ask_answered", "ask_closed"]
