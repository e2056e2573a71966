"""The core's one entry point: take an input, then bring every terminal up to date with it."""

from vnxd.core import commands, inputs
from vnxd.core import receipts as r
from vnxd.core.decision import Decision, Fields
from vnxd.core.dispatch import checks, claims, results, running, workspace
from vnxd.core.effects import Abort, RunCheck
from vnxd.core.forks import branches, rounds
from vnxd.core.lifecycle import Process
from vnxd.core.model.fleet import Terminal
from vnxd.core.model.readings import Activity
from vnxd.core.model.state import Pending, State
from vnxd.core.model.values import ORCHESTRATOR, Instant
from vnxd.core.rotation import handover, timing, validation, warnings
from vnxd.core.scheduling import scheduler
from vnxd.core.terminal import accounting, blocks, budget, delivery, failover, hooks, process

JOB_RETRY_SECONDS = 5.0
MAX_PASSES = 200

# First what the reading proves, then what follows from it, and last what vnxd says next.
RULES = (
    process.follow_session,
    running.acknowledge,
    accounting.record_context,
    handover.suspend,
    results.conclude,
    checks.proceed,
    warnings.raise_trends,
    warnings.nudge,
    warnings.gate,
    validation.call_off,
    running.follow_clear,
    failover.unwedge,
    blocks.follow,
    accounting.record_spend,
    process.supervise,
    workspace.tidy,
    process.retire,
    process.stop,
    process.finish_ending,
    process.launch,
    running.time_out,
    budget.enforce,
    running.freshen,
    running.leave_background_behind,
    workspace.prepare,
    results.check_accepted,
    branches.keep_to_budget,
    branches.give_back,
    handover.collect,
    validation.validate,
    validation.brief_orchestrator,
    delivery.deliver,
)
FLEET_RULES = (
    budget.watch_day,
    running.pass_on_failures,
    failover.move,
    handover.salvage,
    rounds.advance,
    scheduler.place,
    timing.begin,
    timing.grant_slot,
)


def step(state: State, event: inputs.Input, now: Instant) -> Decision:
    """Update `state` in place, and return the receipts to write and the effects to run after them."""
    decision = Decision(state, now)
    if state.stopped:
        decision.refusal = "the daemon is stopping"
        return decision
    _take(decision, event)
    if isinstance(event, inputs.Observed | inputs.Delivered):
        decision.touched.add(event.terminal)
    elif not isinstance(event, inputs.Arrived):
        decision.touched.update(state.fleet.terminals)
    if state.started_seq:
        _settle(decision)
    return decision


def _take(decision: Decision, event: inputs.Input) -> None:
    state, now = decision.state, decision.now.steady
    match event:
        case inputs.Started(pid, version):
            decision.record(r.DaemonStarted(pid=pid, version=version, **_names(state)))
            state.started_at, state.started_seq = now, state.fleet.seq
        case inputs.Noted(receipt):
            decision.record(receipt)
        case inputs.Reloaded(policy):
            state.policy = policy
            decision.record(r.DaemonReloaded(**_names(state)))
        case inputs.Stopping():
            state.stopping = event
        case inputs.Observed():
            _observe(decision, event)
        case inputs.Arrived(files):
            for receipt in files:
                if isinstance(receipt, r.DispatchRetried) or receipt.claim not in state.fleet.claims:
                    decision.record(receipt)
        case inputs.ClaimChecked():
            claims.hear(decision, event)
        case inputs.Delivered():
            delivery.note(decision, event)
        case inputs.JobDone(job, result):
            state.jobs[job] = Pending(result)
        case inputs.JobFailed(job):
            state.jobs[job] = Pending(retry_at=now + JOB_RETRY_SECONDS)
        case inputs.Command():
            decision.refusal = commands.obey(decision, event)


def _names(state: State) -> Fields:
    standing = state.policy.permanent
    return {"terminals": standing, "slots": [name for name in state.policy.terminals if name not in standing]}


def _observe(decision: Decision, event: inputs.Observed) -> None:
    terminal, new = decision.fleet.terminals[event.terminal], event.reading
    if new.launch != terminal.launch:
        return  # A late word from a process that has been replaced.
    live = decision.state.live(terminal)
    old, live.reading = live.reading, new
    if not old or (old.launch, old.activity, old.progress) != (new.launch, new.activity, new.progress):
        live.progress_at = decision.now.steady
    if new.activity in (Activity.IDLE, Activity.BUSY) and terminal.provider not in decision.state.proven:
        decision.state.proven.add(terminal.provider)
        decision.touched.update(decision.fleet.terminals)


def _settle(decision: Decision) -> None:
    """Only the terminals that have news or a deadline are tended. The others stand as they were left."""
    state, now = decision.state, decision.now.steady
    for name, live in state.lives.items():
        if live.wake_at is not None and live.wake_at <= now:
            decision.touched.add(name)
    tended = {ORCHESTRATOR}  # Any terminal's work can be news for it.
    for _ in range(MAX_PASSES):
        for terminal in state.fleet.terminals.values():
            if terminal.name in decision.touched:
                _tend(decision, terminal)
                tended.add(terminal.name)
        decision.wake_at, decision.wanted = None, set()
        recorded = len(decision.receipts)
        for rule in FLEET_RULES:
            rule(decision)
        if len(decision.receipts) == recorded and not decision.touched & state.fleet.terminals.keys():
            break
    else:
        raise AssertionError(f"the rules do not settle: {decision.receipts[-4:]}")
    for live in state.lives.values():
        decision.wanted |= live.jobs
        if live.wake_at is not None:
            decision.due_or_wake(live.wake_at)
    # Guards go first, so that a prompt never reaches an agent before the guard that goes with it.
    guarded = (each for each in state.fleet.terminals.values() if each.name in tended)
    decision.effects[:0] = filter(None, (hooks.changed(state, each, now) for each in guarded))
    _drop_unwanted(decision)
    _stop(decision)


def _tend(decision: Decision, terminal: Terminal) -> None:
    before = terminal.process
    for _ in range(MAX_PASSES):
        decision.wake_at, decision.wanted = None, set()
        recorded = len(decision.receipts)
        for rule in RULES:
            rule(decision, terminal)
            if len(decision.receipts) > recorded:
                break
        else:
            break
    else:
        raise AssertionError(f"the rules for {terminal.name} do not settle: {decision.receipts[-4:]}")
    if terminal.process is not before and terminal.provider not in decision.state.proven:
        decision.touched.update(decision.fleet.terminals)  # Another may have to go first in its place.
    live = decision.state.live(terminal)
    live.wake_at, live.jobs = decision.wake_at, decision.wanted
    decision.touched.discard(terminal.name)


def _drop_unwanted(decision: Decision) -> None:
    """A job that is under way is remembered until it reports, so that it is never run twice at once."""
    jobs = decision.state.jobs
    for job, pending in list(jobs.items()):
        if job in decision.wanted:
            continue
        if pending.result is not None or pending.retry_at is not None:
            del jobs[job]
        elif isinstance(job, RunCheck) and not pending.aborted:
            pending.aborted = True
            decision.effects.append(Abort(job))


def _stop(decision: Decision) -> None:
    stopping, terminals = decision.state.stopping, decision.fleet.terminals.values()
    if not stopping:
        return
    if stopping.end_terminals and any(
        each.process not in (Process.STOPPED, Process.DOWN) for each in terminals
    ):
        return
    decision.record(r.DaemonStopped(reason=stopping.reason))
    decision.state.stopped = True
