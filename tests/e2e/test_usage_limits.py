"""Subscriptions, logins and budgets, on the real CLIs with a made-up login."""

import json
import re
import time

import pytest

from tests.support.api.quota import FIVE_HOUR, SEVEN_DAY
from tests.support.chatgpt import sign_in_with_chatgpt
from tests.support.clis import REAL, only, restore_defaults, subscribe
from tests.support.project import ONE_ROTATION, steps
from vnxd.sim import model

MENU = "Stop and wait for limit to reset"
UNTIL_RESET_SECONDS = 69 * 3600
UNLISTED = {"claude": "claude-opus-5-6", "codex": "gpt-99-made-up", "gemini": "gemini-99-made-up"}


def blocks(project):
    return [each for each in project.events() if each.split("_")[-1] in ("limited", "waiting", "resumed")]


def test_the_weekly_limits_menu_is_a_limit_and_its_dispatch_fails_over(make_project):
    project = make_project("claude")
    subscribe(project).exhaust(SEVEN_DAY, UNTIL_RESET_SECONDS)
    project.start(2, terminals={"T2": {"agent": {"provider": "demo"}}})

    done = project.finish("job", "sim: steps=1", terminal="T1")

    assert project.receipt("terminal_limited")["retry_in_seconds"] == pytest.approx(
        UNTIL_RESET_SECONDS, abs=120
    )
    assert (done["event_type"], done["terminal"]) == ("dispatch_completed", "T2")
    assert blocks(project) == ["terminal_limited"]


@pytest.mark.slow
@pytest.mark.parametrize(("terminal", "countdown"), [("T1", True), ("T0", False), ("T1", False)])
def test_a_limit_is_resumed_once_in_the_same_session_at_a_countdown_or_a_menu(claude, terminal, countdown):
    quota = subscribe(claude)
    restore_defaults(claude)
    (claude.claude_dir / "settings.json").write_text(json.dumps({"autoContinueAtUsageLimit": countdown}))
    claude.start(int(terminal == "T1"), fleet={"orchestrator": terminal == "T0"})
    session = claude.terminal(terminal)["session_id"]

    def run_out_after_a_step(messages):
        claude.api.respond = model.respond
        quota.exhaust(FIVE_HOUR, resets_in=8)
        return model.respond(messages)

    claude.api.respond = run_out_after_a_step
    claude.drop("job", "sim: steps=2 log=steps", terminal=terminal)
    claude.until(lambda: ("Continuing" if countdown else MENU) in claude.screen(terminal))

    done = claude.receipt(None, final=True)
    assert (done["event_type"], done["session_id"]) == ("dispatch_completed", session)
    assert blocks(claude) == ["terminal_limited", "terminal_resumed"]
    assert claude.steps() == steps("job", 2)
    assert len(claude.api.prompts("Your turn was cut short")) == 1
    assert "esc to cancel" not in claude.screen(terminal)


@only(["claude", "codex"])
@pytest.mark.parametrize("lane", ["session", "headless"])
@pytest.mark.slow
def test_a_turn_that_ends_unfinished_with_a_window_full_goes_on_at_the_reset(project, lane):
    quota = subscribe(project, project.provider)
    quota.set(FIVE_HOUR, 100)
    project.start(1)
    assert project.finish("whole", "sim: steps=0", lane=lane)["event_type"] == "dispatch_completed"

    def stop_for_the_limit(messages):
        project.api.respond = model.respond
        quota.set(FIVE_HOUR, 100, resets_in=4)
        return model.Reply(21_000, text="I am near the limit.\n\nResult: blocked")

    project.api.respond = stop_for_the_limit

    assert project.finish("job", "sim: steps=1", lane=lane)["event_type"] == "dispatch_completed"
    assert blocks(project) == ["terminal_limited", "terminal_resumed"]
    assert project.receipt("terminal_limited")["retry_in_seconds"] <= 60


