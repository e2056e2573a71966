"""A subscription and a night shift for the seeded runs, and the promises about them."""

import random
from collections import Counter

from tests.sim.edits import priorities_by_search
from tests.support.virtual_account import VirtualAccount
from vnxd.core import fold, inputs
from vnxd.core import receipts as r
from vnxd.core.model.actor import Actor
from vnxd.core.model.fleet import Fleet

T0 = Actor("agent", "T0")


def settings(seed):
    quota = {"reserve_pct": 25} if seed % 8 == 1 else {}
    return {"quota": quota, "night_shift": {"enabled": seed % 3 == 1, "max_turns": 2 + seed % 4}}


def equip(world, seed):
    """Give every fourth seed a subscription, and have T0 retry what has failed and cancel some other work."""
    rng = random.Random(f"night {seed}")
    if seed % 4 == 1:
        world.accounts["one"] = VirtualAccount(rng.choice((1, 3)), rng.choice((0, 70)), seconds=3600)

    def act(turn):
        for trouble in turn.troubles:
            if trouble.state == "failed" and trouble.id in world.work and trouble.id != "fork":
                world.retry(trouble.id)
            elif rng.random() < 0.2 and trouble.id.startswith("d"):
                world.submit(inputs.Command("cancel", trouble.id, actor=T0))

    world.on_night_turn = act


def only_urgent_work_starts_in_the_reserve(world):
    """Other work may be given a terminal for its checks, but no agent may be prompted with it."""
    usable, windows, fleet, provider, barred = 100 - world.policy.quota.reserve_pct, {}, Fleet(), {}, {}
    if usable == 100 or world.clock_stepped:
        return
    for at, each in world.ledger:
        fold.apply(fleet, each, at)
        match each:
            case r.QuotaObserved():
                windows[each.provider] = each.windows
            case r.DispatchStarted() | r.DispatchContinued() | r.NightShiftStarted() if (
                each.terminal in barred
            ):
                yield f"{barred.pop(each.terminal)} began inside the reserve"
            case r.TerminalLaunched():
                provider[each.terminal] = each.provider
            case r.DispatchAssigned(lane="session") | r.NightShiftPrompted():
                known = windows.get(provider.get(each.terminal), ())
                inside = any(one.used_pct >= usable and one.resets_at_utc > at + 0.01 for one in known)
                barred.pop(each.terminal, None)
                if inside and priorities_by_search(fleet).get(each.dispatch_id) != "P0":
                    barred[each.terminal] = each


def one_early_handover_for_each_window(world):
    calls = (each for _, each in world.ledger if isinstance(each, r.QuotaLow))
    counts = Counter((each.terminal, each.provider, each.window, each.resets_at_utc) for each in calls)
    if not world.clock_stepped:
        yield from (f"{key} had {count} early handovers" for key, count in counts.items() if count > 1)


def each_night_turn_reaches_t0_once(world):
    """A turn is recorded, given once unless the provider refused it, and ended, all within the cap."""
    kinds = Counter(type(each) for _, each in world.ledger)
    if kinds[r.NightShiftPrompted] != kinds[r.NightShiftEnded]:
        yield f"of {kinds[r.NightShiftPrompted]} night turns {kinds[r.NightShiftEnded]} ended"
    given = sum(each.purpose == "night_shift" for each in world.prompts)
    if given != kinds[r.NightShiftStarted]:
        yield f"T0 had {given} night turns, and the ledger has {kinds[r.NightShiftStarted]}"
    times = []
    for at, each in world.ledger:
        if isinstance(each, r.NightShiftPrompted):
            times.append(at)
        elif isinstance(each, r.NightShiftEnded) and each.reason == "withdrawn":
            times.pop()
    later = times[world.policy.night_shift.max_turns :]
    if not world.clock_stepped and any(b - a < 86400 for a, b in zip(times, later, strict=False)):
        yield "T0 had more night turns in a day than its cap"


PROMISES = (
    only_urgent_work_starts_in_the_reserve,
    one_early_handover_for_each_window,
    each_night_turn_reaches_t0_once,
)
