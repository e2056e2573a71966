"""Seeded runs of the core through every fault at once: `python -m tests.sim.seeds [SEEDS [FIRST]]`."""

import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

from tests.sim.promises import violations
from tests.support.faulty_world import FaultyWorld
from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.fleet import Fleet
from vnxd.core.lifecycle import DispatchState
from vnxd.core.readings import Activity
from vnxd.core.values import Instant, Reason
from vnxd.core.view import view
from vnxd.settings import Settings
from vnxd.sim.virtual import Manner, Mishap, VirtualAgent, Work
from vnxd.sim.world import outcome

DISPATCHES = 14
STORM_SECONDS = 1800
DRAIN_SECONDS = 5 * 86400
CHANCES = {
    "daemon_crash": 0.06,
    "daemon_crash_in_delivery": 0.06,
    "job_fails": 0.05,
    "frozen": 0.02,
    "prompt_vanishes": 0.02,
    "enter_lost": 0.1,
    "forgetful": 0.2,
    "bootstrap_limited": 0.1,
    "git_fails": 0.03,
    "merge_conflict": 0.3,
}


def build(seed: int) -> FaultyWorld:
    dice = random.Random(seed)
    workers = dice.randint(1, 4)
    settings = Settings.model_validate(
        {
            "fleet": {"workers": workers},
            "rotation": {
                "method": dice.choice(("respawn", "clear")),
                "cooldown": dice.choice((0, 60, 600)),
                "strict_cooldown": dice.random() < 0.3,
            },
            "handover": {"timeout": dice.choice((5, 180, 180))},
            "validation": {"enabled": dice.random() < 0.7},
            "checks": {
                "tests": {"command": "tests", "score": "output"},
                "bench": {"command": "bench", "kind": "metric"},
            }
            | ({"rule": {"command": "rule", "kind": "rule"}} if dice.random() < 0.3 else {}),
            "signals": {"quality_falls": 1, "slow_window": 1, "slow_samples": 1},
            "lanes": {"spawn": dice.randint(1, 2), "headless": 1},
            "terminals": {"T2": {"agent": {"provider": dice.choice(("one", "other"))}}},
            "agent": {"provider": "one"},
            "scheduler": {"failover": dice.random() < 0.8, "failover_after": dice.choice((0, 120))},
            "budget": {3: {"dispatch_tokens": "600k"}, 7: {"daily_tokens": "4M"}}.get(seed % 11, {}),
        }
    )
    world = FaultyWorld(settings.policy(Path("/handovers"), worktrees=dice.random() < 0.5))
    world.happens = lambda fault: dice.random() < CHANCES[fault]
    world.audits = seed % 10 == 0
    if seed % 5 == 2:
        _add_fork(world, dice)
    if clustered := seed % 10 == 8:
        world.later(0, partial(_hear_of_claims, world, dice, set()))
    world.downtime = lambda: dice.choice((0.5, 2, 30, 400))
    for number in range(DISPATCHES):
        terminal = dice.choice((None, None, f"T{dice.randint(0, workers)}"))
        lane = "session" if terminal else dice.choice(("session", "session", "spawn", "headless"))
        grouped = lane == "session" and not terminal and dice.random() < 0.3
        add = partial(
            world.add,
            f"d{number}",
            _work(dice),
            priority=dice.choice(("P0", "P1", "P3")),
            terminal=terminal,
            pin=bool(terminal) and dice.random() < 0.3,
            lane=lane,
            group="together" if grouped else None,
            after=[f"d{each}" for each in range(number) if not grouped and dice.random() < 0.08],
            stakes=dice.choice(("low", "normal", "normal", "high")),
            checks=("tests",) if dice.random() < 0.4 else (),
            fixes=1,
            shared=clustered and not grouped and number % 3 > 0,
            fresh=dice.random() < 0.1,
            retries=dice.choice((0, 0, 2)),
            timeout_seconds=dice.choice((None, None, None, 150)),
        )
        world.later(dice.uniform(0, STORM_SECONDS / 2), add)
    for _ in range(12):
        world.later(dice.uniform(0, STORM_SECONDS), partial(_meddle, world, dice))
    world.later(0, world.start)
    world.later(60, partial(_attend, world))
    return world


def _work(dice: random.Random) -> Work:
    steps = dice.choice((1, 3, 6, 25))
    mishaps: dict[int, list[Mishap]] = {}
    while dice.random() < 0.35:
        mishaps.setdefault(dice.randint(1, steps + 1), []).append(dice.choice(get_args(Mishap)))
    endings = dice.choices(("Result: done", "Finished.", "Result: failed", "Result: blocked"), (8, 1, 1, 1))
    manner: Manner = dice.choice(get_args(Manner)) if dice.random() < 0.3 else "writes"
    outcomes = (outcome(0, 1.0), outcome(0, 0.9), outcome(0, 0.7), outcome(1, 0.3), outcome(127))
    return Work(
        steps,
        dice.choice((2000, 12_000)),
        dice.uniform(1, 20),
        [*endings, "Result: done"],
        mishaps,
        manner,
        checks={"tests": dice.choices(outcomes, k=3), "rule": [outcome(dice.random() < 0.3)]},
        response_seconds=dice.choice((2, 2, 9)),
    )


