"""The replay's figures on real logs: `python -m tests.bench.tuning DIR...`.

Besides what `vnxd tune` prints, it tries policies that know the prompt cache's lifetime, and derives the
table of the `real` load.
"""

import sys
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from vnxd.insight import tuning
from vnxd.insight.tuning import log_threads
from vnxd.insight.tuning.replay import Assumptions, Replay

PAUSE_SECONDS = 300
COOLDOWN_SECONDS = 600


def lifetime_of(thread):
    return (
        3600 if sum(it.request.cache_write_1h - it.request.cache_write_5m for it in thread.steps) > 0 else 300
    )


class IdleReplay(Replay):
    """Also rotates a session that is above the floor, once it has been idle for a while.

    `wait` gives that while from the cache's lifetime, or None for no such rotation. Nothing foresees
    whether more work will come, so the end of a log is a pause too unless `ends_count` is off.
    """

    def __init__(self, thread, threshold, floor, wait, ends_count):
        super().__init__(thread, threshold, Assumptions(), {})
        self.lifetime = lifetime_of(thread)
        self.floor, self.wait, self.ends_count = floor, wait(self.lifetime), ends_count

    def rotates_within(self, pause):
        wanted = self.wait is not None and self.context >= self.floor and self.can_shed(self.context)
        return wanted and pause > max(self.wait, PAUSE_SECONDS)

    def hand_over(self, cold):
        return self.rotate(self.previous, self.context, 0 if cold else self.context)

    def take(self, step):
        real, pause = step.request, step.request.at - self.previous.at
        if not self.rotates_within(pause):
            super().take(step)
            return
        lost = real.cache_read < self.previous.context / 2
        fresh = self.hand_over(cold=lost and self.wait > self.lifetime)
        cached = min(real.cache_read, self.first_tokens) if pause - self.wait > self.lifetime else fresh
        self.context = fresh + self.assumed.reread_tokens + max(0, real.context - self.previous.context)
        self.pay(real, self.context, cached, real.output)
        self.previous = real

    def total(self):
        self.run()
        if self.ends_count and self.rotates_within(float("inf")):
            self.hand_over(cold=self.wait > self.lifetime)
        return self.cost_usd


WAITS = {
    "never": lambda lifetime: None,
    "at once": lambda lifetime: 0,
    "after a cooldown": lambda lifetime: COOLDOWN_SECONDS,
    "after a cooldown, but before expiry": lambda lifetime: min(COOLDOWN_SECONDS, lifetime - 60),
    "after a cooldown, unless expired": lambda lifetime: (
        COOLDOWN_SECONDS if lifetime > COOLDOWN_SECONDS else None
    ),
    "only just before expiry": lambda lifetime: lifetime - 60,
}


def cache_policies(threads):
    paid = sum(each.paid_usd for each in threads)
    for threshold, floor in ((130_000, 100_000), (260_000, 200_000)):
        print(f"Threshold {threshold:,}, idle above {floor:,}. Of paid, with and without the logs' ends:")
        for name, wait in WAITS.items():
            costs = (
                sum(IdleReplay(each, threshold, floor, wait, ends).total() for each in threads)
                for ends in (True, False)
            )
            print(f"  {name:38}", *(f"{cost / paid:.3f}" for cost in costs))


def load_table(threads, most=20):
    """Return the mean growth and working time of each slice of the sessions, from the smallest up."""
    sessions = sorted(
        (
            sum(max(0, b.request.context - a.request.context) for a, b in pairwise(each.steps)),
            sum(min(PAUSE_SECONDS, max(0, b.request.at - a.request.at)) for a, b in pairwise(each.steps)),
        )
        for each in threads
        if each.steps[1:]
    )
    slices = min(most, len(sessions))
    edges = pairwise(len(sessions) * number // slices for number in range(slices + 1))
    parts = (zip(*sessions[start:end], strict=True) for start, end in edges)
    return len(sessions), [
        (int(round(fmean(tokens), -2)), round(fmean(seconds))) for tokens, seconds in parts
    ]


def main(directories):
    found = log_threads.read(directories, {})
    threads = found.threads
    print(f"The real load, from (sessions, table): {load_table(threads)}")
    for lifetime in (300, 3600):
        if alike := [each for each in threads if lifetime_of(each) == lifetime]:
            print(f"{len(alike)} sessions whose cache lives {lifetime} s")
            cache_policies(alike)
    for low, high in ((0, 130_000), (130_000, 200_000), (200_000, 10**9)):
        found.side_usd, found.threads = (
            0,
            [each for each in threads if low <= max(step.request.context for step in each.steps) < high],
        )
        if found.threads:
            result = tuning.tune(found, Assumptions(), [], (100_000, 130_000, 260_000))
            ratios = [result.replayed_usd / result.paid_usd, *(each.ratio for each in result.thresholds)]
            print(f"Peak from {low:,}, n={len(found.threads)}; as they ran, 100k, 130k, 260k:", ratios)


if __name__ == "__main__":
    main([Path(each) for each in sys.argv[1:]])
