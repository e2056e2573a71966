"""What must hold after any run, judged from the ledger and the world's own record."""

from collections import Counter, defaultdict

from tests.sim import ask_promises, landing_seeds, quota_and_nights, repairs, words
from tests.sim.reviews import only_approved_commits_are_verified
from vnxd.core import fold
from vnxd.core import receipts as r
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.values import Usage


def violations(world):
    """Yield every promise that the run has broken. Ask once the fleet has drained."""
    for promise in (
        each_dispatch_ends_once,
        each_step_runs_once,
        ask_promises.an_answer_takes_effect_once_on_its_own_call,
        ask_promises.no_worker_waits_past_park_after,
        only_finished_work_completes,
        own_tests_verify_nothing,
        only_approved_commits_are_verified,
        a_lost_claim_ends_elsewhere,
        one_rotation_at_a_time,
        all_spend_is_recorded,
        dispatches_run_in_order,
        loops_are_met_step_by_step,
        forks_choose_their_best,
        forks_keep_to_their_limits,
        *repairs.PROMISES,
        *words.PROMISES,
        *quota_and_nights.PROMISES,
        *landing_seeds.PROMISES,
    ):
        yield from promise(world)
    if world.uncommitted:
        yield f"work was left uncommitted in {world.uncommitted}"
    if world.state and world.replay() != world.state.fleet:
        yield "the state is not the fold of the ledger"


def receipts(world, kind):
    return [receipt for _, receipt in world.ledger if isinstance(receipt, kind)]


def each_dispatch_ends_once(world):
    queued = Counter(each.dispatch_id for each in receipts(world, r.DispatchQueued))
    retried = Counter(each.dispatch_id for each in receipts(world, r.DispatchRetried))
    ended = Counter(each.dispatch_id for each in receipts(world, r.DispatchEnded) if each.final)
    for name in world.work:
        if queued[name] != 1 or ended[name] != 1 + retried[name]:
            yield f"{name} was queued {queued[name]} times, retried {retried[name]} and ended {ended[name]}"


def each_step_runs_once(world):
    for task, steps in world.steps.items():
        if steps != list(range(1, len(steps) + 1)):
            yield f"{task} ran its steps as {steps}"
    starts = Counter(
        (each.dispatch_id, each.attempt)
        for each in world.prompts
        if each.purpose == "dispatch" and not each.continuing
    )
    yield from (f"{task} reached a model {count} times" for task, count in starts.items() if count > 1)


def only_finished_work_completes(world):
    """A completion needs the agent's `done` after all its steps, a person's word, or a fork's score."""
    for completed in receipts(world, r.DispatchCompleted):
        task = (completed.dispatch_id, completed.attempt)
        if completed.value is not None or task in world.accepted:
            continue
        said = world.last_words.get(task, "")
        against = said.endswith(("Result: failed", "Result: blocked"))
        if world.policy.completes_without_result and completed.reported is None and not against:
            continue
        if not said.endswith("Result: done"):
            yield f"{task} completed, though nobody said that it was done"
        if len(world.steps.get(task, ())) != world.work[task[0]].steps:
            yield f"{task} completed with steps left"


def own_tests_verify_nothing(world):
    """Work whose latest checks passed only with its own tests ends unverified, and says why."""
    disputed = set()
    for _, each in world.ledger:
        if isinstance(each, r.DispatchChecking | r.DispatchRetried):
            disputed.discard(each.dispatch_id)
        elif isinstance(each, r.ProtectedTestsFailed):
            disputed.add(each.dispatch_id)
        elif isinstance(each, r.DispatchCompleted):
            flagged = each.verified is False and bool(each.changed_tests)
            if flagged != (each.dispatch_id in disputed):
                yield f"{each.dispatch_id} completed with the wrong word on its protected tests"


def a_lost_claim_ends_elsewhere(world):
    lost = {each.dispatch_id for each in receipts(world, r.ClaimLost)}
    for ending in receipts(world, r.DispatchEnded):
        if ending.final and ending.dispatch_id in lost and not isinstance(ending, r.DispatchSuperseded):
            yield f"{ending.dispatch_id} ended here though its claim was lost"


def one_rotation_at_a_time(world):
    holder = None
    for _, each in world.ledger:
        if isinstance(each, r.RotationStarted | r.RotationResumed):
            if holder:
                yield f"{each.rotation_id} took the slot from {holder}"
            holder = each.rotation_id
        elif (
            isinstance(each, r.RotationCompleted | r.RotationFailed | r.RotationPaused)
            and each.rotation_id == holder
        ):
            holder = None


