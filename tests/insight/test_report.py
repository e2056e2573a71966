"""The report's statistics, against values worked out by hand or from the virtual world's own record."""

import statistics as reference
from collections import Counter
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from pytest import approx  # noqa: PT013

from tests.support import ledgers
from tests.support.scenario import Scenario, grow
from tests.support.work import Work, outcome
from vnxd.insight import usage
from vnxd.insight.report import measures

START = datetime(2026, 1, 1, tzinfo=UTC)


def row(second, event, terminal="T1", **fields):
    at = (START + timedelta(seconds=second)).isoformat()
    return {"event_type": event, "timestamp": at} | ({"terminal": terminal} if terminal else {}) | fields


def attempt(second, name, session, pct, score, ending="completed", **fields):
    about = {"dispatch_id": name, "session_id": session, "provider": "claude"}
    end = {"final": True, "context_used_pct": pct, "context_tokens": pct * 2000, "score": score} | fields
    return [row(second, "dispatch_started", **about), row(second + 5, f"dispatch_{ending}", **about, **end)]


def rotation(second, old, new, cause="context", terminal="T1", **fields):
    about = {"terminal": terminal, "rotation_id": f"r{second}"}
    done = {"previous_session_id": old, "session_id": new, "duration_seconds": 4, "score": 1} | fields
    return [
        row(second, "handover_requested", reason=cause, session_id=old, **about),
        row(second + 6, "handover_accepted", handover_source="agent", handover_tokens=300, **about),
        row(second + 10, "rotation_completed", reason=cause, **about, **done),
    ]


def of(rows, since=None):
    return ledgers.report(rows, since and START + timedelta(seconds=since)).statistics


def concerns(rows, since=None):
    return {each.kind: each.count for each in of(rows, since).attention}


def test_measures_agree_with_textbook_values():
    assert msgspec.structs.astuple(measures.spread([2, 4, 4, None, 4, 5, 5, 7, 9])) == approx(
        (8, 5, (32 / 7) ** 0.5, 4.5, 7.6)
    )
    eight_of_ten = measures.rate_of(8, 10)
    assert (eight_of_ten.low, eight_of_ten.high) == approx((0.4902, 0.9433), abs=1e-4)
    # 20 gaps with a mean of 1 and a variance of 20/19. Student's t for 19 degrees is 2.093.
    pairs = measures.paired([(0, 0), (0, 2)] * 10)
    assert (pairs.mean, pairs.high) == approx((1, 1 + 2.093 / 19**0.5), abs=1e-3)
    # Equal sizes and spreads give 40 degrees, for which t is 2.021.
    apart = measures.difference(measures.Spread(21, 5, 2), measures.Spread(21, 3, 2))
    assert (apart.mean, apart.low) == approx((-2, -2 - 2.021 * (8 / 21) ** 0.5), abs=1e-3)
    assert measures.pearson([(1, 1), (2, 3), (3, 2)]).r == approx(0.5)


def test_what_cannot_be_known_is_null_and_not_zero():
    assert measures.spread([None]).mean is None
    assert measures.spread([1]).sd is None
    assert measures.rate([None]).share is None
    assert measures.paired([(0, 1), (0, 2)] * 9).low is None
    assert measures.difference(measures.Spread(19, 1, 1), measures.Spread(500, 2, 1)).low is None
    assert measures.pearson([(1, 0.1), (2, 0.1), (3, 0.1)]).r is None
    found = of(attempt(0, "a", "s1", 10, None))
    assert (found.quality.score.mean, found.violations.attempts.share, found.cost.all.cost_usd) == (None,) * 3
    assert ledgers.report([]) is None


def test_an_attempt_is_held_to_its_own_threshold_or_else_to_65():
    quality = of(
        [
            *attempt(0, "a", "s1", 50, 0.4, rotate_at_tokens=100_000),
            *attempt(10, "b", "s1", 70, 0.9, rotate_at_tokens=160_000),
            *attempt(20, "c", "s1", 64.9, 0.7),
            *attempt(30, "d", "s1", 65, 0.6, "failed"),
            *attempt(40, "e", "s1", 99, 0.0, "cancelled"),
        ]
    ).quality
    assert (quality.below_threshold.mean, quality.above_threshold.mean) == approx((0.8, 0.5))
    assert quality.threshold_assumed == 2
    assert [(band.from_pct, band.score.n) for band in quality.by_context] == [(50, 1), (60, 2), (70, 1)]


