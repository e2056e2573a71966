"""The comparison of the two arms: by hand, on simulated ledgers, and on one that the real core wrote."""

import random
from statistics import fmean

import msgspec
import pytest
from pytest import approx  # noqa: PT013

from tests.bench.trial import MEASURES, PLANTED, comparison, plain_score_gap, rates
from tests.insight.test_report import row
from tests.support import ledgers, trials
from tests.support.scenario import grow
from tests.support.work import outcome
from vnxd.insight.report.contrast import Sample, contrast, widened_for_a_share
from vnxd.ui.report import page


def launched(second, terminal, arm):
    drawn = {"arm": arm, "provider": "claude"}
    return [
        row(second, "terminal_launched", terminal, control_pct=50, **drawn),
        row(second, "session_started", terminal, **drawn),
    ]


def begun(second, terminal, name):
    return [
        row(second, "dispatch_queued", None, dispatch_id=name, checks=["tests"]),
        row(second, "dispatch_started", terminal, dispatch_id=name),
    ]


def spent(usd):
    return {"cost_usd": usd, "token_usage": {"input": 1000 * usd}}


def test_a_dispatch_bears_its_successors_its_retries_and_the_rotation_after_it():
    a = {"dispatch_id": "a"}
    found = comparison(
        [
            *launched(0, "T1", "rotated"),
            *launched(0, "T2", "control"),
            *begun(0, "T1", "a"),
            *begun(0, "T2", "b"),
            row(10, "dispatch_suspended", **a, **spent(1)),
            *launched(20, "T1", "control"),
            row(30, "dispatch_continued", **a),
            row(40, "dispatch_failed", **a, verified=False, **spent(2)),
            row(50, "dispatch_held", "T2", dispatch_id="b", **spent(5)),
            row(100, "dispatch_started", **a),
            row(110, "dispatch_completed", **a, final=True, verified=True, **spent(4)),
            row(200, "handover_requested"),
            row(205, "usage_recorded", **spent(8)),
            row(207, "rotation_completed"),
            *begun(300, "T2", "still-running"),
        ]
    )
    means = [
        (it.rotated.mean, it.control.mean) for it in (found.verified_share, found.cost_usd, found.seconds)
    ]
    assert means == [(1, 0), (15, 5), (57, 50)]
    assert (found.rotated.dispatches, found.control.dispatches, found.control.sessions) == (1, 2, 2)
    assert (found.cost_usd.verdict, found.cost_usd.low, found.score.difference) == ("too_little", None, None)


def test_the_interval_is_that_of_leaving_out_each_session_in_turn():
    dice = random.Random(1)
    samples = [
        Sample(session, session % 2 == 1, dice.randrange(5), dice.random())
        for session in range(22)
        for _ in range(dice.randint(2, 6))
    ]
    whole = contrast(samples)
    others = (contrast(each for each in samples if each.session != out) for out in range(22))
    variance = sum((each.difference - whole.difference) ** 2 for each in others)
    assert whole.high - whole.difference == approx(2.228 * variance**0.5, rel=0.002)


def test_many_dispatches_from_few_sessions_are_too_little_to_tell():
    found = contrast(Sample(session, session < 9, 0, session < 9) for session in range(40) for _ in range(99))
    assert (found.difference, found.verdict) == (-1, "too_little")


def test_shares_that_are_all_alike_still_have_an_interval():
    found = widened_for_a_share(contrast(Sample(session, session < 20, 0, 1) for session in range(40)))
    assert (found.low, found.high) == approx((-0.161, 0.161), abs=0.001)


def test_with_no_effect_it_finds_none_where_plain_means_would():
    made = [trials.ledger(400, seed) for seed in range(60)]
    found = [comparison(rows) for rows in made]
    assert fmean(map(plain_score_gap, made)) > 0.03
    assert abs(fmean(each.score.difference for each in found)) < 0.01
    for measure in MEASURES:
        assert rates([getattr(each, measure) for each in found], 0)[1] <= 0.1, measure


def test_a_planted_effect_is_found_at_its_size():
    found = [comparison(trials.ledger(600, seed, PLANTED)) for seed in range(30)]
    for measure in MEASURES:
        truth = -getattr(PLANTED, measure)
        held, clear, error = rates([getattr(each, measure) for each in found], truth)
        assert (held >= 0.9, clear >= 0.7, abs(error / truth) < 0.15) == (True,) * 3, measure


@pytest.mark.parametrize(
    ("dispatches", "control_pct", "said"),
    [
        (25, 50, "too little to tell them apart"),
        (300, 100, "too little to tell them apart"),
        (900, 50, "clearly higher in verified share and score; were clearly lower in cost and time"),
    ],
)
def test_the_page_says_what_was_found(dispatches, control_pct, said):
    assert page(ledgers.report(trials.ledger(dispatches, 1, PLANTED, control_pct))).count(said) == 2


def test_a_trial_that_the_core_ran_is_reported():
    world = ledgers.Unaudited(3, checks=ledgers.CHECKS, rotation={"control_pct": 40, "max_age": "20m"})
    for number in range(150):
        work = grow(40_000, seconds=300, checks={"review": [outcome(number=0.9)]})
        world.add(f"d{number}", work, checks=("review",))
    assert world.run(86400, until=lambda: world.drained)
    statistics = ledgers.report(ledgers.rows(world)).statistics
    trial = statistics.trial
    assert trial.rotated.dispatches + trial.control.dispatches == 150
    assert trial.control.sessions == len(world.receipts("session_started", arm="control"))
    assert (trial.score.verdict, trial.verified_share.control.mean) == ("no_clear_difference", 1)
    assert trial.tokens.rotated.mean == approx(statistics.cost.all.tokens / 150, rel=0.3)


def test_without_a_trial_there_is_no_comparison_and_a_controls_compaction_is_no_concern():
    plain = ledgers.report([row(0, "context_compacted")])
    assert (msgspec.to_builtins(plain.statistics)["trial"], 'id="trial"' in page(plain)) == (None, False)
    assert [each.kind for each in plain.statistics.attention] == ["context_compacted"]
    assert ledgers.report([row(0, "context_compacted", arm="control")]).statistics.attention == []
