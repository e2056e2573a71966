"""What the benchmarks share: timing, scratch projects, and the shape of a result."""

import contextlib
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

from tests.support.project import REPOSITORY, Project

VNXD = REPOSITORY / ".venv/bin/vnxd"
PEER = REPOSITORY / ".tools/peer"


class Row(NamedTuple):
    work: str
    figure: str
    beside: str
    target: str
    holds: bool


def ms(seconds):
    return f"{seconds * 1000:,.1f} ms" if seconds < 0.1 else f"{seconds * 1000:,.0f} ms"


def medians(rounds, *works):
    """Return the median of each work's seconds. They take turns, so that a busy moment falls on all alike."""
    return [
        statistics.median(each)
        for each in zip(*([work() for work in works] for _ in range(rounds)), strict=True)
    ]


def timed(command, **options):
    def work():
        began = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **options)
        return time.perf_counter() - began

    return work


_METER = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - began
print(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 10**6, file=sys.stderr)
sys.exit(bool(status))
"""


def usage_of(command, **options):
    """Run a command, and return its output, its clock and processor seconds, and its peak memory in MB.

    A process inherits its parent's peak, so a small one starts it.
    """
    metered = [sys.executable, "-S", "-c", _METER, *command]
    done = subprocess.run(metered, capture_output=True, check=True, **options)
    return done.stdout, *map(float, done.stderr.splitlines()[-1].split())


def project(provider):
    """Make a scratch project on the disk, as a user's is, so that every sync is paid for."""
    return contextlib.closing(Project(provider))
