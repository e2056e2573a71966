"""A dispatch's turn ends before Claude Code's status line, but only while its figure can be foreseen."""

import pytest

from tests.agents.test_claude import Witnesses
from vnxd.core.model.readings import Activity

MODEL, USD_PER_TOKEN, UNLOGGED_USD = "claude-sonnet-4-6", 3e-6, 0.004


def status_line(agent, tokens, usd, **more):
    agent.hook(
        "StatusLine", cost={"total_cost_usd": usd}, context_window={"total_input_tokens": tokens}, **more
    )


def before_the_last_status_line(tmp_path, markup=1.0, words="Result: done", last_model=MODEL, **more):
    agent, usd = Witnesses(tmp_path), UNLOGGED_USD
    agent.hook("UserPromptSubmit", prompt="x")
    for tokens in (10_000, 20_000):
        agent.answer("Working.", tokens, model=MODEL)
        status_line(agent, tokens, usd := usd + tokens * USD_PER_TOKEN * markup, **more)
        agent.read()
    agent.answer(words, 30_000, model=last_model)
    agent.hook("Stop", last_assistant_message=words)
    return agent


def test_the_last_request_is_added_at_the_list_price_and_the_clis_figure_has_the_last_word(tmp_path):
    agent = before_the_last_status_line(tmp_path)
    reading = agent.read()
    assert (reading.activity, reading.cost_usd) == (Activity.IDLE, pytest.approx(0.18 + UNLOGGED_USD))
    assert agent.watcher.cost_due

    status_line(agent, 30_000, 0.2)
    assert (agent.read().cost_usd, agent.watcher.cost_due) == (0.2, False)


def test_a_status_line_that_never_comes_is_given_up(tmp_path):
    agent = before_the_last_status_line(tmp_path)
    assert (agent.read(after=1.1).activity, agent.watcher.cost_due) == (Activity.IDLE, False)


@pytest.mark.parametrize(
    "case",
    [
        {"markup": 0.9},
        {"markup": 1.1},
        {"last_model": "claude-opus-4-6"},
        {"words": "The handover is written."},
        {"rate_limits": {"five_hour": {"used_percentage": 10, "resets_at": 1_900_000_000}}},
    ],
    ids=["cheaper", "dearer", "another model", "no result", "subscription"],
)
def test_otherwise_the_turn_waits_for_the_status_line(tmp_path, case):
    assert before_the_last_status_line(tmp_path, **case).read().activity is Activity.BUSY
