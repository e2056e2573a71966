"""Starting, and `status`, on a long ledger against a short one."""

import subprocess
import time

from tests.bench.measure import VNXD, Row, medians, ms, project, timed
from vnxd.core import fold
from vnxd.core import receipts as r
from vnxd.core.model.values import Usage
from vnxd.host import control
from vnxd.ledger.store import Ledger


def dispatch(number):
    own = {"dispatch_id": f"job-{number}"}
    there = own | {"terminal": "T1", "attempt": 1}
    unknown = dict.fromkeys(("reported", "verified", "score"))
    return [
        r.DispatchQueued(
            **own, claim=str(number), source="job.md", title="A job", body_sha256="0" * 64, priority="P1"
        ),
        r.DispatchAssigned(**there, lane="session"),
        r.DispatchStarted(**there, provider="demo", lane="session"),
        r.DispatchCompleted(**there, **unknown, final=True, token_usage=Usage(10, 50, 20_000), cost_usd=0.01),
    ]


def fill(fleet, receipts):
    fleet.start(1)
    fleet.run("stop", "--terminals")
    ledger = Ledger(fleet.home.ledger, time.time())
    for first in range(0, receipts // 4, 250):
        batch = [receipt for number in range(first, first + 250) for receipt in dispatch(number)]
        for receipt in batch:
            fold.apply(ledger.fleet, receipt, time.time())
        ledger.stage(batch, time.time())
        ledger.flush()
    ledger.close()
    fleet.start()


def restart(fleet):
    """Kill the daemon, start it again, and return the seconds until it answers."""
    fleet.kill()
    began = time.perf_counter()
    fleet.daemon = fleet.spawn("start", stderr=subprocess.DEVNULL)
    while fleet.daemon.poll() is None:
        try:
            fleet.status()
            return time.perf_counter() - began
        except control.NotRunning:
            time.sleep(0.01)
    raise AssertionError("the daemon did not start")


def rows():
    with project("demo") as short, project("demo") as long:
        fill(short, 1000)
        fill(long, 1_000_000)
        starts = medians(9, lambda: restart(short), lambda: restart(long))
        looks = medians(21, *(timed([VNXD, "status"], env=each.env, cwd=each.root) for each in (short, long)))
    for work, (floor, seconds) in (("Start", starts), ("`vnxd status`", looks)):
        figure, holds = f"{ms(seconds)} ({seconds / floor:.2f}×)", seconds <= 2 * floor
        yield Row(f"{work} with 1,000,000 receipts", figure, f"with 1,000 {ms(floor)}", "2×", holds)
