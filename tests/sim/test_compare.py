import pytest

from tests.bench import staggering
from vnxd.sim import compare, loads


@pytest.mark.parametrize("load", ["light", "coding"])
def test_a_short_run_staggers_better_than_the_baseline(load):
    base, ours, _ = staggering.run(load, 0.7, dispatches=400, seeds=1)
    assert ours["overlapping_rotations"] == base["overlapping_rotations"] == ours["started_above"] == 0
    assert ours["tokens_above"] < 0.7 * base["tokens_above"]
    assert ours["mid_dispatch_rotations"] <= 0.6 * base["mid_dispatch_rotations"]


def test_the_figures_of_a_load_small_enough_to_work_out_by_hand():
    """From 20k, the second dispatch ends at 140k: 10k and ten requests past the threshold of 130k."""
    jobs = [loads.Job(0, 60_000, 100, "a"), loads.Job(0, 60_000, 100, "b")]
    figures = compare.measure(compare.policy_of({"fleet": {"workers": 1}}, compare.BASELINE), jobs)
    assert figures["tokens_above"] == 10_000
    assert figures["requests_above_pct"] == pytest.approx(100 * 10 / 120)
    assert figures["queue_wait_seconds"] == pytest.approx(50, abs=0.2)
    assert figures["turnaround_seconds"] == pytest.approx(150, abs=0.2)


@pytest.mark.parametrize("load", ["light", "coding", "real"])
def test_arrivals_keep_the_workers_as_busy_as_asked(load):
    jobs = loads.synthetic(load, 10_000, workers=4, utilisation=0.3, seed=0)
    assert sum(job.seconds for job in jobs) / jobs[-1].arrives_at / 4 == pytest.approx(0.3, rel=0.04)


def test_a_trial_is_left_out_of_a_simulation():
    assert compare.policy_of({"rotation": {"control_pct": 50}}) == compare.policy_of({})
