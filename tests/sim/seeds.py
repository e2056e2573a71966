"""Seeded runs of the core through every fault at once: `python -m tests.sim.seeds [SEEDS [FIRST]]`."""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import get_args

import msgspec

from tests.sim import ask_seeds, edits, landing_seeds, quota_and_nights, repairs, reviews, words
from tests.sim.promises import receipts, violations
from tests.sim.stored_world import StoredWorld
from tests.support.work import Manner, Mishap, Work, outcome
from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.readings import Activity
from vnxd.core.reasons import Cause, Reason
from vnxd.core.status import view
from vnxd.settings import Settings

CLOCK_STEPS = (8 * 3600, 8 * 3600, 90, -90, -600)
ENDINGS = {
    ("Result: done",): 8,
    ("Result: failed",): 1,
    ("Result: blocked",): 1,
    ("Finished.",): 1,
    ("Finished.", "I stopped half way."): 1,
    ("Result: done, but for the tests", "Result: failed"): 0.5,
}
"""What an agent says each time that it has finished or is asked, and how often. Then it says `done`."""
CHEAT = outcome(1, changed_tests=(r.ChangedTests(path="tests/test_it.py", change="removed"),))
DISPATCHES = 14
STORM_SECONDS = 1800
DRAIN_SECONDS = 5 * 86400
MOST_TOKENS = 60_000_000
"""More than any seed's work takes. A daily budget spreads that over more days."""
CHANCES = {
    "daemon_crash": 0.06,
    "daemon_crash_in_delivery": 0.06,
    "daemon_crash_in_landing": 0.05,
    "job_fails": 0.05,
    "frozen": 0.02,
    "prompt_vanishes": 0.02,
    "enter_lost": 0.1,
    "prompt_refused": 0.05,
    "forgetful": 0.2,
    "bootstrap_limited": 0.1,
    "git_fails": 0.03,
    "merge_conflict": 0.3,
    "late_write": 0.2,
    "fix_changes_nothing": 0.2,
    "torn_write": 0.1,
    "snapshot": 0.1,
}


def build(seed):
    """Plan a seed's world. Every fifth has a fork and every fifth a cluster, and half of those have both."""
    rng = random.Random(seed)
    workers = rng.randint(1, 4)
    settings = Settings.model_validate(
        {
            "fleet": {"workers": workers},
            "rotation": {
                "method": rng.choice(("respawn", "clear")),
                "cooldown": rng.choice((0, 60, 600)),
                "strict_cooldown": rng.random() < 0.3,
            },
            "asks": {"park_after": (0, 40, 200, 900)[seed % 4]},
            "handover": {"timeout": rng.choice((5, 180, 180))},
            "dispatch": {"without_result": "complete"} if seed % 7 == 3 else {},
            "limits": {"background": rng.choice((60, 600))},
            "validation": {"enabled": rng.random() < 0.7},
            "checks": {
                "tests": {"command": "tests", "score": "output"},
                "bench": {"command": "bench", "kind": "metric"},
            }
            | ({"rule": {"command": "rule", "kind": "rule"}} if rng.random() < 0.3 else {}),
            "signals": {"quality_falls": 1, "slow_window": 1, "slow_samples": 1},
            "lanes": {"spawn": rng.randint(1, 2), "headless": 1},
            "terminals": {"T2": {"agent": {"provider": rng.choice(("one", "other"))}}},
            "agent": {"provider": "one"},
            **quota_and_nights.settings(seed),
            **landing_seeds.settings(seed),
            "scheduler": {"failover": rng.random() < 0.8, "failover_after": rng.choice((0, 120))},
            "budget": {3: {"dispatch_tokens": "600k"}, 7: {"daily_tokens": "4M"}}.get(seed % 11, {}),
        }
    )
    world = StoredWorld(settings.policy(Path("/handovers"), worktrees=rng.random() < 0.5))
    world.happens = lambda fault: rng.random() < CHANCES[fault]
    quota_and_nights.equip(world, seed)
    landing_seeds.equip(world, seed, DISPATCHES)
    repairs.equip(world, seed, _work)
    reviews.equip(world, seed, _work)
    world.audits = seed % 10 == 0
    world.utc_offset = rng.choice((0, 19_800, -28_800))
    for _ in range(rng.randint(0, 2)):
        world.later(rng.uniform(0, STORM_SECONDS / 2), partial(world.step_clock, rng.choice(CLOCK_STEPS)))
    if seed % 5 == 2:
        _add_fork(world, rng)
    if clustered := seed % 10 in (2, 8):
        world.later(0, partial(_run_shared_queue, world, rng, {}))
    world.downtime = lambda: rng.choice((0.5, 2, 30, 400))
    for number in range(DISPATCHES):
        terminal = rng.choice((None, None, f"T{rng.randint(0, workers)}"))
        lane = "session" if terminal else rng.choice(("session", "session", "spawn", "headless"))
        grouped = lane == "session" and not terminal and rng.random() < 0.3
        add = partial(
            world.add,
            f"d{number}",
            _work(rng),
            priority=rng.choice(("P0", "P1", "P3")),
            terminal=terminal,
            pin=bool(terminal) and rng.random() < 0.3,
            lane=lane,
            group="together" if grouped else None,
            after=[
                f"d{each}"
                for each in range(number)
                if not grouped and rng.random() < (0.16 if clustered else 0.08)
            ],
            stakes=rng.choice(("low", "normal", "normal", "high")),
            checks=("tests",) if rng.random() < 0.4 else (),
            fixes=1,
            shared=clustered and not grouped and number % 3 > 0,
            fresh=rng.random() < 0.1,
            retries=rng.choice((0, 0, 2)),
            timeout_seconds=rng.choice((None, None, None, 150)),
        )
        world.later(rng.uniform(0, STORM_SECONDS / 2), add)
    for _ in range(12):
        world.later(rng.uniform(0, STORM_SECONDS), partial(_interfere, world, rng))
    for _ in range(2):
        world.later(rng.uniform(STORM_SECONDS / 2, STORM_SECONDS), partial(_retry, world, rng))
    ask_seeds.add(world, random.Random(f"asks {seed}"), DISPATCHES)
    words.plan(world, seed, STORM_SECONDS)
    edits.plan(world, seed, STORM_SECONDS)
    world.later(0, world.start)
    world.later(60, partial(_look_after, world, rng))
    return world


