"""The agent's process: launching it, following its sessions, and clearing up after it."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import running, workspace
from vnxd.core.effects import EndAgent, Launch
from vnxd.core.lifecycle import Process
from vnxd.core.model.readings import Activity
from vnxd.core.model.terminal import Terminal
from vnxd.core.notation import format_duration
from vnxd.core.reasons import Cause, Fate, Reason, Recovery, SessionOrigin, aftermath
from vnxd.core.rotation import handover, trial, validation
from vnxd.core.scheduling.eligibility import Eligibility
from vnxd.core.terminal import accounting, cli_outage

STABLE_SECONDS = 600
"""A process that lived this long was not in a crash loop."""


def launch(decision: Decision, terminal: Terminal) -> None:
    """Start a process for a terminal that has none and needs one."""
    state = decision.state
    if terminal.process is Process.DOWN and decision.due_or_wake(terminal.not_before):
        decision.record(r.TerminalReset(terminal=terminal.name, reason=Recovery.BREAKER_EXPIRED))
        return
    if terminal.process is not Process.STOPPED or (terminal.block and not terminal.dispatch_id):
        return
    policy, dispatch = state.policy_of(terminal), state.dispatch(terminal)
    if not (terminal.rotation or (dispatch and not dispatch.checking)):
        wanted = terminal.name in state.policy.terminals and policy.is_permanent
        if state.stopping or not (wanted or terminal.checked_out):
            return
        if not decision.due_or_wake(terminal.not_before) or _another_goes_first(decision, policy.provider):
            return
    provider, model = policy.provider, None
    if dispatch and not policy.is_permanent:
        eligibility = Eligibility(state, decision.now.steady)
        provider = terminal.provider if terminal.rotation else eligibility.provider_for(dispatch)
        model = dispatch.spec.model if dispatch.spec.provider in (None, provider) else None
    worktree = policy.worktree if not terminal.checked_out and not terminal.rotation else terminal.worktree
    worktree |= terminal.parent_id is not None
    fields = decision.about(terminal, with_session=False)
    arm = trial.draw(state, terminal)
    control_pct = state.policy.control_pct if arm else None
    decision.record(
        r.TerminalLaunched(
            **fields, provider=provider, model=model, worktree=worktree, arm=arm, control_pct=control_pct
        )
    )
    decision.effects.append(Launch(terminal.name, terminal.launch))


def _another_goes_first(decision: Decision, provider: str) -> bool:
    """Return whether to wait for the provider's first terminal, so a start-up dialog is answered once."""
    starting = (each.provider == provider and each.alive for each in decision.fleet.terminals.values())
    return provider not in decision.state.proven_providers and any(starting)


def follow_session(decision: Decision, terminal: Terminal) -> None:
    """Record a session that the agent has begun, at its launch or after a clear."""
    reading = decision.state.process_reading(terminal)
    if not terminal.alive or not reading or not reading.session_id:
        return
    if terminal.session and terminal.session.id == reading.session_id:
        return
    if not terminal.session and reading.activity in (Activity.STARTING, Activity.DIALOG):
        return
    decision.record(
        r.SessionStarted(
            terminal=terminal.name,
            rotation_id=terminal.rotation.id if terminal.rotation else None,
            session_id=reading.session_id,
            transcript_path=reading.transcript_path,
            provider=terminal.provider,
            model=reading.model,
            arm=terminal.arm,
            reason=SessionOrigin.CLEARED if terminal.session else SessionOrigin.LAUNCHED,
        )
    )


def follow_transcript(decision: Decision, terminal: Terminal) -> None:
    """Record where a transcript has moved to, so that a handover can still be made from it after a crash.

    Codex names its own only at the first prompt. Outside a dispatch, no other receipt has it.
    """
    reading, session = decision.state.reading(terminal), terminal.session
    path = reading.transcript_path if reading else None
    if path and session and session.transcript_path != path and (session.transcript_path or session.used):
        decision.record(r.TranscriptMoved(**decision.about(terminal), transcript_path=path))


def crash(decision: Decision, terminal: Terminal, reason: Reason) -> None:
    """Record a crash. The wait before the next launch doubles with each one in a row."""
    stable = decision.now.steady - terminal.launched_at >= STABLE_SECONDS
    crashes = 1 if stable else terminal.crashes + 1
    backoff = decision.state.policy.limits.crash_backoff_seconds * 2 ** (crashes - 1)
    decision.record(
        r.TerminalCrashed(
            **decision.about(terminal),
            reason=reason.code,
            detail=reason.detail,
            crashes=crashes,
            retry_in_seconds=min(backoff, STABLE_SECONDS),
        )
    )


