"""A terminal that cannot go on: it waits for a person, or its provider refuses requests."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import Process
from vnxd.core.model.fleet import Terminal
from vnxd.core.model.readings import Activity, Outcome, Turn
from vnxd.core.model.state import State
from vnxd.core.model.values import ORCHESTRATOR, Reason

MAX_BACKOFF_SECONDS = 900
RESET_MARGIN_SECONDS = 5
PASSING = ("typing", "redrawing")
"""Obstacles that go away by themselves, and are not worth a receipt."""


def follow(decision: Decision, terminal: Terminal) -> None:
    state, block = decision.state, terminal.block
    reading = state.process_reading(terminal)
    if block and terminal.process is Process.STOPPED and decision.due_or_wake(block.until or 0):
        resume(decision, terminal, "retry")
    if terminal.process not in (Process.STARTING, Process.READY) or not reading or reading.over:
        return
    answer, need = state.answer(terminal), _needs_person(state, terminal)
    if block and block.until is not None:
        recovered = reading.activity is not Activity.IDLE or (answer and not refused(state, terminal, answer))
        if recovered or decision.due_or_wake(block.until):
            resume(decision, terminal, "active" if recovered else "retry")
    elif block:
        if not need or need.code != block.reason.code:
            decision.record(r.TerminalResumed(**decision.about(terminal), reason="attended"))
    elif need:
        decision.record(r.TerminalWaiting(**decision.about(terminal), reason=need.code, detail=need.detail))
    elif answer and refused(state, terminal, answer):
        limit(decision, terminal, answer)


def resume(decision: Decision, terminal: Terminal, reason: str) -> None:
    """End the block. If it cut a turn short, the agent is told to carry on."""
    answer = decision.state.answer(terminal)
    prompted = answer is not None and answer.outcome is not Outcome.ANSWERED
    decision.record(r.TerminalResumed(**decision.about(terminal), reason=reason, prompted=prompted))


def refused(state: State, terminal: Terminal, turn: Turn) -> bool:
    if turn.outcome is Outcome.CONTEXT_FULL:
        return state.policy.of(terminal.name).rotation.mode != "auto"
    return turn.outcome in (Outcome.USAGE_LIMIT, Outcome.API_ERROR)


def given_up(state: State, terminal: Terminal) -> bool:
    """The API has failed too often in a row. A usage limit never counts: it ends by itself."""
    answer = state.answer(terminal)
    return (
        answer is not None
        and refused(state, terminal, answer)
        and terminal.block is not None
        and terminal.block.reason.code == "api_error"
        and terminal.refusals >= state.policy.limits.api_errors
    )


def _needs_person(state: State, terminal: Terminal) -> Reason | None:
    reading, answer = state.process_reading(terminal), state.answer(terminal)
    if reading and reading.activity is Activity.DIALOG:
        return reading.obstacle
    carry_on = f"prompt it yourself, or run `vnxd resume {terminal.name}`"
    if answer and answer.outcome is Outcome.INTERRUPTED:
        return Reason("interrupted", f"the turn was interrupted; {carry_on}")
    if answer and answer.outcome is Outcome.LOGIN:
        return Reason("login", f"{answer.message}\nLog in, then {carry_on}")
    if not reading or not reading.obstacle or reading.obstacle.code in PASSING:
        return None
    delivery = state.live(terminal).delivery
    if terminal.prompt and not state.acknowledged(terminal):
        # What is in the box may be vnxd's own prompt, which only a delivery can tell.
        return (
            reading.obstacle if delivery and delivery.last and delivery.last.result == "obstructed" else None
        )
    # A draft on T0 is just a person at work, until vnxd needs the box.
    return reading.obstacle if terminal.name != ORCHESTRATOR or terminal.rotation else None


def limit(decision: Decision, terminal: Terminal, turn: Turn) -> str:
    """Returns the reason's code."""
    limits = decision.state.policy.limits
    code = "usage_limit" if turn.outcome is Outcome.USAGE_LIMIT else "api_error"
    fields = decision.metered(terminal)
    in_a_row = terminal.refused_for == code and not fields["token_usage"].total
    refusals = terminal.refusals + 1 if in_a_row else 1
    first = limits.usage_backoff_seconds if code == "usage_limit" else limits.api_backoff_seconds
    delay = max(first, min(first * 3 ** min(refusals - 1, 20), MAX_BACKOFF_SECONDS))
    if turn.resets_at_utc is not None and turn.resets_at_utc > decision.now.utc:
        delay = round(turn.resets_at_utc - decision.now.utc + RESET_MARGIN_SECONDS, 3)
    decision.record(
        r.TerminalLimited(
            **fields, reason=code, detail=turn.message, refusals=refusals, retry_in_seconds=delay
        )
    )
    return code