@only(["claude", "codex"])
@pytest.mark.slow
def test_a_limit_in_the_handover_and_one_in_the_validation_only_delay_a_rotation(project):
    quota, signs = subscribe(project, project.provider), ["ROTATION-HANDOVER|: handover]", "VNXD-"]

    def run_out_twice(messages):
        if signs and re.search(signs[0], messages[-1].text):
            signs.pop(0)
            quota.exhaust(FIVE_HOUR, resets_in=3)
        return model.respond(messages)

    project.api.respond = run_out_twice
    project.start(1, rotation={"hard_pct": 40})

    assert project.finish("long", f"sim: {ONE_ROTATION}")["event_type"] == "dispatch_completed"
    assert project.steps() == steps("long", 5)
    assert blocks(project) == [*["terminal_limited", "terminal_resumed"] * 2, "rotation_resumed"]
    assert not project.receipts("handover_repeated", reason="incomplete")
    rotated = project.receipt("rotation_completed")
    assert (rotated["score"], rotated["handover_source"] != "fallback") == (1, True)


@only(["codex"])
@pytest.mark.slow
def test_a_chatgpt_subscriber_gets_past_90_percent_and_through_a_limit(project):
    quota = subscribe(project, "codex")
    sign_in_with_chatgpt(project)
    restore_defaults(project)
    quota.set(FIVE_HOUR, 92)
    project.start(1)
    assert project.finish("near", "sim: steps=1", priority="P0")["reported"] == "done"

    quota.exhaust(FIVE_HOUR, resets_in=8)

    assert project.finish("over", "sim: steps=1", priority="P0")["reported"] == "done"
    assert blocks(project) == ["terminal_limited", "terminal_resumed"]


@only(REAL)
@pytest.mark.slow
def test_a_login_that_keeps_failing_calls_a_person_and_a_later_one_is_noticed(project):
    project.api.respond = lambda messages: model.Reply(0, error_status=401)
    project.start(1, limits={"api_backoff": "0.05s"})
    project.drop("job", "sim: steps=0")

    assert project.receipt("terminal_waiting")["reason"] == "login"
    assert [each["reason"] for each in project.receipts("terminal_limited")] == ["login"] * 3

    project.api.respond = model.respond
    assert project.receipt(None, final=True)["event_type"] == "dispatch_completed"


@pytest.mark.parametrize(("lane", "spender"), [("headless", "agent"), ("session", "subagent")])
def test_a_dollar_budget_holds_on_a_model_that_only_claude_code_has_a_price_for(claude, lane, spender):
    def spend_for_ever(messages):
        if spender == "subagent" and any("<task>" in each.text for each in messages):
            return model.respond(messages)
        call = model.Call("Bash", {"command": f"echo {time.time()}"})
        return model.Reply(100_000, call=call, seconds=0.5)

    claude.api.respond = spend_for_ever
    claude.start(1, agent={"model": UNLISTED["claude"]}, budget={"dispatch_usd": 0.1})

    claude.drop("job", "sim: steps=0 subagent=1", lane=lane)

    assert 0.1 <= claude.receipt("dispatch_held", reason="dispatch_budget")["cost_usd"] < 0.3
    assert len(claude.api.exchanges) < 15
    assert not claude.receipts("budget_unenforced")


@only(["codex", "gemini"])
def test_a_model_without_a_price_is_refused_before_it_spends_and_runs_once_it_has_one(project):
    name = UNLISTED[project.provider]
    tables = {"agent": {"model": name}, "budget": {"daily_usd": 5}}
    project.start(1, ready=False, **tables)
    project.drop("job", "sim: steps=0")

    assert f"{name} has no known price" in project.receipt("terminal_down")["detail"]
    assert not project.api.exchanges

    project.configure(**tables, prices={name: {"input": 1, "output": 1}})
    project.run("reload")
    assert project.receipt("dispatch_completed")["cost_usd"] > 0


@only(REAL)
@pytest.mark.slow
def test_work_and_a_rotation_need_no_setting_that_only_the_tests_make(project):
    restore_defaults(project)
    project.start(1, rotation={"hard_pct": 40})

    assert project.finish("long", f"sim: {ONE_ROTATION}")["event_type"] == "dispatch_completed"

    assert project.steps() == steps("long", 5)
    assert project.receipts("rotation_completed")
    assert not blocks(project)
    if project.provider == "codex":
        flags = {"check_for_update_on_startup=false", "notice.hide_rate_limit_model_nudge=true"}
        assert flags <= set(project.agent().cmdline())
    if project.provider == "gemini":
        [copy] = project.home.run.glob("T1/*/home/.gemini/settings.json")
        assert json.loads(copy.read_text())["general"]["enableAutoUpdate"] is False
        assert "general" not in json.loads((project.user / ".gemini/settings.json").read_text())
