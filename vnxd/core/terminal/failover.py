"""Taking a dispatch away from a provider that refuses it."""

from vnxd.core.decision import Decision
from vnxd.core.model.readings import Activity
from vnxd.core.model.terminal import Terminal
from vnxd.core.notation import format_duration
from vnxd.core.reasons import Cause
from vnxd.core.scheduling.eligibility import Eligibility
from vnxd.core.terminal import blocks


def end_endless_retries(decision: Decision, terminal: Terminal) -> None:
    """End a CLI that retries a refused request for ever, or asks what to do, as nothing else gets it out."""
    state, reading = decision.state, decision.state.reading(terminal)
    if not reading or not reading.refusal or not terminal.ready:
        return
    if state.policy_of(terminal).is_personal or not state.acknowledged(terminal):
        return  # The conversation is a person's.
    since, patience = state.live(terminal).progress_at, state.policy.limits.retrying_seconds
    if reading.activity is Activity.DIALOG or decision.overdue_or_wake(since, patience):
        cause = blocks.limit(decision, terminal, reading.refusal)
        decision.end_agent(terminal, cause, reading.refusal.message)


def move(decision: Decision) -> None:
    """Free each dispatch whose provider is out of quota for long, if another provider could take it.

    Its process is ended, so that nothing of it can go on with the dispatch once another has it.
    """
    state, policy = decision.state, decision.state.policy.scheduler
    if not policy.failover or state.stopping or len(state.policy.providers) < 2:
        return
    for terminal in state.fleet.terminals.values():
        block, dispatch = terminal.block, state.dispatch(terminal)
        if not (dispatch and block and block.until and terminal.blocked_by(Cause.USAGE_LIMIT)):
            continue
        wait = block.until - block.since
        if not terminal.ready or dispatch.checking or wait <= policy.failover_seconds:
            continue
        if other := Eligibility(state, decision.now.steady).failover_provider(dispatch):
            detail = f"{terminal.provider} is out of quota for {format_duration(wait)}, and {other} is not"
            decision.end_agent(terminal, Cause.FAILOVER, detail)
