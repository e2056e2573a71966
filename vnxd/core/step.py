"""The core's one entry point: take an input, then run the rules until none has more to record.

A rule is a function that looks at the state and may record receipts. What it must not forget is in
a receipt, and each receipt leaves a state from which the rules go on, so the daemon can die between
any two.
"""

from typing import assert_never

from vnxd.core import commands, inputs, night_shift
from vnxd.core import receipts as r
from vnxd.core.asks import answering, parking, requests
from vnxd.core.decision import Decision
from vnxd.core.dispatch import (
    change_requests,
    claims,
    editing,
    endings,
    finishing,
    loops,
    results,
    running,
    words,
    workspace,
)
from vnxd.core.effects import Abort, RunCheck
from vnxd.core.forks import branches, rounds
from vnxd.core.landing import commands as landing_commands
from vnxd.core.landing import queue as merge_queue
from vnxd.core.landing import repairs
from vnxd.core.landing.jobs import CheckCommit
from vnxd.core.model.readings import Activity
from vnxd.core.model.state import JobProgress, State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Instant
from vnxd.core.quota import early_handover, figures
from vnxd.core.reasons import Cause, Reason
from vnxd.core.review import stage as review
from vnxd.core.rotation import handover, rereading, timing, validation, warnings
from vnxd.core.scheduling import scheduler
from vnxd.core.terminal import (
    accounting,
    blocks,
    budget,
    cli_outage,
    delivery,
    failover,
    hooks,
    process,
    refused_prompts,
    stop_hooks,
    stopping,
)

JOB_RETRY_SECONDS = 5.0
MAX_PASSES = 200

TERMINAL_RULES = (
    # What the reading proves.
    process.follow_session,
    process.follow_transcript,
    running.acknowledge,
    requests.follow,
    requests.record_refused_calls,
    requests.go_on_after_refusal,
    parking.close_if_answered,
    parking.proceed,
    figures.record,
    night_shift.follow,
    refused_prompts.follow,
    accounting.record_context,
    words.follow,
    handover.suspend,
    results.conclude,
    finishing.proceed,
    early_handover.call_for,
    warnings.record_trends,
    warnings.nudge,
    warnings.gate,
    validation.call_off,
    running.follow_clear,
    failover.end_endless_retries,
    blocks.follow,
    accounting.record_spend,
    rereading.record,
    # What follows for the process and the worktree.
    process.supervise,
    repairs.end_held,
    workspace.commit_unfinished,
    process.retire,
    process.end_timers,
    stopping.end_agent,
    process.finish_ending,
    cli_outage.recover,
    process.launch,
    running.time_out,
    parking.begin,
    budget.enforce,
    loops.follow,
    stop_hooks.end_endless_turn,
    running.require_fresh_session,
    running.leave_background_behind,
    workspace.prepare,
    results.check_accepted,
    branches.keep_to_budget,
    workspace.remove_childs_worktree,
    # What vnxd says next.
    handover.collect,
    validation.validate,
    validation.bootstrap_unvalidated,
    delivery.deliver,
)
"""Once one of these has recorded something, they are run again from the first."""

FLEET_RULES = (
    answering.end_answered_holds,
    budget.watch_day,
    endings.fail_dependents,
    failover.move,
    handover.salvage,
    rounds.advance,
    review.tend_reviewers,
    merge_queue.advance,
    scheduler.place,
    repairs.advance,
    timing.request_handovers,
    timing.grant_slot,
    night_shift.prompt,
    figures.wake_for_room,
)


def step(state: State, event: inputs.Input, now: Instant) -> Decision:
    """Update `state` in place, and return the receipts to write and the effects to run after them."""
    decision, state.clock = Decision(state, now), now
    if state.stopped:
        decision.refusal = "the daemon is stopping"
        return decision
    if isinstance(event, inputs.FromActor):
        decision.actor = event.actor
    _take(decision, event)
    decision.actor = None
    if isinstance(event, inputs.Observed | inputs.Delivered):
        decision.touched.add(event.terminal)
    elif not isinstance(event, inputs.Arrived):
        decision.touched.update(state.fleet.terminals)
    if state.started_seq:
        night_shift.switch(decision)
        _run_rules(decision)
    return decision


