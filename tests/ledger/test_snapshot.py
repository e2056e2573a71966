"""A start from a snapshot equals a start from the ledger alone."""

import shutil
import subprocess
import sys

import pytest

from tests.support.ledgers import NOW, append, queued
from tests.support.project import REPOSITORY
from vnxd.core import fold
from vnxd.core import receipts as r
from vnxd.core.model.values import Usage
from vnxd.ledger import checkpoints, store
from vnxd.ledger.store import Ledger

HOUR = 3600


@pytest.fixture
def path(tmp_path):
    return tmp_path / "receipts.ndjson"


def start_both_ways(path, now):
    assert checkpoints.read_snapshot(path)
    with_snapshot, _ = store.replay(path, now)
    path.with_name("snapshot").unlink()
    assert with_snapshot == store.replay(path, now)[0]
    return with_snapshot


def run(path, *receipts, steady, utc):
    """Record receipts as a daemon does whose two clocks have come apart."""
    ledger = Ledger(path, steady)
    for receipt in receipts:
        fold.apply(ledger.fleet, receipt, steady, utc)
    ledger.stage(receipts, utc)
    ledger.flush()
    ledger.snapshot()
    ledger.close()


@pytest.mark.parametrize("skew", [8 * HOUR, -8 * HOUR, 0.0004], ids=["suspended", "set back", "unrounded"])
def test_a_dispatch_keeps_its_age_over_a_restart_however_far_the_clocks_had_come_apart(path, skew):
    run(path, queued("job"), steady=NOW, utc=NOW + skew)
    restart = NOW + skew + 5
    assert restart - start_both_ways(path, restart).dispatches["job"].queued_at == pytest.approx(5, abs=0.001)


@pytest.mark.parametrize(("restart", "queued_at"), [(NOW - 60, NOW - 60), (NOW + 60, NOW)])
def test_a_receipt_from_the_future_counts_as_now_only_while_it_is_in_the_future(path, restart, queued_at):
    append(path, queued("job"))
    run(path, queued("later"), steady=NOW - HOUR, utc=NOW - HOUR)
    assert start_both_ways(path, restart).dispatches["job"].queued_at == queued_at


def test_a_snapshot_after_a_long_line_is_used(path):
    append(path, r.DispatchingPaused(detail="x" * 400_000))
    assert start_both_ways(path, NOW).paused


@pytest.mark.parametrize(("tokens", "cost_usd"), [(10**4300 - 1, 0.0), (1, 1e308)], ids=["integer", "float"])
def test_sums_that_no_snapshot_can_hold_stop_neither_a_write_nor_a_start(path, tokens, cost_usd):
    spent = r.UsageRecorded(terminal="T1", token_usage=Usage(tokens), cost_usd=cost_usd)
    started = r.DaemonStarted(pid=1, version="", terminals=["T1"])
    session = r.SessionStarted(terminal="T1", session_id="s", transcript_path=None, provider="demo")
    assert append(path, started, session, spent, spent) == append(path)


OTHER_BUILD = """
import pathlib, sys
from vnxd.core import fold, receipts
from vnxd.ledger.store import Ledger
ledger = Ledger(pathlib.Path(sys.argv[1]), 0)
fold.apply(ledger.fleet, paused := receipts.DispatchingPaused(), 0)
ledger.stage([paused], 0), ledger.flush(), ledger.snapshot()
"""
OTHER_SHAPES = {
    "the same": ("", ""),
    "a field less": ("    overtakes: int = 0\n", ""),
    "a field renamed": ("paused", "halted"),
    "the same fields, folded otherwise": ("fleet.paused = True", "fleet.paused = False"),
}


@pytest.mark.parametrize(("ours", "theirs"), OTHER_SHAPES.values(), ids=OTHER_SHAPES)
def test_a_snapshot_that_another_build_wrote_is_rebuilt_and_never_half_read(path, tmp_path, ours, theirs):
    other = shutil.copytree(REPOSITORY / "vnxd", tmp_path / "vnxd")
    changed = [each for each in (other / "core").rglob("*.py") if ours and ours in each.read_text()]
    assert changed or not ours
    for source in changed:
        source.write_text(source.read_text().replace(ours, theirs))
    subprocess.run([sys.executable, "-c", OTHER_BUILD, path], cwd=tmp_path, check=True)

    assert path.with_name("snapshot").exists()
    assert bool(checkpoints.read_snapshot(path)) == (not ours)
    assert append(path).paused
    assert start_both_ways(path, NOW).paused