def _add_fork(world: FaultyWorld, dice: random.Random) -> None:
    budget, unit = dice.choice(((1_500_000, "tokens"), (900, "seconds")))
    plan = r.ForkPlan(
        metric="bench", goal="max", budget=budget, unit=cast(Any, unit), branches=dice.randint(1, 3)
    )
    for name in ("r0b0", *(f"r{round_}b{number}" for round_ in (1, 2) for number in range(4))):
        work = world.work_for[f"fork.{name}"] = _work(dice)
        work.steps, work.final_messages = 1000, work.final_messages[-2:]
        work.checks["bench"] = [outcome(int(dice.random() < 0.2), dice.random()) for _ in range(3)]
    world.add("fork", fork=plan, lane=dice.choice(("spawn", "headless")))
    if dice.random() < 0.2:
        world.later(dice.uniform(0, 900), partial(world.submit, inputs.Command("cancel", "fork")))


def _meddle(world: FaultyWorld, dice: random.Random) -> None:
    """A person, or the machine, does something at a bad moment."""
    name = dice.choice(list(world.policy.terminals | world.agents))
    agent, deed = (
        world.agents.get(name),
        dice.choice(("command", "command", "cancel", "reboot", "kill", "clear", "draft")),
    )
    if deed == "command":
        verbs: tuple[inputs.Verb, ...] = ("rotate", "restart", "pause")
        world.submit(inputs.Command(dice.choice(verbs), name))
    elif deed == "cancel":
        world.submit(inputs.Command("cancel", f"d{dice.randrange(DISPATCHES)}"))
    elif deed == "reboot":
        world.reboot()
    elif agent and deed == "kill":
        agent.die()
    elif agent and agent.activity is Activity.IDLE and not agent.box:
        if deed == "clear":
            agent.begin_session()
        else:
            agent.obstacle = Reason("draft")
        agent.changed()


def _hear_of_claims(world: FaultyWorld, dice: random.Random, lost: set[str]) -> None:
    """The shared queue has its say now and then. What this host has lost is completed elsewhere."""
    for dispatch in list(world.state.fleet.dispatches.values()) if world.state else ():
        if dispatch.order.shared:
            lost |= {dispatch.id} if dice.random() < 0.05 else set()
            world.submit(inputs.Claim(dispatch.id, Reason("claim_lost") if dispatch.id in lost else None))
    for name in sorted(lost):
        fleet = world.state.fleet if world.state else Fleet()
        if name not in fleet.dispatches and {name, f"?{name}"} & fleet.awaited.keys():
            news = r.Predecessor(name=name, dispatch_id=f"{name}@other", state="completed")
            world.submit(inputs.Noted(r.PredecessorReported(dispatch_id=name, predecessor=news)))
    world.later(dice.choice((1, 30, 300)), partial(_hear_of_claims, world, dice, lost))


def _attend(world: FaultyWorld) -> None:
    """A person looks in now and then, and does what `status` asks of them."""
    for agent in world.agents.values():
        _unblock(agent)
    for terminal in list(world.state.fleet.terminals.values()) if world.state else ():
        if terminal.paused or (terminal.block and terminal.block.state == "waiting"):
            world.submit(inputs.Command("resume", terminal.name))
    for dispatch in list(world.state.fleet.dispatches.values()) if world.state else ():
        if dispatch.state is DispatchState.HELD:
            world.submit(inputs.Command("release", dispatch.id))
    world.later(300, partial(_attend, world))


def _unblock(agent: VirtualAgent) -> None:
    if agent.on_answer:
        agent.on_answer()
    elif agent.obstacle:
        agent.obstacle = None
        agent.changed()


def finish(world: FaultyWorld) -> list[str]:
    world.run(STORM_SECONDS)
    if not world.run(DRAIN_SECONDS, until=lambda: world.drained):
        status = (
            view(world.state, Instant(world.now, world.now))
            if world.state
            else {"queue": [], "terminals": []}
        )
        running = [
            (each["name"], each["dispatch_state"]) for each in status["terminals"] if each["dispatch_id"]
        ]
        waiting = [(each["dispatch_id"], each["waiting_for"]["detail"]) for each in status["queue"]]
        return [f"the fleet did not drain: {running} {waiting}"]
    world.happens = lambda fault: False
    world.run(7200)
    return list(violations(world))


def check(seed: int) -> list[str]:
    try:
        problems = finish(build(seed))
    except Exception as error:
        problems = [repr(error)]
    return [f"seed {seed}: {problem}" for problem in problems]


def main(seeds: int = 10_000, first: int = 0) -> int:
    with ProcessPoolExecutor() as pool:
        failures = [found for found in pool.map(check, range(first, first + seeds), chunksize=20) if found]
    for problems in failures[:20]:
        print(problems[0][:600])
    print(f"{seeds - len(failures)} of {seeds} seeds kept every promise")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