def _take(decision: Decision, event: inputs.Input) -> None:
    state, now = decision.state, decision.now.steady
    match event:
        case inputs.Started(pid, version, seed):
            state.follows_clean_stop = state.fleet.stopped_cleanly
            permanent, on_demand = state.policy.permanent, state.policy.on_demand
            decision.record(r.DaemonStarted(pid=pid, version=version, terminals=permanent, slots=on_demand))
            state.started_at, state.started_seq, state.seed = now, state.fleet.seq, seed
        case inputs.Noted(receipt):
            decision.record(receipt)
        case inputs.Reloaded(policy):
            state.policy = policy
            decision.record(r.DaemonReloaded(terminals=policy.permanent, slots=policy.on_demand))
            budget.retry_unpriced(decision)
            landing_commands.try_again(decision)
        case inputs.Stopping():
            state.stopping = event
        case inputs.Observed():
            _observe(decision, event)
        case inputs.SupervisionFailed(name, launch, detail):
            if (terminal := state.fleet.terminals[name]).alive and terminal.launch == launch:
                process.crash(decision, terminal, Reason(Cause.SUPERVISION_FAILED, detail))
        case inputs.Arrived(files):
            for receipt in files:
                if isinstance(receipt, r.DispatchRetried) or receipt.claim not in state.fleet.recent_files:
                    decision.record(receipt)
                if isinstance(receipt, r.DispatchRetried) and receipt.detail:
                    change_requests.hold_back_dependents(decision, receipt.dispatch_id)
        case inputs.Edited():
            decision.refusal = editing.edit(decision, event)
        case inputs.LandRequested(landings):
            landing_commands.land(decision, landings)
        case inputs.ClaimChecked():
            claims.follow(decision, event)
        case inputs.Delivered():
            delivery.note(decision, event)
        case inputs.JobDone(job, result):
            state.jobs[job] = JobProgress(result)
        case inputs.JobFailed(job):
            state.jobs[job] = JobProgress(retry_at=now + JOB_RETRY_SECONDS)
        case inputs.Command():
            decision.refusal = commands.obey(decision, event)
        case inputs.Answered():
            decision.refusal = answering.answer(decision, event)
        case inputs.Tick():
            pass
        case _:
            assert_never(event)


def _observe(decision: Decision, event: inputs.Observed) -> None:
    terminal, new = decision.fleet.terminals[event.terminal], event.reading
    if new.launch != terminal.launch:
        return  # A late word from a process that has been replaced.
    live, proven = decision.state.live(terminal), decision.state.proven_providers
    old, live.reading = live.reading, new
    live.seen_running |= not new.over
    figures.note(decision, terminal, new)
    if not old or (old.launch, old.activity, old.progress) != (new.launch, new.activity, new.progress):
        live.progress_at = decision.now.steady
    if new.activity in (Activity.IDLE, Activity.BUSY) and terminal.provider not in proven:
        proven.add(terminal.provider)
        decision.touched.update(decision.fleet.terminals)


def _run_rules(decision: Decision) -> None:
    """Run the fleet's rules, and those of each terminal that has news or a deadline, until all are quiet."""
    state, now = decision.state, decision.now.steady
    for name, live in state.lives.items():
        if live.wake_at is not None and live.wake_at <= now:
            decision.touched.add(name)
    visited = set()
    for _ in range(MAX_PASSES):
        for terminal in state.fleet.terminals.values():
            if terminal.name in decision.touched:
                _run_terminal_rules(decision, terminal)
                visited.add(terminal.name)
        decision.wake_at, decision.wanted_jobs = None, set()
        recorded = len(decision.receipts)
        for rule in FLEET_RULES:
            rule(decision)
        if len(decision.receipts) == recorded and not decision.touched & state.fleet.terminals.keys():
            break
    else:
        raise AssertionError(f"the rules do not settle: {decision.receipts[-4:]}")
    for live in state.lives.values():
        decision.wanted_jobs |= live.jobs
        if live.wake_at is not None:
            decision.due_or_wake(live.wake_at)
    # The hooks' policies go first, so that no prompt reaches an agent before the policy that goes with it.
    # Any terminal's work can be news for one that leads the fleet.
    terminals = state.fleet.terminals.values()
    concerned = (each for each in terminals if each.name in visited or state.policy_of(each).leads_fleet)
    decision.effects[:0] = filter(None, (hooks.changed_policy(state, each, now) for each in concerned))
    _drop_unwanted_jobs(decision)
    _stop_if_asked(decision)


def _run_terminal_rules(decision: Decision, terminal: Terminal) -> None:
    before = terminal.process
    for _ in range(MAX_PASSES):
        decision.wake_at, decision.wanted_jobs = None, set()
        recorded = len(decision.receipts)
        for rule in TERMINAL_RULES:
            rule(decision, terminal)
            if len(decision.receipts) > recorded:
                break
        else:
            break
    else:
        raise AssertionError(f"the rules for {terminal.name} do not settle: {decision.receipts[-4:]}")
    if terminal.process is not before and terminal.provider not in decision.state.proven_providers:
        decision.touched.update(decision.fleet.terminals)  # Another may have to go first in its place.
    live = decision.state.live(terminal)
    live.wake_at, live.jobs = decision.wake_at, decision.wanted_jobs
    decision.touched.discard(terminal.name)


def _drop_unwanted_jobs(decision: Decision) -> None:
    """Forget the jobs that no rule waits for. One under way stays until it reports, or it could run twice."""
    jobs = decision.state.jobs
    for job, progress in list(jobs.items()):
        if job in decision.wanted_jobs:
            continue
        if progress.result is not None or progress.retry_at is not None:
            del jobs[job]
        elif isinstance(job, RunCheck | CheckCommit) and not progress.aborted:
            progress.aborted = True
            decision.effects.append(Abort(job))


def _stop_if_asked(decision: Decision) -> None:
    asked, terminals = decision.state.stopping, decision.fleet.terminals.values()
    if asked and (not asked.end_terminals or all(each.gone for each in terminals)):
        decision.record(r.DaemonStopped(reason=asked.reason, actor=asked.actor))
        decision.state.stopped = True
