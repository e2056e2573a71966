"""A terminal that cannot go on: it waits for a person, or its provider refuses requests."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import Process
from vnxd.core.model.readings import Activity, Outcome, Reading, Turn
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Reason, Recovery

MAX_BACKOFF_SECONDS = 900
RESET_MARGIN_SECONDS = 5
MAX_UNCONFIRMED_TURNS = 3
_END_UNKNOWN = "no hook or log shows how its turn ended"
PASSING = (Cause.TYPING, Cause.REDRAWING)
"""Obstacles that go away by themselves, and are not worth a receipt."""


def follow(decision: Decision, terminal: Terminal) -> None:
    """Record that the terminal has become waiting or limited, or is so no longer."""
    state, block = decision.state, terminal.block
    reading = state.process_reading(terminal)
    if block and terminal.process is Process.STOPPED and decision.due_or_wake(block.until or 0):
        resume(decision, terminal, Recovery.RETRY)
    if not terminal.alive or not reading or reading.over:
        return
    answer, need = state.answer(terminal), _need_for_a_person(state, terminal)
    if block and block.until is not None:
        recovered = reading.activity is not Activity.IDLE or (answer and not refused(state, terminal, answer))
        if recovered or decision.due_or_wake(block.until):
            resume(decision, terminal, Recovery.ACTIVE if recovered else Recovery.RETRY)
    elif block:
        if not need or need.code != block.reason.code:
            why = Recovery.ATTENDED if reading.attended_at_utc else Recovery.ACTIVE
            decision.record(r.TerminalResumed(**decision.about(terminal), reason=why))
    elif need:
        decision.record(r.TerminalWaiting(**decision.about(terminal), reason=need.code, detail=need.detail))
    elif answer and refused(state, terminal, answer):
        limit(decision, terminal, answer)
    elif answer and answer.outcome is Outcome.UNKNOWN and not reading.obstacle:
        decision.record(r.TurnUnconfirmed(**decision.about(terminal), detail=_END_UNKNOWN))


def resume(decision: Decision, terminal: Terminal, reason: Recovery) -> None:
    """End the block. If it cut a turn short, the agent is told to carry on."""
    answer = decision.state.answer(terminal)
    prompted = answer is not None and answer.outcome is not Outcome.ANSWERED
    decision.record(r.TerminalResumed(**decision.about(terminal), reason=reason, prompted=prompted))


def refused(state: State, terminal: Terminal, turn: Turn) -> bool:
    """Return whether the provider refused this turn in a way that only waiting can mend."""
    if turn.outcome is Outcome.CONTEXT_FULL:
        return not state.policy_of(terminal).rotates
    return turn.outcome in (Outcome.USAGE_LIMIT, Outcome.API_ERROR)


def given_up(state: State, terminal: Terminal) -> bool:
    """Return whether the API has failed too often in a row. A usage limit never counts: it ends by itself."""
    answer = state.answer(terminal)
    return (
        answer is not None
        and refused(state, terminal, answer)
        and terminal.blocked_by(Cause.API_ERROR)
        and terminal.refusals >= state.policy.limits.api_errors
    )


def _may_prompt_again(terminal: Terminal, reading: Reading) -> bool:
    """Return whether to go on after a turn whose end is unknown. Someone attached may have stopped it."""
    obstructed = reading.obstacle is not None and reading.obstacle.code not in PASSING
    tries = terminal.session.unconfirmed_turns if terminal.session else 0
    return not (reading.attended_at_utc or obstructed) and tries < MAX_UNCONFIRMED_TURNS


def _need_for_a_person(state: State, terminal: Terminal) -> Reason | None:
    reading, answer = state.process_reading(terminal), state.answer(terminal)
    if reading and reading.activity is Activity.DIALOG:
        return reading.obstacle
    carry_on = f"prompt it yourself, or run `vnxd resume {terminal.name}`"
    if answer and answer.outcome is Outcome.INTERRUPTED:
        return Reason(Cause.INTERRUPTED, f"the turn was interrupted; {carry_on}")
    if reading and answer and answer.outcome is Outcome.UNKNOWN and not _may_prompt_again(terminal, reading):
        return Reason(Cause.END_UNKNOWN, f"{_END_UNKNOWN}; {carry_on}")
    if answer and answer.outcome is Outcome.LOGIN:
        return Reason(Cause.LOGIN, f"{answer.message}\nLog in, then {carry_on}")
    if not reading or not reading.obstacle or reading.obstacle.code in PASSING:
        return None
    delivery = state.live(terminal).delivery
    if terminal.prompt and not state.acknowledged(terminal):
        # What is in the box may be vnxd's own prompt, which only a delivery can tell.
        return (
            reading.obstacle if delivery and delivery.last and delivery.last.result == "obstructed" else None
        )
    # In a person's session a draft is just that person at work, until vnxd needs the box.
    return reading.obstacle if not state.policy_of(terminal).is_personal or terminal.rotation else None


def limit(decision: Decision, terminal: Terminal, turn: Turn) -> Cause:
    """Record that the provider has refused this turn, and when to try again. Return the cause."""
    limits, fields = decision.state.policy.limits, decision.metered(terminal)
    cause = Cause.USAGE_LIMIT if turn.outcome is Outcome.USAGE_LIMIT else Cause.API_ERROR
    in_a_row = terminal.refused_for is cause and not fields["token_usage"].total
    refusals = terminal.refusals + 1 if in_a_row else 1
    first = limits.usage_backoff_seconds if cause is Cause.USAGE_LIMIT else limits.api_backoff_seconds
    delay = max(first, min(first * 3 ** min(refusals - 1, 20), MAX_BACKOFF_SECONDS))
    if turn.resets_at_utc is not None and turn.resets_at_utc > decision.now.utc:
        delay = round(turn.resets_at_utc - decision.now.utc + RESET_MARGIN_SECONDS, 3)
    decision.record(
        r.TerminalLimited(
            **fields, reason=cause, detail=turn.message, refusals=refusals, retry_in_seconds=delay
        )
    )
    return cause
