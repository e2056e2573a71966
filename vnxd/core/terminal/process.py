"""The agent process: launching it, following its sessions, and clearing up after it."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import running, workspace
from vnxd.core.effects import EndAgent, Launch
from vnxd.core.lifecycle import Process
from vnxd.core.model.fleet import Terminal
from vnxd.core.model.readings import Activity
from vnxd.core.model.values import ORCHESTRATOR, Reason
from vnxd.core.notation import format_duration
from vnxd.core.rotation import handover, validation
from vnxd.core.scheduling.eligibility import Eligibility
from vnxd.core.terminal import accounting

STABLE_SECONDS = 600
"""A process that lived this long was not in a crash loop."""
BREAKERS = ("validation_failed", "fresh_session_too_full", workspace.TROUBLE)
REPLACEMENTS = ("rotation", "clear_unconfirmed", "launch_interrupted")


def launch(decision: Decision, terminal: Terminal) -> None:
    state = decision.state
    if terminal.process is Process.DOWN and decision.due_or_wake(terminal.not_before):
        decision.record(r.TerminalReset(terminal=terminal.name, reason="breaker_expired"))
        return
    if terminal.process is not Process.STOPPED or (terminal.block and not terminal.dispatch_id):
        return
    policy, dispatch = state.policy.of(terminal.name), state.dispatch(terminal)
    if not (terminal.rotation or (dispatch and not dispatch.checking)):
        wanted = terminal.name in state.policy.terminals and policy.lane == "session"
        if state.stopping or not (wanted or terminal.checked_out):
            return
        if not decision.due_or_wake(terminal.not_before) or scout(decision, policy.provider):
            return
    provider, model = policy.provider, None
    if dispatch and policy.lane != "session":
        provider = (
            terminal.provider
            if terminal.rotation
            else Eligibility(state, decision.now.steady).provider_for(dispatch)
        )
        model = dispatch.spec.model if dispatch.spec.provider in (None, provider) else None
    worktree = policy.worktree if not terminal.checked_out and not terminal.rotation else terminal.worktree
    worktree |= terminal.parent_id is not None
    fields = decision.about(terminal, session_id=None, context_tokens=None, context_used_pct=None)
    decision.record(r.TerminalLaunched(**fields, provider=provider, model=model, worktree=worktree))
    decision.effects.append(Launch(terminal.name, terminal.launch))


def scout(decision: Decision, provider: str) -> Terminal | None:
    """The terminal that goes first, so that a start-up dialog is answered once and not five times."""
    if provider in decision.state.proven:
        return None
    alive = (Process.STARTING, Process.READY)
    terminals = decision.fleet.terminals.values()
    return next((each for each in terminals if each.provider == provider and each.process in alive), None)


def follow_session(decision: Decision, terminal: Terminal) -> None:
    reading = decision.state.process_reading(terminal)
    if terminal.process not in (Process.STARTING, Process.READY) or not reading or not reading.session_id:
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
            reason="cleared" if terminal.session else "launched",
        )
    )


def crash(decision: Decision, terminal: Terminal, reason: Reason) -> None:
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
    state, limits = decision.state, decision.state.policy.limits
    reading = state.process_reading(terminal)
    if terminal.process not in (Process.STARTING, Process.READY) or not reading:
        return
    quiet_since = state.live(terminal).progress_at
    inherited = terminal.process is Process.STARTING and terminal.launch <= state.started_seq
    if inherited and reading.exit and reading.exit.code == "terminal_lost":
        # The last daemon died between recording the launch and making it, which is no fault of the agent's.
        decision.record(r.TerminalEnding(**decision.about(terminal), reason="launch_interrupted"))
    elif reading.activity is Activity.EXITED:
        crash(decision, terminal, reading.exit or Reason("agent_exited"))
    elif terminal.block:
        return
    elif reading.activity is Activity.STARTING:
        if decision.overdue_or_wake(quiet_since, limits.start_seconds):
            waited = format_duration(limits.start_seconds)
            crash(
                decision,
                terminal,
                Reason("start_timeout", f"no hook or input box showed within {waited} of the launch"),
            )
    elif (
        reading.activity is Activity.BUSY
        and (terminal.dispatch_id or terminal.prompt)
        and limits.stall_seconds
    ):
        waited = format_duration(limits.stall_seconds)
        if decision.overdue_or_wake(quiet_since, limits.stall_seconds):
            crash(decision, terminal, Reason("stalled", f"the agent showed no sign of life for {waited}"))


def retire(decision: Decision, terminal: Terminal) -> None:
    """End a process that has no more work coming, or that runs in the wrong place for it."""
    state, policy = decision.state, decision.state.policy.of(terminal.name)
    if (
        terminal.dispatch_id
        or terminal.checked_out
        or terminal.process not in (Process.STARTING, Process.READY)
    ):
        return
    if policy.lane != "session":
        reason = "lane_closed"
    elif not state.idle(terminal):
        return
    elif terminal.name not in state.policy.terminals:
        reason = "retired"
    elif terminal.worktree != policy.worktree and not terminal.rotation:
        reason = "workspace_changed"
    elif terminal.provider != policy.provider and terminal.name != ORCHESTRATOR and not terminal.rotation:
        reason = "provider_changed"
    else:
        return
    decision.record(r.TerminalEnding(**decision.about(terminal), reason=reason))


def stop(decision: Decision, terminal: Terminal) -> None:
    stopping = decision.state.stopping
    if stopping and stopping.end_terminals and terminal.process in (Process.STARTING, Process.READY):
        detail = "a person ran `vnxd stop --terminals`"
        decision.record(r.TerminalEnding(**decision.about(terminal), reason="stopped", detail=detail))


def finish_ending(decision: Decision, terminal: Terminal) -> None:
    """Settle what a process leaves behind, but only once it is gone and can add nothing more."""
    if terminal.process is not Process.ENDING or not terminal.ending:
        return
    if not decision.run_job(EndAgent(terminal.name, terminal.launch)):
        return
    if not handover.up_to_date(decision, terminal):
        return
    ending, limits = terminal.ending, decision.state.policy.limits
    dispatch = decision.state.dispatch(terminal)
    # Checks need no agent, so they go on.
    stays = bool(dispatch and dispatch.checking and ending.code != "cancelled")
    stays |= ending.code in ("fresh", "launch_interrupted")
    if terminal.rotation and ending.code not in REPLACEMENTS:
        validation.abandon(decision, terminal, terminal.rotation, ending)
    elif terminal.checked_out and not (terminal.rotation or stays or ending.code == workspace.TROUBLE):
        workspace.commit(decision, terminal)
    elif dispatch and not (terminal.rotation or stays):
        running.release(decision, terminal, dispatch, ending)
    elif accounting.flush(decision, terminal):
        return
    elif ending.code in BREAKERS or terminal.crashes >= limits.crashes:
        decision.record(
            r.TerminalDown(
                terminal=terminal.name,
                reason=ending.code if ending.code in BREAKERS else "crash_loop",
                detail=ending.detail,
                retry_in_seconds=limits.breaker_seconds,
            )
        )
    else:
        decision.record(r.TerminalStopped(**decision.about(terminal), reason=ending.code))
