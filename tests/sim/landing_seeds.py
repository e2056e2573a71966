"""Landing in the seeded runs: what goes wrong with it, and what must hold all the same."""

import random
from collections import Counter
from functools import partial

from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.asks.inbox import open_asks
from vnxd.core.landing.status import view
from vnxd.core.model.actor import PERSON

STORM_SECONDS = 1800
PERSON_LOOKS = 30


def settings(seed):
    """Every third seed lands its work, if it has worktrees and does not wait for days on a budget."""
    rng = random.Random(f"land {seed}")
    land = {"auto": True, "batch": rng.choice((1, 3, 8)), "checks": ["tests"], "publish": "publish"}
    return {"land": land} if seed % 3 == 1 and seed % 11 != 7 else {}


def equip(world, seed, dispatches):
    if not world.policy.land.auto:
        return
    rng, git = random.Random(f"landing {seed}"), world.git
    names = [f"d{number}" for number in range(dispatches)]
    bad, clashing = ([set(rng.sample(names, 2)) for _ in range(6)] for _ in range(2))

    def is_red(changes, check):
        broken = "bug" in changes and "fix" not in changes
        return broken or any(pair <= changes for pair in bad) or rng.random() < 0.1

    git.is_red = is_red
    git.clash = lambda ours, theirs: any(pair & ours and pair & theirs for pair in clashing)
    git.publish_fails = lambda: rng.random() < 0.2
    at = rng.uniform(0, STORM_SECONDS)
    world.later(at, partial(git.user_commits, "bug"))
    world.later(at + rng.uniform(0, 900), partial(git.user_commits, "fix"))
    world.later(at := rng.uniform(0, STORM_SECONDS), partial(setattr, git, "checked_out", True))
    world.later(at + rng.uniform(0, 300), partial(setattr, git, "checked_out", False))
    for look in range(PERSON_LOOKS):
        world.later(look * 200, partial(_decide, world, rng))


def _decide(world, rng):
    """Have a person approve, withdraw or merge by hand some of what is held."""
    for ask in open_asks(world.state.fleet, 0) if world.state else ():
        landing = world.state and world.state.fleet.merge_queue.landings.get(ask.dispatch_id)
        choice = rng.choices(("yes", "no", "merge", None), (12, 1, 1, 6))[0]
        if ask.kind != "landing" or not landing or not choice:
            continue
        if choice == "merge":
            git = world.git
            git.bases["main"] = git.commit(f"by-hand{world.unique()}", git.bases["main"], landing.spec.commit)
        else:
            world.submit(inputs.Answered(ask.ask_id, choice, None, PERSON))


def _receipts(world, kind):
    return [receipt for _, receipt in world.ledger if isinstance(receipt, kind)]


def the_landed_branch_is_always_green_and_only_grows(world):
    git, recorded = world.git, {each.commit for each in _receipts(world, r.LandedBranchMoving)}
    # A review runs only once the commands have passed, so they count even if it gives no verdict.
    own_passes = {
        each.commit
        for each in _receipts(world, r.DispatchCompleted)
        if each.verified or (each.check_errors == ("review",) and not each.changed_tests)
    }
    own_passes |= {each.commit for each in _receipts(world, r.LandingRepaired) if each.passed}
    green = {git.changes.get(each) for each in own_passes} | {
        tree for (tree, _), n in git.passes.items() if n
    }
    for before, commit in zip(["base", *git.moves], git.moves, strict=False):
        if git.changes[commit] not in green or commit not in recorded:
            yield f"the landed branch moved to {commit}, which was not checked or not recorded"
        if before not in git.history[commit]:
            yield f"the landed branch lost {before} as it moved to {commit}"


def work_lands_once_and_only_with_leave(world):
    git, queued, landed = world.git, {}, Counter()
    in_users, in_landed = git.history[git.bases["main"]], git.history.get(git.landed.get("main"), frozenset())
    for receipt in _receipts(world, r.LandingQueued | r.LandingCompleted):
        if isinstance(receipt, r.LandingQueued):
            queued[receipt.landing_id] = receipt
            continue
        landed[commit := queued[receipt.landing_id].commit] += 1
        if commit not in in_users | in_landed or landed[commit] > 1:
            yield f"{receipt.landing_id} has landed {landed[commit]} times, or its commit is lost"
    for name, spec in queued.items():
        if spec.doubt and not spec.approved and spec.commit in in_landed - in_users:
            yield f"{name} is on the landed branch, though {spec.doubt}"


def no_work_is_forgotten(world):
    """All that completes is queued, and in the end nothing in the queue is left but what needs a person."""
    queued = {each.dispatch_id for each in _receipts(world, r.LandingQueued)}
    for ending in _receipts(world, r.DispatchCompleted):
        if world.policy.land.auto and ending.commit and ending.dispatch_id not in queued:
            yield f"{ending.dispatch_id} never came to the merge queue"
    status = view(world.state)
    yield from (f"{each.landing_id} is still {each.state}" for each in status.queue if not each.needs_person)
    moved = {name for each in _receipts(world, r.LandedBranchMoving) for name in each.landing_ids}
    untold = {name for name in moved if not name.startswith("base:")} - set(world.git.published)
    if untold and not any(each.publish_error for each in status.branches):
        yield f"publish was never told of {sorted(untold)}"


PROMISES = (
    the_landed_branch_is_always_green_and_only_grows,
    work_lands_once_and_only_with_leave,
    no_work_is_forgotten,
)