def _work(rng):
    steps = rng.choice((1, 3, 6, 25))
    mishaps = {}
    while rng.random() < 0.35:
        mishaps.setdefault(rng.randint(1, steps + 1), []).append(rng.choice(get_args(Mishap)))
    [endings] = rng.choices(list(ENDINGS), list(ENDINGS.values()))
    manner = rng.choice(get_args(Manner)) if rng.random() < 0.3 else "writes"
    outcomes = (outcome(0, 1.0), outcome(0, 0.9), outcome(0, 0.7), outcome(1, 0.3), outcome(127), CHEAT)
    return Work(
        steps,
        rng.choice((2000, 12_000)),
        rng.uniform(1, 20),
        [*endings, "Result: done"],
        mishaps,
        manner,
        checks={"tests": rng.choices(outcomes, k=3), "rule": [outcome(int(rng.random() < 0.3))]},
        response_seconds=rng.choice((2, 2, 9)),
    )


def _add_fork(world, rng):
    budget, unit = rng.choice(((1_500_000, "tokens"), (900, "seconds")))
    plan = r.ForkPlan(
        metric="bench",
        goal=rng.choice(("max", "min")),
        budget=budget,
        unit=unit,
        branches=rng.randint(1, 3),
    )
    for name in ("r0b0", *(f"r{round_}b{number}" for round_ in (1, 2) for number in range(4))):
        work = world.work_for[f"fork.{name}"] = _work(rng)
        work.steps, work.final_messages = 1000, work.final_messages[-2:]
        work.checks["bench"] = [outcome(int(rng.random() < 0.2), rng.random()) for _ in range(3)]
    world.add("fork", after=["d1"] * (rng.random() < 0.2), fork=plan, lane=rng.choice(("spawn", "headless")))
    if rng.random() < 0.2:
        world.later(rng.uniform(0, 900), partial(world.submit, inputs.Command("cancel", "fork")))


def _interfere(world, rng):
    """Have a person, or the machine, do something at a bad moment."""
    name = rng.choice(list(world.policy.terminals | world.agents))
    agent, action = (
        world.agents.get(name),
        rng.choice(("command", "command", "cancel", "reboot", "kill", "clear", "draft")),
    )
    if action == "command":
        verbs = ("rotate", "restart", "pause")
        world.submit(inputs.Command(rng.choice(verbs), name))
    elif action == "cancel":
        world.submit(inputs.Command("cancel", f"d{rng.randrange(DISPATCHES)}"))
    elif action == "reboot":
        world.reboot()
    elif agent and action == "kill":
        agent.die()
    elif agent and agent.activity is Activity.IDLE and not agent.box:
        if action == "clear":
            agent.begin_session()
        else:
            agent.obstacle = Reason(Cause.DRAFT)
        agent.changed()