def supervise(decision: Decision, terminal: Terminal) -> None:
    """Notice an agent that has exited, has not come up, or has gone silent in mid-turn."""
    state, limits = decision.state, decision.state.policy.limits
    reading = state.process_reading(terminal)
    if not terminal.alive or not reading:
        return
    quiet_since, at_work = state.live(terminal).progress_at, terminal.dispatch_id or terminal.prompt
    inherited = terminal.launch <= state.started_seq
    lost = inherited and reading.exit and reading.exit.code is Cause.TERMINAL_LOST
    if lost and terminal.process is Process.STARTING:
        # The last daemon died between recording the launch and making it, which is no fault of the agent's.
        decision.end_agent(terminal, Cause.LAUNCH_INTERRUPTED)
    elif lost and state.follows_clean_stop and not state.live(terminal).seen_running:
        decision.end_agent(terminal, Cause.SHUTDOWN, "tmux ended after vnxd had stopped, as at a shutdown")
    elif reading.exit and reading.exit.code is Cause.CLI_UNAVAILABLE:
        decision.end_agent(terminal, reading.exit.code, reading.exit.detail)
    elif reading.activity is Activity.EXITED:
        crash(decision, terminal, reading.exit or Reason(Cause.AGENT_EXITED))
    elif terminal.block:
        return
    elif reading.activity is Activity.STARTING:
        if decision.overdue_or_wake(quiet_since, limits.start_seconds):
            detail = (
                f"no hook or input box showed within {format_duration(limits.start_seconds)} of the launch"
            )
            crash(decision, terminal, Reason(Cause.START_TIMEOUT, detail))
    elif reading.activity is Activity.BUSY and at_work and limits.stall_seconds:
        detail = f"the agent showed no sign of life for {format_duration(limits.stall_seconds)}"
        if decision.overdue_or_wake(quiet_since, limits.stall_seconds):
            crash(decision, terminal, Reason(Cause.STALLED, detail))


def retire(decision: Decision, terminal: Terminal) -> None:
    """End a process that has no more work coming, or that runs in the wrong place for it."""
    state, policy = decision.state, decision.state.policy_of(terminal)
    if terminal.dispatch_id or terminal.checked_out or not terminal.alive:
        return
    if not policy.is_permanent:
        decision.end_agent(terminal, Cause.LANE_CLOSED)
    elif not state.idle(terminal):
        return
    elif terminal.name not in state.policy.terminals:
        decision.end_agent(terminal, Cause.RETIRED)
    elif terminal.worktree != policy.worktree and not terminal.rotation:
        decision.end_agent(terminal, Cause.WORKSPACE_CHANGED)
    elif terminal.provider != policy.provider and not policy.is_personal and not terminal.rotation:
        decision.end_agent(terminal, Cause.PROVIDER_CHANGED)


def end_timers(decision: Decision, terminal: Terminal) -> None:
    """Replace a worker with no dispatch, if a leftover timer or task has woken it, or would."""
    state, session = decision.state, terminal.session
    reading = state.reading(terminal)
    if not (reading and session and terminal.ready) or terminal.dispatch_id or terminal.rotation:
        return
    if state.policy_of(terminal).is_personal:
        return
    if reading.activity in (Activity.BUSY, Activity.DIALOG):
        if reading.woke_itself:
            decision.end_agent(terminal, Cause.FRESH, "a timer or a background task woke it with no dispatch")
    elif reading.background_is_new and session.gave_no_result:
        decision.end_agent(terminal, Cause.FRESH, "a background command would wake it with no dispatch")
    elif reading.timers and not session.prompted_by_person:
        decision.end_agent(
            terminal, Cause.FRESH, f"its dispatch left this behind: {', '.join(reading.timers)}"
        )


def finish_ending(decision: Decision, terminal: Terminal) -> None:
    """End the process, and then settle its rotation, worktree, dispatch and spend, in that order.

    Nothing is settled before the process is gone, as until then it can add to any of them.
    """
    if terminal.process is not Process.ENDING or not (ending := terminal.ending):
        return
    if not decision.run_job(EndAgent(terminal.name, terminal.launch)):
        return
    if not handover.bring_up_to_date(decision, terminal) or cli_outage.waits(decision, terminal):
        return
    follows, limits, dispatch = (
        aftermath(ending),
        decision.state.policy.limits,
        decision.state.dispatch(terminal),
    )
    # Checks need no agent, so a dispatch that is in them keeps its terminal.
    in_checks = dispatch and dispatch.checking and follows.dispatch is not Fate.CANCELLED
    stays = terminal.rotation or in_checks or follows.dispatch is Fate.STAYS
    if terminal.rotation and not follows.rotation_goes_on:
        validation.abandon(decision, terminal, terminal.rotation, ending)
    elif terminal.checked_out and not stays and ending.code is not Cause.WORKSPACE_ERROR:
        workspace.commit(decision, terminal)
    elif dispatch and not stays:
        running.lose_agent(decision, terminal, dispatch, ending)
    elif accounting.flush(decision, terminal):
        return
    elif follows.trips_breaker or terminal.crashes >= limits.crashes:
        decision.record(
            r.TerminalDown(
                terminal=terminal.name,
                reason=ending.code if follows.trips_breaker else Cause.CRASH_LOOP,
                detail=ending.detail,
                retry_in_seconds=limits.breaker_seconds,
            )
        )
    else:
        decision.record(r.TerminalStopped(**decision.about(terminal), reason=ending.code))