def test_scores_are_paired_across_each_rotation_and_again_without_those_that_a_score_caused():
    found = of(
        [
            *attempt(0, "a", "s1", 30, 0.1),
            *attempt(10, "b", "s1", 66, 0.8),
            *rotation(20, "s1", "s2"),
            *attempt(37, "c", "s2", 20, 0.9),
            *attempt(50, "d", "s2", 30, 0.2, "failed"),
            *rotation(60, "s2", "s3", "low_score"),
            *attempt(73, "e", "s3", 20, 0.7),
            *rotation(80, "s3", "s4"),
        ]
    )
    every, others = found.quality.around_rotation, found.quality.around_rotation_not_for_score
    assert (every.before.mean, every.after.mean, every.difference.n) == approx((0.5, 0.8, 2))
    assert (others.difference.mean, others.difference.n) == approx((0.1, 1))
    done = found.completion
    sides = (done.before_rotation, done.after_rotation, done.elsewhere)
    assert [(each.count, each.n) for each in sides] == [(2, 3), (2, 2), (1, 1)]
    assert (done.next_start_seconds.n, done.next_start_seconds.mean) == (2, 5)


def test_a_dispatch_that_spans_sessions_has_a_time_to_resume_but_no_context():
    world = Scenario(1, checks=ledgers.CHECKS)
    work = Work(steps=9, tokens_per_step=20_000, checks={"review": [outcome(0, 0.9)]})
    world.finish("long", work, checks=("review",))
    found = of(ledgers.rows(world))
    stopped, went_on = (world.time_of(world.wait(f"dispatch_{each}")) for each in ("suspended", "continued"))
    assert found.completion.resume_seconds.median == approx(went_on - stopped, abs=0.002)
    assert (found.completion.interrupted.count, found.rotations.all.interrupting) == (1, 1)
    assert (found.quality.score.n, found.quality.split_scores, found.quality.by_context) == (1, 1, [])


def test_a_dispatch_ends_once_however_often_it_is_tried():
    rows = [
        row(0, "dispatch_queued", "T9", dispatch_id="a", provider="gemini"),
        *attempt(1, "a", "s1", 10, None, "failed", final=False),
        *attempt(10, "a", "s2", 10, None, "failed"),
        row(20, "dispatch_failed", None, dispatch_id="b", final=True, reason="dependency_failed"),
    ]
    assert msgspec.structs.astuple(of(rows).dispatches) == (0, 2, 0, 0)
    rows.append(row(30, "dispatch_retried", None, dispatch_id="a"))
    assert msgspec.structs.astuple(of(rows).dispatches) == (0, 1, 0, 1)
    found = of(rows := rows + attempt(40, "a", "s3", 10, None))
    assert msgspec.structs.astuple(found.dispatches) == (1, 1, 0, 0)
    assert (found.completion.all.count, found.completion.all.n) == (1, 3)
    assert concerns(rows) == {"dispatch_failed": 1}
    assert ([each.name for each in found.terminals], found.providers) == (["T1"], ["claude"])


def test_rotations_are_split_by_lane_and_provider_and_a_cancelled_one_has_no_handover():
    named = {"files": {"total": 4, "covered": 3}, "todos": {"total": 0, "covered": 0}}
    spawned = {"terminal": "S1", "rotation_id": "r"}
    rows = [
        row(0, "terminal_launched", provider="claude"),
        row(0, "terminal_launched", "S1", provider="codex"),
        *rotation(100, "s1", "s2", handover_coverage=named, rot_pct=30.0),
        *rotation(200, "s2", "s3", handover_coverage={"files": {"total": 6, "covered": 2}}, score=None),
        *rotation(300, "s3", None)[:2],
        row(310, "rotation_cancelled", reason="handover_stale"),
        row(400, "handover_requested", reason="hard_limit", **spawned),
        row(410, "handover_repeated", **spawned),
        row(420, "handover_accepted", handover_source="fallback", oversized=True, **spawned),
        row(430, "rotation_failed", reason="validation_failed", **spawned),
        row(500, "terminal_stopped", "S1"),
        row(1000, "daemon_stopped", None),
    ]
    rotations = of(rows).rotations
    (session, spawn), (claude, codex) = rotations.by_lane, rotations.by_provider
    assert (session.completed, session.cancelled, session.seconds_between) == (2, 1, 500)
    assert (spawn.name, spawn.failed, spawn.running_seconds, spawn.seconds_between) == ("spawn", 1, 500, None)
    assert (claude.duration_seconds.median, claude.replacing_seconds.median) == (10, 4)
    good, bad = claude.handovers, codex.handovers
    assert (good.sources, good.valid_at_once.n, good.rot_pct.mean) == ({"agent": 2}, 1, 30)
    assert (good.files_named.share, good.todos_named.share) == (0.5, None)
    assert [each.share for each in (bad.fallback, bad.repeated, bad.oversized, bad.valid_at_once)] == [
        1,
        1,
        1,
        0,
    ]

    later = of(rows, since=205).rotations.by_lane[0]
    assert (later.completed, later.duration_seconds.median, later.running_seconds) == (1, 10, 795)


