"""`vnxd land --all` on 100 finished branches of which 5 are bad, beside the same merges in plain git."""

import random
import resource
import shutil
import statistics
import subprocess
import time
from typing import NamedTuple

import psutil

from tests.bench.fleet import processor_seconds
from tests.bench.measure import REPOSITORY, VNXD, Row, ms, project
from tests.support.git import commit, git, repository

NAMES = [f"job-{number}" for number in range(100)]
BAD = 5
SEEDS = range(1, 6)
CHECK = 'echo >> {runs}; while read -r name; do test ! -e "$name.log" || exit 1; done < banned'
PLAIN = """
for name; do
    git merge --quiet --no-ff --no-edit "vnxd/$name"
    case "$BAD" in *" $name "*) git reset --quiet --hard HEAD^;; esac
done
"""


class Time(NamedTuple):
    clock: float
    processor: float


def timed(command, **options):
    """Return its exit status and its time, with that of its children."""

    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, began = used(), time.perf_counter()
    status = subprocess.run(command, capture_output=True, check=False, **options).returncode
    return status, Time(time.perf_counter() - began, used() - before)


def finish_all(fleet):
    """Have simulated agents make the branches, each with one new file, on a copy of vnxd's own source."""
    shutil.copytree(REPOSITORY / "vnxd", fleet.root / "src", ignore=shutil.ignore_patterns("__pycache__"))
    checks = {"tests": {"command": CHECK.format(runs=fleet.scratch / "runs")}}
    fleet.configure(2, checks=checks, dispatch={"checks": ["tests"]}, land={"repairs": 0})
    repository(fleet.root, banned="")
    fleet.start()
    for name in NAMES:
        fleet.drop(name, f"sim: steps=1 tokens=100 pace=0 log={name}")
    for count in range(10, len(NAMES) + 1, 10):
        fleet.receipt("dispatch_completed", count)
    stop(fleet)


def stop(fleet):
    fleet.run("stop", "--terminals")
    fleet.daemon.wait()


def land(fleet, bad):
    """Return the check runs, and the time of the command and the daemon outside them."""
    fleet.start()
    daemon, runs = psutil.Process(fleet.daemon.pid), fleet.scratch / "runs"
    runs.write_text("")
    before = processor_seconds(daemon)
    status, client = timed([VNXD, "land", "--all"], cwd=fleet.root, env=fleet.env)
    processor = client.processor + processor_seconds(daemon) - before
    stop(fleet)
    held = {each["dispatch_id"] for each in fleet.receipts("landing_held")}
    assert (status, held) == (4, set(bad)), fleet.story()
    checking = sum(each["duration_seconds"] for each in fleet.receipts("landing_checked"))
    return len(runs.read_text().splitlines()), Time(client.clock - checking, processor)


def merge_plainly(fleet, bad):
    """Merge each branch in the checkout, and take a bad one back. Nothing is checked."""
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    environment = fleet.env | identity | {"BAD": f" {' '.join(bad)} "}
    status, took = timed(["sh", "-ec", PLAIN, "sh", *NAMES], cwd=fleet.root, env=environment)
    assert (status, git(fleet.root, "diff", "--stat", "main", "vnxd-landed/main")) == (0, "")
    return took


def rounds():
    """Yield for each seed the check runs and both times. Each begins from the same finished branches."""
    with project("demo") as fleet:
        finish_all(fleet)
        finished = {each: each.rename(f"{each}-finished") for each in (fleet.root, fleet.scratch / "state")}
        for seed in SEEDS:
            for directory, saved in finished.items():
                shutil.rmtree(directory, ignore_errors=True)
                subprocess.run(["cp", "-a", saved, directory], check=True)
            bad = random.Random(seed).sample(NAMES, BAD)
            commit(fleet.root, banned="".join(f"{name}\n" for name in bad))
            yield *land(fleet, bad), merge_plainly(fleet, bad)


def rows():
    runs, ours, plain = zip(*rounds(), strict=True)
    least, most = (each / (len(NAMES) - BAD) for each in (min(runs), max(runs)))
    work = f"Check runs for each landed branch, of {len(NAMES)} with {BAD} bad"
    yield Row(work, f"{least:.2f} to {most:.2f}", "one at a time 1.05", "0.6", most <= 0.6)
    for work, field in (("Landing them, outside the checks", "clock"), ("Its processor time", "processor")):
        own, floor = (statistics.median(getattr(each, field) for each in side) for side in (ours, plain))
        yield Row(work, f"{ms(own)} ({own / floor:.2f}×)", f"`git merge` {ms(floor)}", "2×", own <= 2 * floor)
