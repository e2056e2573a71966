import io

import msgspec
import pytest
from msgspec.structs import replace
from rich.console import Console

from tests.support.scenario import Scenario
from tests.support.watching import report
from tests.support.work import Work
from vnxd.client.status import StatusReport
from vnxd.ui.status import render


def shown(status, width=80):
    console = Console(file=io.StringIO(), width=width)
    console.print(render(msgspec.convert(status, StatusReport), console.width))
    return console.file.getvalue()


@pytest.mark.parametrize(
    ("work", "verdict"),
    [
        (Work(), "✓ Healthy: 1 idle"),
        (Work(mishaps={1: ["dialog"]}), "✗ Needs you: T1 is waiting"),
        (Work(mishaps={1: ["usage_limit"]}), "! Held back: T1 is limited"),
        (Work(final_messages=["Result: blocked"]), "✗ Needs you: job is held"),
        (Work(final_messages=["Result: failed"]), "! Held back: job failed"),
    ],
)
def test_the_first_line_says_whether_a_person_is_needed(work, verdict):
    world = Scenario(1)
    world.add("job", work)
    world.run(30)
    assert shown(report(world)).startswith(f"{verdict}\n")


def test_a_spent_budget_needs_a_person_and_the_rot_is_shown():
    world = Scenario(2, budget={"daily_tokens": "30k", "daily_usd": 20})
    world.add("job")
    exceeded = world.wait("budget_exceeded")
    status = report(world)
    status["terminals"][0]["rot_pct"] = 31.4

    text = " ".join(shown(status).split())

    assert text.startswith("✗ Needs you: today's budget is spent")
    for words in ("of 30k", "$? of $20.00", exceeded.detail, "31%"):
        assert words in text


def test_a_long_dialog_is_cut_to_its_question_and_its_end():
    screen = "\n".join(["old output"] * 20 + ["Run rm?"] + [f"{number}. Choice" for number in range(8)])
    status = report(Scenario(1))
    status["terminals"][0] |= {"state": "waiting", "reason": {"code": "dialog", "detail": screen}}
    text = shown(status)
    assert ("Run rm?" in text, "7. Choice" in text, "old output" in text) == (True, True, False)


@pytest.mark.parametrize(
    ("costs", "cells", "today"),
    [
        ((None, None), ("$?", "$?"), "$?"),
        ((0.0, 0.0), ("$?", "$?"), "$?"),
        ((1.5, None), ("$1.50", "$?"), "≥$1.50 (some tokens unpriced)"),
        ((1.5, 0.001), ("$1.50", "<$0.01"), "$1.50"),
    ],
)
def test_an_unknown_cost_is_never_shown_as_nothing_or_left_out(costs, cells, today):
    world = Scenario(2)
    for name in "ab":
        world.add(name)
    world.wait("dispatch_completed", count=2)
    state = world.state
    for name, cost in zip(("T1", "T2"), costs, strict=True):
        terminal = state.fleet.terminals[name]
        terminal.cost_usd, terminal.session.cost_usd = cost, cost or 0.0
        state.live(terminal).reading = replace(state.reading(terminal), cost_usd=cost)
    [(began, spent)] = state.fleet.lately_spent.items()
    state.fleet.lately_spent[began] = replace(spent, usd=costs[0] and sum(filter(None, costs)))

    lines = shown(report(world), 120).splitlines()

    assert tuple(line.split()[-1] for line in lines if line.startswith(("T1", "T2"))) == cells
    assert f" tokens, {today} · " in lines[1]


@pytest.mark.parametrize(("seconds", "headline"), [(30, "T1 is waiting for you"), (2000, "job is parked")])
def test_an_ask_is_shown_by_its_end_with_the_command_that_answers_it(seconds, headline):
    world = Scenario(1)
    world.add("job", Work(asks={1: ["permission"]}, ask_text="cd build &&\n" * 500 + "rm -r out"))
    world.run(seconds)
    text = shown(report(world))
    assert f"{headline}: run `vnxd answer {world.asks()[0].ask_id} yes|no`" in text
    assert ("rm -r out" in text, "attach" in text, text.count("\n") < 25) == (True, False, True)
