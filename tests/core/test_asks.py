"""One inbox, and an answer that belongs to one request."""

import itertools

import pytest
from msgspec.structs import replace

from tests.support.work import Work
from vnxd.core import permissions
from vnxd.core.alerts import AlertTracker
from vnxd.core.asks.texts import RECORDED_CHARACTERS
from vnxd.core.model.actor import PERSON, Actor
from vnxd.core.model.requests import Answer, SettledBy


def asking(world, kind="permission", name="a", **more):
    world.add(name, Work(asks={2: [kind]}, **more))
    return world.wait("ask_opened", dispatch_id=name)


def given(world):
    return [each.answer for each in world.asked.values() if each.by is SettledBy.VNXD]


@pytest.mark.parametrize("target", ["{ask}", "a", "T1", "t1"])
def test_a_permission_is_listed_once_and_answered_once(fleet, target):
    world = fleet()
    opened = asking(world)
    [ask] = world.asks()
    assert (ask.ask_id, ask.kind, ask.terminal, ask.dispatch_id) == (opened.ask_id, "permission", "T1", "a")
    assert (ask.text, ask.options) == ("a step 2", ("yes", "no"))
    assert world.answer(target.format(ask=ask.ask_id), "yes") is None
    assert world.asks() == []
    assert "a person has answered it (yes)" in world.answer(ask.ask_id, "no")
    world.wait("dispatch_completed")
    assert given(world) == [Answer(allow=True)]
    [said] = world.receipts("ask_answered")
    assert (said.actor, said.via, world.receipts("ask_closed")[0].reason) == (PERSON, "command", "delivered")


def test_a_late_answer_does_not_fall_on_the_next_request(fleet):
    world = fleet()
    world.add("a", Work(asks={1: ["permission", "permission"]}))
    first = world.wait("ask_opened")
    world.agents["T1"].answer_at_terminal()
    second = world.wait("ask_opened", 2)
    assert "at the terminal" in world.answer(first.ask_id, "yes")
    assert ([each.ask_id for each in world.asks()], given(world)) == ([second.ask_id], [])
    assert [(each.via, each.allow) for each in world.receipts("ask_answered")] == [("terminal", True)]


def test_the_ledger_says_so_when_the_terminal_was_quicker(fleet):
    world = fleet()
    opened = asking(world)
    world.answer(opened.ask_id, "yes")
    world.agents["T1"].answer_at_terminal(allow=False)
    closed = world.wait("ask_closed")
    assert (closed.reason, given(world)) == ("overtaken", [])
    assert closed.detail.endswith("at the terminal (no)")


@pytest.mark.parametrize(
    ("kind", "choice", "message", "expected"),
    [
        ("permission", "no", "not on prod", Answer(allow=False, words="not on prod")),
        ("permission", "2", None, None),
        ("permission", None, "sure", None),
        ("question", "2", "and index it", Answer(allow=True, choices=(2,), words="and index it")),
        ("question", None, "MySQL", Answer(allow=True, words="MySQL")),
        ("question", "no", None, Answer(allow=False)),
        ("question", "yes", None, None),
        ("question", "0", None, None),
        ("question", "3", None, None),
        ("question", "1,2", None, None),
        ("question", None, " ", None),
    ],
)
def test_each_kind_takes_only_what_it_can_mean(fleet, kind, choice, message, expected):
    world = fleet()
    asking(world, kind)
    refusal = world.answer("a", choice, message)
    world.run(5)
    assert (refusal is None, given(world)) == (bool(expected), [expected] * bool(expected))
    assert len(world.asks()) == (not expected)


def test_a_no_that_ends_the_turn_does_not_stop_the_work(fleet):
    world = fleet()
    asking(world, "by_key")
    world.answer("a", "no")
    world.wait("dispatch_completed", within=60)
    assert len(world.receipts("terminal_waiting")) == 1


@pytest.mark.parametrize("kind", ["unanswerable", "dialog"])
def test_what_needs_the_terminal_is_listed_but_refused(fleet, kind):
    world = fleet()
    world.add("a", Work(mishaps={1: [kind]}) if kind == "dialog" else Work(asks={1: [kind]}))
    world.wait("terminal_waiting")
    [ask] = world.asks()
    assert ask.command == "vnxd attach T1"
    assert "vnxd attach T1" in world.answer(ask.ask_id, "yes")


