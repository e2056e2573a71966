"""The daemon at rest, and under a long queue, with simulated agents in real tmux."""

import itertools
import json
import time

import psutil

from tests.bench.measure import Row, ms, project
from vnxd.host.files import Tail

IDLE_SECONDS = 60
WORKERS = 50
MEASURED = 1000


def processor_seconds(process):
    """Return a process's processor time, with that of its finished children, such as calls to tmux."""
    return sum(process.cpu_times()[:4])


def idle():
    with project("demo") as fleet:
        fleet.start(4, fleet={"orchestrator": True})
        for number in range(5):
            fleet.finish(f"job-{number}", "sim: steps=2", terminal=f"T{number}")
        daemon = psutil.Process(fleet.daemon.pid)
        time.sleep(5)
        before = processor_seconds(daemon)
        time.sleep(IDLE_SECONDS)
        share, memory = (processor_seconds(daemon) - before) / IDLE_SECONDS, daemon.memory_info().rss / 10**6
    figure = f"{share:.2%} of a core, {memory:.0f} MB"
    return Row("Idle daemon, five terminals", figure, "", "1%, 80 MB", share < 0.01 and memory < 80)


def loaded(depth):
    """Dispatches a second, and the daemon's processor time for one, with the queue kept at this depth."""
    with project("demo") as fleet:
        fleet.start(WORKERS, agent={"args": ["--lag", "0.05"]})
        daemon, tail, numbers = psutil.Process(fleet.daemon.pid), Tail(fleet.home.ledger), itertools.count()
        dropped = ended = 0

        def top_up():
            nonlocal dropped, ended
            ended += sum(b'"dispatch_completed"' in line for line in tail.lines())
            while dropped + 20 <= ended + depth + WORKERS:
                batch = [{"instruction": "sim: steps=0 pace=0"}] * 20
                (fleet.home.queue / f"{next(numbers)}.json").write_text(json.dumps(batch))
                dropped += len(batch)
            return ended

        fleet.run("pause")
        top_up()
        fleet.until(lambda: not any(fleet.home.queue.iterdir()) and not any(fleet.home.intake.iterdir()), 600)
        fleet.run("resume")
        marks = []
        for count in (2 * WORKERS, 2 * WORKERS + MEASURED):
            fleet.until(lambda count=count: top_up() >= count, 600)
            marks.append((ended, time.monotonic(), processor_seconds(daemon)))
    done, seconds, cost = (late - early for early, late in zip(*marks, strict=True))
    return done / seconds, cost / done


def rows():
    yield idle()
    (short_rate, short_cost), (rate, cost) = loaded(100), loaded(10_000)
    work, beside = f"{WORKERS} workers and 10,000 queued", f"with 100 queued {short_rate:.0f} a second"
    yield Row(work, f"{rate:.0f} dispatches a second", beside, "20", rate >= 20)
    figure, beside = f"{ms(cost)} ({cost / short_cost:.2f}×)", f"with 100 queued {ms(short_cost)}"
    yield Row("The daemon's processor time for one", figure, beside, "2×", cost <= 2 * short_cost)
