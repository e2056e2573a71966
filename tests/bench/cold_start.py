"""A start with no snapshot, as after an upgrade, against the same start of the last release."""

import itertools
import random
import subprocess
import time

import psutil
from msgspec.structs import replace

from tests.bench import large_home
from tests.bench.measure import Row, project
from tests.support.release import RELEASE, unpack_release
from vnxd.client import status_json
from vnxd.core import receipts as r
from vnxd.host.paths import Home
from vnxd.ledger import lines

RECEIPTS = 700_000
GROUPS = 4


def write_ledger(fleet, receipts):
    home, previous, began = Home(fleet.scratch / "home", fleet.root), lines.GENESIS, time.time() - 3600
    home.create()
    with home.ledger.open("wb") as file:
        for seq, receipt in enumerate(receipts, 1):
            previous = lines.digest(line := lines.encode(receipt, seq, began, "bench", previous))
            file.write(line + b"\n")


def history(count):
    """Finished dispatches of eight receipts each, all of which the release knows."""
    dice = random.Random(1)
    yield r.DaemonStarted(pid=1, version="bench", terminals=["T1", "T2", "T3", "T4"], slots=[])
    for number in range(count // 8):
        yield from large_home.receipts(number, "ready", ["0" * 40] * 3, dice)


def grouped_history(count):
    """The same, but all were queued before the first began, in one group for each worker."""
    started, *receipts = history(count)
    yield started
    for number, queued in enumerate(receipts[::8]):
        yield replace(queued, group=f"group-{number % GROUPS}")
    yield from (each for each in receipts if not isinstance(each, r.DispatchQueued))


def start(receipts, **variables):
    """Return the daemon's processor time until it answers, and the progress that `status` showed."""
    with project("demo") as fleet:
        fleet.configure(1)
        write_ledger(fleet, receipts)
        fleet.daemon = fleet.spawn("start", env=fleet.env | variables, stderr=subprocess.DEVNULL)
        shown = []
        while not (daemon := status_json.read(fleet.home)["daemon"])["running"]:
            assert fleet.daemon.poll() is None, "the daemon did not start"
            shown.append(daemon.get("starting_pct"))
            time.sleep(0.1)
        return sum(psutil.Process(fleet.daemon.pid).cpu_times()[:2]), shown


def beside_the_release(receipts, count):
    with project("demo") as released:
        unpack_release(released.scratch)
        before, _ = start(receipts(count), PYTHONPATH=str(released.scratch))
    seconds, shown = start(receipts(count))
    return seconds, before, shown


def rows(count=RECEIPTS):
    def row(work, target, holds):
        figure = f"{seconds:.1f} s ({seconds / before:.2f}×)"
        return Row(work, figure, f"at {RELEASE} {before:.1f} s", target, holds)

    seconds, before, _ = beside_the_release(grouped_history, count)
    work = f"Start with no snapshot at {count:,} receipts, of a backlog in {GROUPS} groups"
    yield row(work, "0.33×", seconds <= before / 3)
    seconds, before, shown = beside_the_release(history, count)
    yield row("The same, of dispatches that came one by one", "0.33×", seconds <= before / 3)
    since_the_lock = list(itertools.dropwhile(lambda pct: pct is None, shown))
    figure, silent = f"{len(set(since_the_lock))} different percentages", since_the_lock.count(None)
    holds = len(set(since_the_lock)) > 1 and not silent
    yield Row("What `status` shows meanwhile", figure, "", 'never "not running"', holds)
