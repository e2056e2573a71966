"""Taking a dispatch away from a provider that refuses it."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Terminal
from vnxd.core.model.readings import Activity
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.core.notation import format_duration
from vnxd.core.scheduling.eligibility import Eligibility
from vnxd.core.terminal import blocks


def unwedge(decision: Decision, terminal: Terminal) -> None:
    """A CLI that retries for ever, or asks what to do, can be got out of that only by ending it."""
    state = decision.state
    reading = state.reading(terminal)
    if not reading or not reading.refusal or terminal.process is not Process.READY:
        return
    if terminal.name == ORCHESTRATOR or not state.acknowledged(terminal):
        return  # The conversation is a person's.
    since = state.live(terminal).progress_at
    if reading.activity is Activity.DIALOG or decision.overdue_or_wake(
        since, state.policy.limits.retrying_seconds
    ):
        code = blocks.limit(decision, terminal, reading.refusal)
        decision.record(
            r.TerminalEnding(**decision.about(terminal), reason=code, detail=reading.refusal.message)
        )


def move(decision: Decision) -> None:
    """The process is ended, so that nothing of it can go on with the dispatch once another has it."""
    state, policy = decision.state, decision.state.policy.scheduler
    if not policy.failover or state.stopping or len(state.policy.providers) < 2:
        return
    for terminal in state.fleet.terminals.values():
        block, dispatch = terminal.block, state.dispatch(terminal)
        if not (dispatch and block and block.until and block.reason.code == "usage_limit"):
            continue
        if terminal.process is not Process.READY or dispatch.state is DispatchState.CHECKING:
            continue
        wait = block.until - block.since
        if wait > policy.failover_seconds and (
            other := Eligibility(state, decision.now.steady).failover_provider(dispatch)
        ):
            detail = f"{terminal.provider} is out of quota for {format_duration(wait)}, and {other} is not"
            decision.record(r.TerminalEnding(**decision.about(terminal), reason="failover", detail=detail))
