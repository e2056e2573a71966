"""Running a load through the real core under several settings, and measuring what each does."""

import math
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.errors import VnxdError
from vnxd.core.model.hook_policy import Tools
from vnxd.core.model.policy import Policy
from vnxd.core.model.readings import Outcome
from vnxd.core.rotation.signals import context
from vnxd.settings import Settings
from vnxd.sim.loads import Job
from vnxd.sim.virtual import VirtualAgent, Work
from vnxd.sim.world import World

TOKENS_PER_REQUEST = 1000
BASELINE = {
    "rotation": {"strict_cooldown": True, "floor_pct": 100},
    "scheduler": {"placement": "least_recent"},
}
"""The plain rule: the terminal used longest ago takes the work, and none rotates early or in a cooldown."""
Figures = dict[str, float]


@dataclass
class RequestCounts:
    requests: int = 0
    requests_above: int = 0
    tokens_above: float = 0
    context_tokens: float = 0


class ReliableAgent(VirtualAgent):
    """An agent that never fails. For speed it makes all its requests up to the hard limit at once."""

    world: "MeasuredWorld"

    def _step(self) -> None:
        session, work, hook_policy = self.session, self._work(), self._current_hook_policy()
        assert session
        assert session.task
        if hook_policy and hook_policy.tools is not Tools.FREE:
            self._denied(hook_policy)
            return
        if session.context_tokens is None:
            self.request(0)
        left = work.steps - session.inherited[session.task]
        room = (self._gauge().hard_at or 0) - (session.context_tokens or 0)
        count = min(left, max(1, math.ceil(room / max(1, work.tokens_per_step))))
        self._later(count * work.seconds_per_step, partial(self._make_requests, count, count == left))

    def _gauge(self) -> context.Gauge:
        state = self.world.state
        assert state
        return context.gauge(state, state.fleet.terminals[self.terminal])

    def _make_requests(self, count: int, last: bool) -> None:
        session, size, counts = self.session, self._work().tokens_per_step, self.world.counts
        assert session
        assert session.task
        start, threshold = session.context_tokens or 0, self._gauge().rotate_at or 0
        counts.requests += count
        counts.requests_above += sum(start + at * size >= threshold for at in range(count))
        counts.tokens_above += max(0, start + count * size - max(start, threshold))
        counts.context_tokens += count * (start + size * (count - 1) / 2)
        session.inherited[session.task] += count
        self.request(count * size)
        if last:
            self._end_turn(Outcome.ANSWERED, "Result: done")
        else:
            self._later(0.01, self._step)


class MeasuredWorld(World):
    agent_type = ReliableAgent

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.counts = RequestCounts()


def policy_of(tables: dict[str, Any], *changes: dict[str, Any]) -> Policy:
    """Build a policy from settings and changes to them, with no orchestrator, lanes or stall limit."""
    merged: dict[str, Any] = {}
    for change in (tables, *changes):
        for name, table in change.items():
            merged[name] = merged.get(name, {}) | table
    merged["fleet"] = merged.get("fleet", {}) | {"orchestrator": False}
    merged["rotation"] = merged.get("rotation", {}) | {"control_pct": 0}  # Its agents cannot compact.
    settings = Settings.of_tables(merged | {"lanes": {"spawn": 0, "headless": 0}, "limits": {"stall": 0}})
    if settings.rotation.mode != "auto":
        raise VnxdError(
            f"cannot simulate rotation.mode = {settings.rotation.mode}, in which nothing is rotated"
        )
    return settings.policy(Path("/handovers"))


def measure(
    policy: Policy, jobs: Sequence[Job], window: int = 200_000, fresh_tokens: int = 20_000
) -> Figures:
    sized = {name: replace(each, context_window=window) for name, each in policy.terminals.items()}
    world = MeasuredWorld(replace(policy, terminals=sized))
    world.window, world.fresh_tokens = window, fresh_tokens
    world.start()
    world.run(5)
    assert world.state
    for number, job in enumerate(jobs):
        steps = max(1, round(job.tokens / TOKENS_PER_REQUEST))
        work = Work(steps, round(job.tokens / steps), job.seconds / steps)
        world.later(
            job.arrives_at, partial(world.add, f"d{number}", work, type=job.type, priority=job.priority)
        )
    if fresh_tokens >= (context.gauge(world.state, world.state.fleet.terminals["T1"]).rotate_at or 0):
        raise VnxdError(
            f"cannot simulate that: a fresh session of {fresh_tokens:,} tokens is over the threshold"
        )
    limit_seconds = max(job.arrives_at for job in jobs) + 10 * sum(job.seconds + 600 for job in jobs)
    if not world.run(limit_seconds, until=lambda: len(world.work) == len(jobs) and world.drained):
        raise VnxdError("the fleet never drains on these settings")
    return _figures(world, len(jobs))


def _figures(world: MeasuredWorld, count: int) -> Figures:
    queued_at: dict[str | None, float] = {}
    sums = dict.fromkeys(
        ("rotations", "mid_dispatch_rotations", "overlapping_rotations", "started_above"), 0.0
    )
    wait = turnaround = rotating = 0.0
    due: set[str | None] = set()
    for at, receipt in world.ledger:
        match receipt:
            case r.DispatchQueued():
                queued_at[receipt.dispatch_id] = at
            case r.ContextPressure(band="rotate" | "hard"):
                due.add(receipt.session_id)
            case r.DispatchStarted():
                wait += at - queued_at[receipt.dispatch_id]
                sums["started_above"] += receipt.session_id in due
            case r.DispatchCompleted():
                turnaround += at - queued_at[receipt.dispatch_id]
            case r.RotationStarted():
                sums["rotations"] += 1
                sums["mid_dispatch_rotations"] += receipt.dispatch_id is not None
                sums["overlapping_rotations"] += rotating > 0
                rotating += 1
            case r.RotationCompleted() | r.RotationFailed():
                rotating -= 1
    counts = world.counts
    return sums | {
        "requests_above_pct": 100 * counts.requests_above / counts.requests,
        "tokens_above": counts.tokens_above,
        "mean_context_tokens": counts.context_tokens / counts.requests,
        "queue_wait_seconds": wait / count,
        "turnaround_seconds": turnaround / count,
    }


def compare(policies: dict[str, Policy], loads: Sequence[Sequence[Job]], **sizes: int) -> dict[str, Figures]:
    """Return each policy's figures, as their mean over the loads."""
    with ProcessPoolExecutor() as pool:
        runs = {
            name: [pool.submit(measure, policy, jobs, **sizes) for jobs in loads]
            for name, policy in policies.items()
        }
        results = {name: [run.result() for run in each] for name, each in runs.items()}
    return {name: {key: fmean(run[key] for run in each) for key in each[0]} for name, each in results.items()}
