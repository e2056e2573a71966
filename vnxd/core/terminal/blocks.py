"""A terminal that cannot go on: it waits for a person, or its provider refuses requests."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import result_line
from vnxd.core.lifecycle import Process
from vnxd.core.model.dispatch import Running
from vnxd.core.model.inbox import end_of
from vnxd.core.model.readings import Activity, Outcome, Reading, Turn, full_until
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Purpose, Terminal
from vnxd.core.reasons import Cause, Reason, Recovery
from vnxd.core.terminal import spending

MAX_BACKOFF_SECONDS = 900
RESET_MARGIN_SECONDS = 5
MAX_UNCONFIRMED_TURNS = 3
REQUEST_CHARACTERS = 600
_END_UNKNOWN = "no hook or log shows how its turn ended"
LOGIN_RETRIES = 3
"""Agents that share a login can race to refresh it, so a person is called only after this many more tries."""
LOGIN_CHECK_BACKOFFS = 60
"""After that it is tried once in this many times `limits.api_backoff`, in case someone has logged in."""
_CAUSES = {Outcome.USAGE_LIMIT: Cause.USAGE_LIMIT, Outcome.LOGIN: Cause.LOGIN}
PASSING = (Cause.TYPING, Cause.REDRAWING)
"""Obstacles that go away by themselves, and are not worth a receipt."""


def follow(decision: Decision, terminal: Terminal) -> None:
    """Record that the terminal has become waiting or limited, or is so no longer."""
    state, block = decision.state, terminal.block
    reading = state.process_reading(terminal)
    until = state.limit_ends_at(terminal) if block and block.until is not None else 0
    if block and terminal.process is Process.STOPPED and decision.due_or_wake(until):
        resume(decision, terminal, Recovery.RETRY)
    if not terminal.alive or not reading or reading.over:
        return
    answer, need = state.answer(terminal), _need_for_a_person(state, terminal)
    refusal = answer if answer and refused(state, terminal, answer) else stopped_at_limit(decision, terminal)
    if block and block.until is not None:
        recovered = reading.activity is not Activity.IDLE or (answer and not refusal)
        if recovered or decision.due_or_wake(until):
            resume(decision, terminal, Recovery.ACTIVE if recovered else Recovery.RETRY)
    elif block:
        if not need or need.code != block.reason.code:
            why = Recovery.ATTENDED if reading.attended_at_utc else Recovery.ACTIVE
            decision.record(r.TerminalResumed(**decision.about(terminal), reason=why))
        elif need.code is Cause.LOGIN:
            pause = min(state.policy.limits.api_backoff_seconds * LOGIN_CHECK_BACKOFFS, MAX_BACKOFF_SECONDS)
            if decision.due_or_wake(block.since + pause):
                resume(decision, terminal, Recovery.RETRY)
    elif need:
        decision.record(r.TerminalWaiting(**decision.about(terminal), reason=need.code, detail=need.detail))
    elif refusal:
        limit(decision, terminal, refusal)
    elif answer and answer.outcome is Outcome.UNKNOWN and not reading.obstacle:
        decision.record(r.TurnUnconfirmed(**decision.about(terminal), detail=_END_UNKNOWN))


def resume(decision: Decision, terminal: Terminal, reason: Recovery) -> None:
    """End the block. If it cut a turn short, the agent is told to carry on."""
    answer = decision.state.answer(terminal)
    failed = answer is not None and answer.outcome is not Outcome.ANSWERED
    prompted = failed or stopped_at_limit(decision, terminal) is not None
    decision.record(r.TerminalResumed(**decision.about(terminal), reason=reason, prompted=prompted))


def refused(state: State, terminal: Terminal, turn: Turn) -> bool:
    """Return whether the provider refused this turn in a way that only waiting can mend."""
    if turn.outcome is Outcome.CONTEXT_FULL:
        return not state.policy_of(terminal).rotates
    return turn.outcome in (Outcome.USAGE_LIMIT, Outcome.API_ERROR, Outcome.LOGIN)


def stopped_at_limit(decision: Decision, terminal: Terminal) -> Turn | None:
    """Return the limit that a dispatch's turn stands for, if it ended unfinished with a usage window full.

    Near a limit a CLI may tell the model to stop, and that turn ends as any other does.
    """
    state = decision.state
    dispatch, reading, answer = state.dispatch(terminal), state.reading(terminal), state.answer(terminal)
    if not (dispatch and reading and answer and isinstance(dispatch.status, Running)):
        return None
    reset = full_until(reading.usage_windows)
    # The CLI forgets a window at its reset, but the turn that was found to be limited is still the same.
    known = terminal.blocked_by(Cause.USAGE_LIMIT) and not spending.unrecorded(state, terminal).tokens
    # Resumed early by a person, and served all the same, as with paid extra usage: its word stands.
    overruled = terminal.prompted(Purpose.RESUME) and decision.now.steady < state.limit_ends_at(terminal)
    if answer.outcome is not Outcome.ANSWERED or not (known or (reset and not overruled)):
        return None
    account = result_line.read(answer, asked=dispatch.status.result_request is not None)
    if account.word == "done":
        return None
    detail = f"its turn ended unfinished with the usage limit reached: {account.summary}".removesuffix(": ")
    return Turn(Outcome.USAGE_LIMIT, detail, reset)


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
    if reading and reading.requests:  # A subagent's may be open while the agent itself works on.
        return Reason(Cause.DIALOG, end_of(reading.requests[0].text, REQUEST_CHARACTERS))
    if reading and reading.activity is Activity.DIALOG:
        return reading.obstacle
    carry_on = f"prompt it yourself, or run `vnxd resume {terminal.name}`"
    if answer and answer.outcome is Outcome.INTERRUPTED:
        return Reason(Cause.INTERRUPTED, f"the turn was interrupted; {carry_on}")
    if reading and answer and answer.outcome is Outcome.UNKNOWN and not _may_prompt_again(terminal, reading):
        return Reason(Cause.END_UNKNOWN, f"{_END_UNKNOWN}; {carry_on}")
    if (
        answer
        and answer.outcome is Outcome.LOGIN
        and _in_a_row(state, terminal, Cause.LOGIN) >= LOGIN_RETRIES
    ):
        then = f"it goes on by itself, or at once with `vnxd resume {terminal.name}`"
        return Reason(Cause.LOGIN, f"{answer.message}\nLog in; {then}")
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


def _in_a_row(state: State, terminal: Terminal, cause: Cause) -> int:
    """Count the recorded refusals for this cause since the provider last served the terminal."""
    served = spending.unrecorded(state, terminal).tokens
    return terminal.refusals if terminal.refused_for is cause and not served else 0


def limit(decision: Decision, terminal: Terminal, turn: Turn) -> Cause:
    """Record that the provider has refused this turn, and when to try again. Return the cause."""
    limits, fields = decision.state.policy.limits, decision.metered(terminal)
    cause = _CAUSES.get(turn.outcome, Cause.API_ERROR)
    refusals = _in_a_row(decision.state, terminal, cause) + 1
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
