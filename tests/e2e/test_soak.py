"""A fleet under load whose daemon is killed at random. `make soak` runs the full size."""

import json
import random
import statistics
import time
from collections import Counter

import psutil
import pytest

from tests.support.project import steps

BACKLOG = 40
CALM = (0.3, 0.7)
"""The share of the run without kills, so that one daemon lives long enough to show a leak."""


class Soak:
    def __init__(self, project, dispatches, kills, script):
        self.project, self.script, self.dice = project, script, random.Random(1)
        self.names = [f"job-{number}" for number in range(dispatches)]
        stormy = [at for at in range(1, dispatches) if not CALM[0] <= at / dispatches <= CALM[1]]
        self.kill_at = sorted(self.dice.sample(stormy, kills))
        self.samples = []

    def run(self):
        project, dropped, ended = self.project, 0, 0
        with project.home.ledger.open("rb") as ledger:
            seen = b""

            def progress():
                nonlocal ended, seen
                *lines, seen = (seen + ledger.read()).split(b"\n")
                new = sum(b'"final":true' in line and line.endswith(b'"}') for line in lines)
                ended += new
                return new

            while ended < len(self.names):
                for name in self.names[dropped : ended + BACKLOG]:
                    project.drop(name, f"Task {name}. sim: {self.script} log=steps")
                    dropped += 1
                project.until(progress)
                while self.kill_at and self.kill_at[0] <= ended:
                    del self.kill_at[0]
                    time.sleep(self.dice.random() * 0.3)  # So that the kill falls anywhere.
                    project.kill()
                    project.start(ready=False)
                if CALM[0] + 0.1 <= ended / len(self.names) <= CALM[1]:
                    daemon = psutil.Process(project.daemon.pid)
                    self.samples.append((daemon.memory_info().rss / 2**20, daemon.num_fds()))
        project.settle()
        project.run("stop")

    def check(self, steps_each):
        project = self.project
        rows = project.receipts()
        endings = Counter((row["dispatch_id"], row["event_type"]) for row in rows if row.get("final"))
        assert endings == Counter((name, "dispatch_completed") for name in self.names)
        assert Counter(project.steps()) == Counter(
            each for name in self.names for each in steps(name, steps_each)
        )
        slot = [row["event_type"] for row in rows if row["event_type"].startswith("rotation_")]
        slot = [
            event for event in slot if event in ("rotation_started", "rotation_completed", "rotation_failed")
        ]
        assert set(slot[::2]) == {"rotation_started"}
        assert set(slot[1::2]) == {"rotation_completed"}
        project.run("ledger", "verify")
        return Counter(row["event_type"] for row in rows)

    def drift(self):
        """Memory in MiB and open files, in the first and the last quarter of the calm."""
        quarter = max(1, len(self.samples) // 4)
        parts = self.samples[:quarter], self.samples[-quarter:]
        return [[round(statistics.median(each[at] for each in part), 1) for part in parts] for at in (0, 1)]


@pytest.mark.slow
@pytest.mark.timeout(4 * 3600)
def test_the_simulated_fleet(simulated, request):
    full = request.config.getoption("--full-soak")
    dispatches, kills, rotations = (10_000, 100, 200) if full else (150, 5, 3)
    simulated.start(4, agent={"args": ["--lag", "0.05"]}, rotation={"cooldown": "5s"})
    soak, began = Soak(simulated, dispatches, kills, "steps=1 tokens=4000 pace=0"), time.monotonic()

    soak.run()

    counts = soak.check(steps_each=1)
    memory, files = soak.drift()
    figures = {each: counts[each] for each in ("dispatch_completed", "rotation_completed", "daemon_started")}
    print(json.dumps(figures | {"mib": memory, "files": files, "seconds": round(time.monotonic() - began)}))
    assert counts["daemon_started"] == kills + 1
    assert counts["rotation_completed"] >= rotations
    assert memory[1] - memory[0] < 5
    assert files[1] - files[0] < 8


@pytest.mark.slow
def test_the_real_claude_code(claude):
    claude.start(2, rotation={"cooldown": "2s"})
    soak = Soak(claude, 16, 5, "steps=2 tokens=16000 pace=0.1")

    soak.run()

    assert soak.check(steps_each=2)["rotation_completed"] >= 2
    assert len(claude.api.prompts("Carry out the task below")) == len(soak.names)
    assert claude.spent() == claude.api.spent()
