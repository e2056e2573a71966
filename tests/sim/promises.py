"""What must hold after any run, however it went."""

from collections import Counter
from collections.abc import Iterator

from vnxd.core import fold
from vnxd.core import receipts as r
from vnxd.core.fleet import Fleet
from vnxd.core.values import Usage
from vnxd.sim.world import World


def violations(world: World) -> Iterator[str]:
    """Every promise that the run has broken. Ask once the fleet has drained."""
    ledger = [receipt for _, receipt in world.ledger]
    queued = Counter(each.dispatch_id for each in ledger if isinstance(each, r.DispatchQueued))
    endings = [each for each in ledger if isinstance(each, r.DispatchEnded) and each.final]
    ended = Counter(each.dispatch_id for each in endings)
    for dispatch_id in world.work:
        if queued[dispatch_id] != 1 or ended[dispatch_id] != 1:
            yield f"{dispatch_id} was queued {queued[dispatch_id]} times and ended {ended[dispatch_id]} times"
    for task, steps in world.steps.items():
        if steps != list(range(1, len(steps) + 1)):
            yield f"{task} ran its steps as {steps}"
    starts = Counter(
        (each.dispatch_id, each.attempt)
        for each in world.prompts
        if each.purpose == "dispatch" and not each.continuing
    )
    yield from (f"{task} reached a model {count} times" for task, count in starts.items() if count > 1)
    for completed in (each for each in endings if isinstance(each, r.DispatchCompleted)):
        task = (completed.dispatch_id or "", completed.attempt or 0)
        if completed.value is None and len(world.steps.get(task, ())) != world.work[task[0]].steps:
            yield f"{task} completed with steps left"
    lost = {each.dispatch_id for each in ledger if isinstance(each, r.ClaimLost)}
    for ending in endings:
        if ending.dispatch_id in lost and not isinstance(ending, r.DispatchSuperseded):
            yield f"{ending.dispatch_id} ended here though its claim was lost"
    holder = None
    for each in ledger:
        if isinstance(each, r.RotationStarted | r.RotationResumed):
            if holder:
                yield f"{each.rotation_id} took the slot from {holder}"
            holder = each.rotation_id
        elif (
            isinstance(each, r.RotationCompleted | r.RotationFailed | r.RotationPaused)
            and each.rotation_id == holder
        ):
            holder = None
    recorded = sum((each.token_usage for each in ledger if isinstance(each, r.Metered)), Usage())
    if recorded != world.spent:
        yield f"the ledger has {recorded}, but {world.spent} was spent"
    yield from _out_of_order(world)
    yield from _unfair_forks(world)
    if world.uncommitted:
        yield f"work was left uncommitted in {world.uncommitted}"
    if world.state and world.replay() != world.state.fleet:
        yield "the state is not the fold of the ledger"


def _out_of_order(world: World) -> Iterator[str]:
    orders: dict[str | None, r.DispatchQueued] = {}
    endings: dict[str | None, r.DispatchEnded] = {}
    for _, receipt in world.ledger:
        if isinstance(receipt, r.DispatchQueued):
            orders[receipt.dispatch_id] = receipt
        elif isinstance(receipt, r.DispatchEnded) and receipt.final:
            endings[receipt.dispatch_id] = receipt
        elif isinstance(receipt, r.DispatchAssigned) and receipt.reason != "fork":
            order = orders[receipt.dispatch_id]
            if not all(
                isinstance(endings.get(each.name), r.DispatchCompleted | r.DispatchSuperseded)
                for each in order.predecessors
            ):
                yield f"{order.dispatch_id} ran before its predecessors had completed"
            first = next(each for each in orders if orders[each].group == order.group and each not in endings)
            if order.group and first != order.dispatch_id:
                yield f"{order.dispatch_id} ran before {first} of its group"


def _unfair_forks(world: World) -> Iterator[str]:
    fleet, values = Fleet(), []
    for at, receipt in (
        world.ledger if any(isinstance(each, r.ForkStarted) for _, each in world.ledger) else ()
    ):
        fold.apply(fleet, receipt, at)
        if isinstance(receipt, r.Scored) and receipt.value is not None:
            values.append(receipt.value)
        elif isinstance(receipt, r.ForkSnapshot):
            if (
                sum(
                    bool((it := each.checking) and it.commit and not it.scored)
                    for each in fleet.dispatches.values()
                )
                > 1
            ):
                yield f"{receipt.dispatch_id} was scored beside another"
        elif isinstance(receipt, r.DispatchAssigned) and receipt.lane != "session":
            on_lane = (
                each
                for each in fleet.dispatches.values()
                if each.terminal and each.order.lane == receipt.lane
            )
            cap = sum(each.lane == receipt.lane for each in world.policy.terminals.values())
            if sum(not (each.fork_id and each.checking) for each in on_lane) > cap:
                yield f"{receipt.dispatch_id} took its lane over its cap"
        elif isinstance(receipt, r.DispatchEnded) and values and not fleet.forks:
            if receipt.value not in (min(values), max(values)):
                yield f"{receipt.dispatch_id} delivered {receipt.value}, and not its best"
            values = []
    yield from (f"{name} is still lent to a fork" for name, each in fleet.terminals.items() if each.lent_to)
