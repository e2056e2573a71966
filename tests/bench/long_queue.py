"""How long anything holds the loop of a busy daemon with the longest queue that the settings allow.

Run as a program it is `vnxd`, and notes the processor time of each turn of its loop and each collection.
"""

import asyncio
import gc
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

QUEUED = 100_000
ARRIVING = 1000
FAN = 10_000
MAX_NAMES = 200
TARGET_SECONDS = 0.05


def run_metered(path):
    from vnxd import cli

    notes, run, began = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), asyncio.Handle._run, {}

    def note(since):
        if (seconds := time.thread_time() - since) > 0.001:
            os.write(notes, b"%f %f\n" % (time.time(), seconds))

    def metered(handle):
        since = time.thread_time()
        run(handle)
        note(since)

    def collecting(phase, _):
        if phase == "start":
            began["at"] = time.thread_time()
        else:
            note(began["at"])

    asyncio.Handle._run = metered
    gc.callbacks.insert(0, collecting)
    cli.main()


def fill(fleet, count):
    """Queue plain dispatches, but for the last: a held one with `FAN` after it, and a group of as many."""
    from msgspec.structs import replace

    from tests.bench import cold_start, history
    from vnxd.core.receipts import Predecessor

    queued = [history.dispatch(number)[0] for number in range(count)]
    after = (Predecessor(name="root", dispatch_id="root", state="open"),)
    queued[-2 * FAN - 1] = replace(queued[-2 * FAN - 1], dispatch_id="root", hold=True, priority="P0")
    queued[-2 * FAN : -FAN] = (replace(each, predecessors=after) for each in queued[-2 * FAN : -FAN])
    queued[-FAN:] = (replace(each, group="long") for each in queued[-FAN:])
    cold_start.write_ledger(fleet, queued)
    # No others get their turn, or are retried.
    for name in ("root", *(each.dispatch_id for each in (*queued[:5001], *queued[-FAN:][:500]))):
        (path := fleet.home.instruction(name)).parent.mkdir()
        path.write_text("sim: steps=0 pace=0")


def take_in(fleet, count):
    """Drop files of 100 dispatches and nearly 1 MiB each, in which each is after the one before."""
    for file in range(count // 100):
        names = [f"new-{file}-{it}" for it in range(100)]
        specs = [
            {"id": name, "instruction": "Go on. " * 1400, "after": [before]}
            for before, name in zip(["job-5000", *names], names, strict=False)
        ]
        (fleet.home.queue / f"{file}.json").write_text(json.dumps(specs))
    fleet.until(lambda: not any(fleet.home.queue.iterdir()) and not any(fleet.home.intake.iterdir()), 600)
    assert not any(fleet.home.rejected.iterdir())


def fail_chain(fleet, count):
    """Cancel the dispatch that all of `take_in`'s are after."""
    fleet.run("cancel", "job-5000")
    fleet.until(lambda: fleet.home.ledger.read_bytes().count(b'"dependency_failed"') == count, 600)


def retry_chain(fleet, count):
    assert fleet.run("retry", "job-5000", "-m", "Once more.").stderr.count("new-") == count


def end_root(fleet):
    fleet.run("release", "root")
    fleet.run("wait", "root")
    fleet.finish("after-them", "sim: steps=0 pace=0", priority="P0")  # It is placed once all are indexed.


def raise_group(fleet):
    fleet.drop("urgent", "sim: steps=0 pace=0", group="long", priority="P0")
    fleet.finish("beside-it", "sim: steps=0 pace=0", priority="P0")


def take_in_links(fleet):
    """Drop a file of as many dispatches as it may have, each after as many as it may be."""
    after = [f"job-{6000 + it}" for it in range(MAX_NAMES)]
    specs = [{"id": f"linked-{it}", "instruction": "Go on.", "after": after} for it in range(100)]
    (fleet.home.queue / "linked.json").write_text(json.dumps(specs))
    fleet.until(lambda: b'"linked-99"' in fleet.home.ledger.read_bytes(), 600)


def beside_commands(fleet, work):
    """Pause and resume a terminal until the work is done, and return the slowest answer."""
    from vnxd.host import control

    slowest = 0.0
    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        while not working.done():
            for verb in ("pause", "resume"):
                asked = time.perf_counter()
                control.ask(fleet.home, verb, "T1")
                slowest = max(slowest, time.perf_counter() - asked)
                time.sleep(0.02)
        working.result()
    return slowest


def rows(count=QUEUED):
    from tests.bench.measure import Row, ms, project
    from vnxd.host import control

    with project("demo") as fleet:
        fleet.configure(4)
        fill(fleet, count - ARRIVING - 103)
        notes, vnxd = fleet.scratch / "turns", fleet.command
        fleet.command = [sys.executable, "-P", __file__, notes]
        fleet.start(ready=False)
        fleet.command, snapshot = vnxd, fleet.home.ledger.with_name("snapshot")

        def status():
            for _ in range(3):
                assert fleet.run("status", "--json").stdout.count('"waiting_for"') > count // 2

        def row(work, began, beside):
            turns = (map(float, line.split()) for line in notes.read_text().splitlines())
            assert notes.read_text(), "no turn of the loop was metered"
            longest = max((seconds for at, seconds in turns if at >= began), default=0.001)
            work = f"The longest hold of the loop with {count:,} queued: {work}"
            return Row(work, ms(longest), beside, "50 ms", longest <= TARGET_SECONDS)

        fleet.until(lambda: snapshot.exists() and fleet.home.last_status.exists())
        started = datetime.fromisoformat(fleet.receipt("daemon_started")["timestamp"]).timestamp()
        yield row("the first steps, snapshot and saved status", started, "")
        for name, work in (
            ("files of 1 MiB come in", lambda: take_in(fleet, ARRIVING)),
            ("`status`", status),
            (f"{ARRIVING:,} fail with their predecessor", lambda: fail_chain(fleet, ARRIVING)),
            ("they are retried with a change", lambda: retry_chain(fleet, ARRIVING)),
            (f"{FAN:,} come due with the end of one", lambda: end_root(fleet)),
            ("a priority passes down a group of as many", lambda: raise_group(fleet)),
            (f"100 come in that are each after {MAX_NAMES}", lambda: take_in_links(fleet)),
        ):
            began = time.time()
            slowest = beside_commands(fleet, work)
            yield row(name, began, f"the slowest `pause` {ms(slowest)}")
        began = time.time()
        control.ask(fleet.home, "stop")
        answered = time.time() - began
        fleet.daemon.wait()
        yield row("`stop`", began, f"answered in {ms(answered)}, gone in {time.time() - began:.1f} s")


if __name__ == "__main__":
    run_metered(sys.argv.pop(1))