def test_a_rotation_counts_the_latest_figures_of_what_its_successor_read_again():
    def measured(at, session, tokens, usd):
        found = {"tokens": tokens, "files": 1, "all_read_tokens": 4000, "usd": usd}
        return row(at, "rereading_measured", session_id=session, rereading=found)

    rows = [
        *rotation(100, "s1", "s2"),
        measured(150, "s2", 500, 0.1),
        measured(160, "s2", 3000, 0.3),
        *rotation(200, "s2", "s3"),
        measured(250, "s3", 0, None),
        *rotation(300, "s3", "s4"),
    ]
    found = of(rows).rotations.all.handovers
    assert (found.reread_tokens.n, found.reread_tokens.mean, found.reread_share) == (2, 1500, 3000 / 8000)
    assert (found.reread_usd.n, found.reread_usd.mean) == (1, 0.3)
    assert of(rows, since=170).rotations.all.handovers.reread_tokens.mean == 0


def test_what_still_waits_needs_a_look_whenever_it_began():
    world = Scenario(2)
    world.add("stuck", grow(1000, final_messages=["Result: blocked"]))
    world.add("asks", Work(mishaps={1: ["dialog"]}))
    world.wait("dispatch_held")
    asking = world.wait("terminal_waiting").terminal
    rows = [*ledgers.rows(world), row(4e7, "budget_exceeded", None, reason="daily", detail="$12 of $10")]
    assert concerns(rows, since=4e7) == {"terminal_waiting": 1, "dispatch_held": 1, "budget_exceeded": 1}
    world.agents[asking].on_answer()
    world.command("cancel", "stuck")
    world.wait("dispatch_completed")
    assert concerns(ledgers.rows(world)) == {}


@pytest.mark.parametrize("closing", ["review_closed", "repair_closed", "fork_branch_closed"])
def test_a_held_child_is_no_concern_once_it_is_closed(closing):
    held = row(0, "dispatch_held", dispatch_id="a.child", reason="blocked")
    assert concerns([held]) == {"dispatch_held": 1}
    assert concerns([held, row(1, closing, dispatch_id="a.child")]) == {}


@pytest.fixture(scope="module")
def busy():
    world = ledgers.busy_fleet(90)
    return world, ledgers.rows(world)


def test_a_busy_fleet_adds_up_to_what_the_world_did(busy):
    world, rows = busy
    priced = {"cost_usd": 0.25}
    rows = [each | priced if "cost_usd" in each and each["provider"] == "claude" else each for each in rows]
    found = of(iter(rows))
    ends = world.receipts("dispatch_completed") + world.receipts("dispatch_failed")
    scores = [each.score for each in ends if each.score is not None]
    assert found.dispatches.completed + found.dispatches.failed == len(world.work)
    assert (found.quality.score.mean, found.quality.score.sd) == approx(
        (reference.mean(scores), reference.stdev(scores))
    )
    assert found.violations.attempts.count == sum(bool(each.broken_rules) for each in ends) > 0
    assert found.violations.count == len(world.receipts("governance_violation"))
    assert {each.name: each.completed for each in found.rotations.by_provider} == Counter(
        each.provider for each in world.receipts("rotation_completed")
    )
    assert found.rotations.all.failed == len(world.receipts("rotation_failed"))
    assert found.cost.all.tokens == world.spent.total
    assert {each.name: (each.cost_usd, each.unpriced_tokens) for each in found.cost.by_lane} == {
        each["lane"]: (each["cost_usd"], each["unpriced_tokens"]) for each in usage.totals(rows, ["lane"])
    }


@pytest.mark.parametrize("between", [0, 2000])
def test_a_cost_that_comes_late_pays_for_earlier_tokens_of_any_kind_as_in_usage(between):
    def spent(session, cost, **fields):
        about = {"session_id": session, "token_usage": {"input": 10}, "cost_usd": cost}
        return row(0, "usage_recorded", **about, **fields)

    rows = [spent("a", None, model="x"), spent("b", None, model="y"), *[spent("c", 0.25)] * between]
    rows += [spent("a", 0.5, model="z", reason="rotation"), spent("a", None, model="z")]
    cost = of(rows).cost
    assert cost.all.unpriced_tokens == 20
    assert {each.name: (each.cost_usd, each.unpriced_tokens) for each in cost.by_model} == {
        each["model"] or "unknown": (each["cost_usd"], each["unpriced_tokens"])
        for each in usage.totals(rows, ["model"])
    }


def test_thinning_keeps_a_peak_and_a_break():
    rows = [
        row(second, "usage_recorded", session_id=f"s{second // 600}", context_used_pct=second % 7 + 10)
        for second in range(1000)
    ]
    rows[333]["context_used_pct"] = 97
    first, second = ledgers.report(rows).traces["T1"].thinned(START.timestamp(), START.timestamp() + 1000, 10)
    assert len(first) + len(second) <= 40
    assert (START.timestamp() + 333, 97) in first
    assert second[0][0] == START.timestamp() + 600