def all_spend_is_recorded(world):
    recorded = sum((each.token_usage for each in receipts(world, r.Metered)), Usage())
    if recorded != world.spent:
        yield f"the ledger has {recorded}, but {world.spent} was spent"


def dispatches_run_in_order(world):
    unfinished, completed = {}, set()
    for _, receipt in world.ledger:
        name = receipt.dispatch_id
        match receipt:
            case r.DispatchQueued() | r.DispatchRetried():
                unfinished[name] = receipt
            case r.DispatchEnded(final=True):
                del unfinished[name]
                completed |= {name} if isinstance(receipt, r.DispatchCompleted) else set()
            case r.PredecessorReported(predecessor=r.Predecessor(state="completed")):
                completed.add(name)
            case r.DispatchAssigned() | r.ForkStarted() if (
                receipt.reason not in ("fork", "review") and ".repair-" not in name
            ):
                order = unfinished[name]
                if not completed.issuperset(each.name for each in order.predecessors):
                    yield f"{name} ran before its predecessors had completed"
                first = next(each for each in unfinished.values() if each.group == order.group)
                if order.group and first is not order:
                    yield f"{name} ran before {first.dispatch_id} of its group"


def forks_choose_their_best(world):
    best_of, scores = {}, defaultdict(list)
    for _, receipt in world.ledger:
        name = receipt.dispatch_id
        match receipt:
            case r.DispatchQueued(fork=r.ForkPlan(goal=goal)) | r.DispatchRetried(fork=r.ForkPlan(goal=goal)):
                best_of[name], scores[name] = {"max": max, "min": min}[goal], []
            case r.Scored() if receipt.value is not None:
                scores[receipt.fork_id].append((receipt.value, receipt.commit))
            case r.ForkRoundEnded():
                values = {
                    each.dispatch_id: each.value for each in receipt.standings if each.value is not None
                }
                if values.get(receipt.winner) != best_of[name](values.values(), default=None):
                    yield f"{receipt.winner} won round {receipt.round} of {values}"
            case r.DispatchEnded() if scores[name]:
                best = best_of[name](value for value, _ in scores[name])
                if receipt.value != best or (best, receipt.commit) not in scores[name]:
                    yield f"{name} delivered {receipt.commit} with {receipt.value}, and not its best, {best}"


def forks_keep_to_their_limits(world):
    fleet = Fleet()
    for at, receipt in world.ledger if receipts(world, r.ForkStarted) else ():
        fold.apply(fleet, receipt, at)
        if isinstance(receipt, r.ForkSnapshot):
            checking = filter(None, (each.checking for each in fleet.dispatches.values()))
            if sum(bool(each.commit and not each.judged) for each in checking) > 1:
                yield f"{receipt.dispatch_id} was scored beside another"
        elif (
            isinstance(receipt, r.DispatchAssigned)
            and receipt.lane != "session"
            and receipt.reason != "review"
        ):
            placed = (each for each in fleet.dispatches.values() if each.terminal)
            working = (each for each in placed if not (each.review or (each.parent_id and each.checking)))
            cap = sum(each.lane == receipt.lane for each in world.policy.terminals.values())
            if sum(each.spec.lane == receipt.lane for each in working) > cap:
                yield f"{receipt.dispatch_id} took its lane over its cap"
    yield from (f"{name} is still lent to a fork" for name, each in fleet.terminals.items() if each.parent_id)


def loops_are_met_step_by_step(world):
    """An agent is told before it is rotated, and rotated before it is held. T0 is left alone."""
    last = {}
    for _, receipt in world.ledger:
        task = (receipt.dispatch_id, receipt.attempt)
        if isinstance(receipt, r.LoopDetected):
            before, last[task] = last.get(task), receipt.step
            allowed = {"tell": before, "rotate": "tell", "hold": "rotate"}[receipt.step]
            if before != allowed or receipt.terminal == "T0":
                yield f"{task} met the step {receipt.step} after {before}, on {receipt.terminal}"
        elif isinstance(receipt, r.DispatchHeld) and receipt.reason == "loop":
            own_or_childs = (step for (name, _), step in last.items() if f"{name}.".startswith(f"{task[0]}."))
            if "hold" not in own_or_childs:
                yield f"{task} was held for a loop after {last.get(task)}"
        elif isinstance(receipt, r.LoopEnded | r.DispatchReleased):
            last.pop(task, None)
