"""`list`, `show`, `report` and the daemon's look-ups, after 100,000 dispatches in a real repository."""

import json
import subprocess
import time

from tests.bench import large_home
from tests.bench.measure import VNXD, Row, medians, ms, project, timed, usage_of
from vnxd.client import steering
from vnxd.host.paths import Home
from vnxd.ledger import index_file
from vnxd.ledger.index import Index

DISPATCHES = 100_000
LOOKS = ("list", "list --json", "list --state ready", f"show job-{DISPATCHES - 1}", "show job-0")


def intake(fleet, name):
    """Queue 100 dispatches with `after`. Return how long that took, and the slowest `pause` meanwhile."""
    specs = [{"id": f"{name}-{it}", "instruction": "Go on", "after": [f"job-{it}"]} for it in range(100)]
    began, slowest = time.perf_counter(), 0.0
    (fleet.home.queue / f"{name}.json").write_text(json.dumps(specs))
    with fleet.home.ledger.open("rb") as ledger:
        ledger.seek(-1000, 2)
        seen = b""
        while f'"{name}-99"'.encode() not in (seen := seen + ledger.read()):
            assert b"dispatch_rejected" not in seen, seen
            asked = time.perf_counter()
            steering.pause(fleet.home, None)
            slowest = max(slowest, time.perf_counter() - asked)
            time.sleep(0.02)
    return time.perf_counter() - began, slowest


def rows():
    with project("demo") as fleet:
        there = {"env": fleet.env, "cwd": fleet.root}
        subprocess.run(["git", "init", "-q", "-b", "main"], check=True, **there)
        Home(fleet.scratch / "home", fleet.root).create()
        receipts = large_home.make(fleet.root, fleet.home.ledger, DISPATCHES)
        index = fleet.home.ledger.with_name(index_file.NAME)

        began = time.perf_counter()
        Index(fleet.home.ledger)
        built = f"{time.perf_counter() - began:.1f} s, {index.stat().st_size / 1e6:.0f} MB"
        ledger = f"the ledger has {fleet.home.ledger.stat().st_size / 1e6:.0f} MB"
        yield Row(f"Building the index of {receipts:,} receipts", built, ledger, "", True)

        commands = (timed([VNXD, *each.split()], stderr=subprocess.DEVNULL, **there) for each in LOOKS)
        floor, *looks = medians(7, timed([VNXD, "--version"], **there), *commands)
        for look, seconds in zip(LOOKS, looks, strict=True):
            work = f"`vnxd {look}` after {DISPATCHES:,} dispatches"
            yield Row(work, ms(seconds), f"`--version` {ms(floor)}", "500 ms", seconds < 0.5)

        _, seconds, _, megabytes = min(
            (usage_of([VNXD, "report"], **there) for _ in range(3)), key=lambda it: it[1]
        )
        figure = f"{seconds:.1f} s, {megabytes:.0f} MB"
        yield Row(f"`vnxd report` on {receipts:,} receipts, the best of 3", figure, "", "5 s", seconds <= 5)

        fleet.start(1)
        steering.pause(fleet.home, None)
        for name, state in (("warm", "with the index"), ("cold", "while the index is rebuilt")):
            if name == "cold":
                index.unlink()
            seconds, slowest = intake(fleet, name)
            work = f"The slowest `pause` while 100 dispatches with `after` are taken in, {state}"
            yield Row(work, ms(slowest), f"they are queued in {ms(seconds)}", "1 s", slowest < 1)