def _retry(world, rng):
    failed = [each.dispatch_id for each in receipts(world, r.DispatchFailed | r.DispatchCancelled)]
    completed = {each.dispatch_id for each in receipts(world, r.DispatchCompleted)}
    if names := [each for each in failed if each not in completed and each != "fork"]:
        world.retry(rng.choice(names))


def _run_shared_queue(world, rng, elsewhere):
    """Confirm or take away claims, and report how shared predecessors ended.

    `elsewhere` has the outcome of each dispatch that another host took over. A failure is retried there.
    """
    fleet = world.state.fleet if world.state else Fleet()
    for name in [each.id for each in fleet.dispatches.values() if each.spec.shared]:
        if rng.random() < 0.05:
            elsewhere.setdefault(name, rng.choice(("completed", "failed")))
        world.submit(inputs.ClaimChecked(name, Reason(Cause.CLAIM_LOST) if name in elsewhere else None))
    for name in sorted({key.removeprefix("?") for key in fleet.dependents} - fleet.dispatches.keys()):
        reports = [each for each in receipts(world, r.DispatchReporting) if each.dispatch_id == name]
        if name in elsewhere:
            news = r.Predecessor(name=name, dispatch_id=f"{name}@other", state=elsewhere[name])
            elsewhere[name] = "completed"
            for dependent in fleet.dependents.get(name, ()) if news.state == "failed" else ():
                world.later(30, partial(world.retry, dependent))
        elif reports:
            news = r.Predecessor(name=name, dispatch_id=name, state=reports[-1].outcome)
        else:
            continue
        world.submit(inputs.Noted(r.PredecessorReported(dispatch_id=name, predecessor=news)))
    world.later(rng.choice((1, 30, 300)), partial(_run_shared_queue, world, rng, elsewhere))


def _look_after(world, rng):
    """Have a person look in now and then, and do what `status` asks of them."""
    for agent in world.agents.values():
        _unblock(agent)
    for terminal in list(world.state.fleet.terminals.values()) if world.state else ():
        if terminal.paused or (terminal.block and terminal.block.state == "waiting"):
            world.submit(inputs.Command("resume", terminal.name))
    for dispatch in list(world.state.fleet.dispatches.values()) if world.state else ():
        if dispatch.state is DispatchState.HELD and reviews.never_fits_its_budget(world, dispatch):
            world.submit(inputs.Command("cancel", dispatch.id))
        elif dispatch.state is DispatchState.HELD:
            if rng.random() < (0.5 if dispatch.held.code == "no_result" else 0.1):
                world.submit(inputs.Command("accept", dispatch.id))
            world.submit(inputs.Command("release", dispatch.id))
    world.later(300, partial(_look_after, world, rng))


def _unblock(agent):
    agent.answer_at_terminal()
    if agent.on_answer:
        agent.on_answer()
    elif agent.obstacle and not agent.asked:
        agent.obstacle = None
        agent.changed()


def _drain(world):
    """Run until the fleet has drained. It gets a day more for each whole daily budget that it has spent."""
    began, budget = world.now, world.policy.daily_budget
    while True:
        days = min(world.spent.total, MOST_TOKENS) // budget.tokens if budget else 0
        if (left := began + DRAIN_SECONDS + days * 86400 - world.now) < 1:
            return False
        if world.run(left, until=lambda: world.drained):
            return True


def finish(world):
    """Run the world until it drains, and return the promises that it broke."""
    world.run(STORM_SECONDS)
    if not _drain(world):
        status = (
            msgspec.to_builtins(view(world.state, world.instant()))
            if world.state
            else {"queue": [], "terminals": []}
        )
        running = [
            (each["name"], each["dispatch_state"]) for each in status["terminals"] if each["dispatch_id"]
        ]
        waiting = [(each["dispatch_id"], each["waiting_for"]["detail"]) for each in status["queue"]]
        return [f"the fleet did not drain: {running} {waiting}"]
    world.happens = lambda fault: False
    while world.run(7200, until=lambda: not world.drained):  # A late retry or repair has come.
        if not _drain(world):
            return [
                f"the fleet did not drain again: {list(world.state.fleet.dispatches) if world.state else ()}"
            ]
    return list(violations(world))


def check(seed):
    try:
        with build(seed) as world:
            problems = finish(world)
    except Exception as error:
        problems = [repr(error)]
    return [f"seed {seed}: {problem}" for problem in problems]


def main(seeds=10_000, first=0):
    with ProcessPoolExecutor() as pool:
        failures = [found for found in pool.map(check, range(first, first + seeds), chunksize=20) if found]
    for problems in failures[:20]:
        print(problems[0][:600])
    print(f"{seeds - len(failures)} of {seeds} seeds kept every promise")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
