"""Unfinished turns at a usage limit, and logins that fail."""

import pytest

from tests.support.scenario import Scenario
from tests.support.work import Work
from vnxd.core import inputs
from vnxd.core.alerts import AlertTracker
from vnxd.core.model.values import Instant


def test_an_unfinished_turn_waits_for_the_reset_across_a_restart():
    world = Scenario(1)
    world.add("job", Work(mishaps={2: ["stops_at_limit"]}))
    limited = world.wait("terminal_limited")
    world.kill()

    assert world.time_of(world.wait("terminal_resumed")) == pytest.approx(world.time_of(limited) + 605, abs=1)
    assert world.wait("dispatch_completed").attempt == 1
    assert not world.story("dispatch_held", "result_requested")


def test_after_an_early_resume_the_agents_word_stands():
    world = Scenario(1)
    world.add("job", Work(mishaps={1: ["stops_at_limit"] * 2}))
    world.wait("terminal_limited")
    world.command("resume", "T1")
    assert world.wait("dispatch_held", within=60).reason == "blocked"


def test_a_lost_login_backs_off_calls_a_person_once_and_goes_on_by_itself():
    world, tracker, alerts = Scenario(1), AlertTracker(), []
    submit = world.submit

    def submit_and_alert(event):
        decision = submit(event)
        alerts.extend(tracker.alerts(decision.receipts, world.state))
        return decision

    world.submit = submit_and_alert
    assert world.finish("job", Work(mishaps={1: ["logged_out"]})).reported == "done"

    assert [each.retry_in_seconds for each in world.receipts("terminal_limited")] == [5, 15, 45]
    assert len(world.receipts("terminal_waiting")) == 2
    assert [each.kind for each in alerts] == ["waiting", "drained"]


@pytest.mark.parametrize(("slept", "waits"), [(3600, 0), (400, 205), (-86400, 605)])
def test_a_reset_comes_by_the_real_clock_while_the_daemon_is_away(slept, waits):
    world = Scenario(1)
    world.add("job", Work(mishaps={2: ["stops_at_limit"]}))
    limited = world.wait("terminal_limited")
    world.instant = lambda: Instant(world.now, world.now + slept)
    world.submit(inputs.Tick())

    resumed_at = world.time_of(world.wait("terminal_resumed"))
    assert resumed_at == pytest.approx(world.time_of(limited) + waits, abs=1)