def test_a_blocked_dispatch_asks_its_whole_question_anew_each_time(fleet):
    world, question = fleet(), "Background. " * 200 + "\nDrop the table?\nResult: blocked"
    world.add("a", Work(final_messages=[question, question, "Result: done"]))
    world.wait("dispatch_held")
    [first] = world.asks()
    assert (first.kind, first.text) == ("blocked", question)
    assert world.status()["asks"][0]["text"].endswith("Drop the table?\nResult: blocked")
    assert world.status()["queue"][0]["waiting_for"]["detail"].endswith("with your answer after `-m`")
    assert "no open ask" in world.answer("T1", "yes")
    world.answer("a", "no", "Rename it")
    assert world.receipts("dispatch_released")[0].detail == "no. Rename it"
    world.wait("dispatch_held", 2)
    assert world.answer(first.ask_id, "yes")
    assert world.asks()[0].ask_id != first.ask_id


@pytest.mark.parametrize(("choice", "ending"), [("yes", "dispatch_completed"), ("no", "dispatch_cancelled")])
def test_any_other_hold_is_released_or_cancelled_even_through_a_crash(fleet, choice, ending):
    world = fleet()
    world.add("a", hold=True)
    world.run(1)
    assert [(each.kind, each.reason) for each in world.asks()] == [("held", "hold")]
    world.once("daemon_crash")
    world.answer("a", choice)
    assert world.story("ask_", "dispatch_")[-1] == "ask_answered"
    world.wait(ending)


def test_a_crash_after_any_receipt_neither_loses_nor_doubles_an_answer(fleet):
    for crash_after in itertools.count(1):
        world, count = fleet(), itertools.count(1)
        opened = asking(world)
        world.kill()
        world.run(5)
        assert [each.ask_id for each in world.asks()] == [opened.ask_id]
        world.happens = lambda fault, n=crash_after, c=count: fault == "daemon_crash" and next(c) == n
        world.answer("a", "yes")
        world.wait("dispatch_completed")
        assert given(world) == [Answer(allow=True)]
        assert world.story("ask_") == ["ask_opened", "ask_answered", "ask_closed"]
        if len(world.receipts("daemon_started")) == 2:
            break
    assert crash_after > 3


def test_an_ask_goes_with_its_agent(fleet):
    world = fleet()
    opened = asking(world)
    world.agents["T1"].die()
    world.wait("ask_opened", 2)
    assert "stopped waiting" in world.answer(opened.ask_id, "yes")


def test_a_long_text_keeps_both_ends_in_its_receipt(fleet):
    opened = asking(fleet(), ask_text="START" + "x" * 10**6 + "END")
    assert (len(opened.text), opened.text[:5], opened.text[-3:]) == (RECORDED_CHARACTERS, "START", "END")


def test_a_call_that_the_cli_refuses_is_recorded_once(fleet):
    world = fleet()
    world.add("a", Work(asks={1: ["dont_ask"], 2: ["dont_ask"]}))
    world.wait("call_refused")
    world.kill()
    world.wait("dispatch_completed")
    assert [each.text for each in world.receipts("call_refused", dispatch_id="a")] == ["a step 1", "a step 2"]


@pytest.mark.parametrize("actor", [Actor("agent", "T0"), Actor("agent", "T1"), Actor("check", "T1")])
def test_only_a_person_may_answer(fleet, actor):
    assert permissions.refusal(actor, permissions.Action.ANSWER, fleet().policy)


def test_one_alert_tells_of_an_ask_with_the_end_of_its_text(fleet):
    world = fleet()
    opened = asking(world, "question", ask_text="Background. " * 500 + "Which database?")
    [alert] = AlertTracker().alerts(world.receipts(), world.state)
    assert (alert.kind, alert.ask_id) == ("waiting", opened.ask_id)
    assert f"vnxd answer {opened.ask_id} NUMBER" in alert.title
    assert alert.detail.endswith("Which database?\n1. Postgres\n2. SQLite")


def test_an_answer_that_the_cli_does_not_take_leaves_an_ask_for_the_terminal(fleet):
    world = fleet()
    opened, agent = asking(world), world.agents["T1"]
    world.happens = lambda fault: fault == "job_fails"
    world.answer("a", "yes")
    agent.asked.request = replace(agent.asked.request, answerable=False)
    agent.changed()
    world.run(1)
    world.happens = lambda fault: False
    assert [each.command for each in world.asks()] == ["vnxd attach T1"]
    assert "does not take an answer" in world.answer(opened.ask_id, "yes")
    assert world.wait("dispatch_held", within=1000).reason == "unanswered"
