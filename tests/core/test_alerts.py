"""A person is called for what needs them, and once."""

from collections import Counter

from tests.support.scenario import Scenario
from tests.support.work import Work, outcome
from vnxd.core import receipts as r
from vnxd.core.alerts import AlertTracker
from vnxd.core.model.values import Usage
from vnxd.core.reasons import Recovery

SPEND = {"token_usage": Usage(), "cost_usd": None}
ENDED = SPEND | {"final": True, "reported": None, "verified": None, "score": None}


def kinds(*receipts):
    tracker, state = AlertTracker(), Scenario(1).state
    alerts = (alert for each in receipts for alert in tracker.alerts([each], state))
    return [alert.kind for alert in alerts if alert.kind != "drained"]


def test_a_terminal_that_keeps_trying_is_told_of_once():
    down = r.TerminalDown(terminal="T1", reason="validation_failed", retry_in_seconds=1)
    failed = r.RotationFailed(terminal="T1", reason="validation_failed", duration_seconds=1)
    expired, restarted = (
        r.TerminalReset(terminal="T1", reason=each) for each in (Recovery.BREAKER_EXPIRED, Recovery.MANUAL)
    )
    assert kinds(failed, down, expired, failed, down, restarted, down) == ["rotation_failed", "down", "down"]
    assert kinds(down, r.DispatchCompleted(terminal="T1", **ENDED), down) == ["down", "down"]
    refusals = (r.TerminalLimited(**SPEND, reason="x", refusals=n, retry_in_seconds=1) for n in (1, 2, 3, 1))
    assert kinds(*refusals) == ["limited", "limited"]


def test_a_failure_is_told_once_though_it_was_retried_and_took_others_with_it():
    tries = [r.DispatchFailed(**ENDED | {"final": final}) for final in (False, True)]
    assert kinds(*tries, r.DispatchFailed(**ENDED, predecessor_id="first")) == ["failed"]


class Watched(Scenario):
    def __init__(self, *arguments, **tables):
        self.tracker, self.alerts = AlertTracker(), []
        super().__init__(*arguments, **tables)

    def submit(self, event):
        decision = super().submit(event)
        self.alerts += self.tracker.alerts(decision.receipts, self.state)
        return decision


def test_a_budget_a_violation_and_the_drained_queue_are_each_one_alert():
    rule = {"no-secrets": {"command": "rule", "kind": "rule"}}
    world = Watched(2, budget={"dispatch_tokens": "100k"}, checks=rule)
    world.add("costly", Work(steps=20))
    world.add("careless", Work(steps=1, checks={"no-secrets": [outcome(1)]}))
    world.add("fine", Work(steps=1))
    world.run(3600)

    assert Counter(each.kind for each in world.alerts) == {"budget": 1, "violation": 1, "drained": 1}
    assert world.alerts[-1].title == "The queue is drained, but for 1 held"


def test_the_queue_is_drained_though_some_wait_behind_a_held_one_or_the_last_was_cancelled():
    world = Watched(2)
    world.add("blocked", Work(final_messages=["Result: blocked"]))
    world.add("behind", after=["blocked"])
    world.add("long", Work(steps=1000, tokens_per_step=0))
    world.run(600)
    assert [each.kind for each in world.alerts] == ["held"]
    world.command("cancel", "long")
    world.run(60)
    assert [each.title for each in world.alerts[1:]] == [
        "The queue is drained, but for 1 held and 1 behind that"
    ]


def test_the_drained_queue_counts_what_waits_for_a_dispatch_that_has_not_come():
    world = Watched(1)
    world.add("early", after=["later"])
    world.finish("a")
    assert [each.title for each in world.alerts] == ["The queue is drained, but for 1 that cannot start"]


def test_the_alert_for_a_held_landing_has_its_ask(fleet):
    world = fleet(worktrees=True, land={"auto": True})
    world.add("unchecked")
    [alert] = AlertTracker().alerts([world.wait("landing_held")], world.state)
    assert [alert.ask_id] == [each.ask_id for each in world.asks()]
