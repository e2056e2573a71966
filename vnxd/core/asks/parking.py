"""Freeing a worker that has waited too long for a person.

Its call is refused, and its handover is asked for as in a rotation. Then its process is ended, which
holds the dispatch. Where the CLI cannot be answered it is ended at once, and vnxd writes the handover.
"""

from vnxd.core import receipts as r
from vnxd.core.asks import requests
from vnxd.core.decision import Decision
from vnxd.core.dispatch import running
from vnxd.core.effects import AnswerRequest
from vnxd.core.lifecycle import DispatchState, Phase
from vnxd.core.model.need import Need
from vnxd.core.model.readings import Reading
from vnxd.core.model.requests import Answer, SettledBy
from vnxd.core.model.terminal import Terminal
from vnxd.core.notation import format_duration
from vnxd.core.reasons import Cause, RotationCause
from vnxd.core.rotation import handover

REFUSAL = Answer(
    allow=False,
    words="Nobody is here to answer, so vnxd, the supervisor that your user runs, has put this off. Do not "
    "work around it. End your turn: you will be asked for a handover, and the task goes on once your user "
    "has answered.",
)
PASSING_ON_SECONDS = 60
"""The least time that a running daemon has to get an answer to the agent."""
_NEED = Need("forced", RotationCause.UNANSWERED, "nobody answered in time")
_WAITS = (Cause.DIALOG, Cause.INTERRUPTED, Cause.END_UNKNOWN)
"""The waits that parking ends. A login is not among them, as a fresh agent would need it too."""


def begin(decision: Decision, terminal: Terminal) -> None:
    """Park what a running dispatch has waited for since `park_after`, with no person at its terminal."""
    state, limit = decision.state, decision.state.policy.park_after_seconds
    dispatch, reading = state.dispatch(terminal), state.reading(terminal)
    if not (dispatch and reading and terminal.ready) or reading.over:
        return
    if terminal.parking_since and terminal.asks:
        decision.record(r.AskParked(**decision.about(terminal), ask_id=next(iter(terminal.asks))))
        return
    if not limit or state.policy_of(terminal).is_personal or terminal.parking_since:
        return
    handing_over = terminal.rotation is not None and terminal.rotation.phase is Phase.ASKING
    if not (dispatch.state is DispatchState.RUNNING or (handing_over and terminal.asks)):
        return
    waited = f"nobody answered within {format_duration(limit)}"
    for ask in terminal.asks.values():
        if ask.answer and not decision.overdue_or_wake(ask.since, PASSING_ON_SECONDS):
            continue
        if _is_time(decision, terminal, reading, ask.since, limit):
            detail = "its answer could not be passed on" if ask.answer else waited
            decision.record(r.AskParked(**decision.about(terminal), ask_id=ask.id, detail=detail))
            return
    block = terminal.block if terminal.blocked_by(*_WAITS) and not terminal.asks else None
    if block and _is_time(decision, terminal, reading, block.since, limit):
        what = block.reason.detail if block.reason.code is Cause.DIALOG else "its turn was cut short"
        decision.end_agent(terminal, Cause.UNANSWERED, f"{waited}: {what}")


def _is_time(decision: Decision, terminal: Terminal, reading: Reading, since: float, limit: float) -> bool:
    """Return whether it is time to park.

    A person who is attached puts that off, but not for ever: a window may be left open all night.
    """
    deadline, now = since + limit, decision.now
    if reading.attended_at_utc:
        patience = max(limit, decision.state.policy_of(terminal).rotation.unattended_seconds)
        deadline = max(deadline, reading.attended_at_utc - now.utc + now.steady + patience)
    return decision.due_or_wake(round(deadline, 3))


def close_if_answered(decision: Decision, terminal: Terminal) -> None:
    """Close a parked ask that got an answer just before its refusal, so that its call is not made twice."""
    dispatch, reading = decision.state.dispatch(terminal), decision.state.process_reading(terminal)
    for ask in dispatch.parked.values() if dispatch and terminal.parking_since else ():
        settled = requests.settlement(reading, ask) if ask.launch == terminal.launch else None
        if settled and (
            settled.by is SettledBy.TERMINAL or (settled.by is SettledBy.VNXD and settled.allowed)
        ):
            requests.close(decision, terminal, ask, settled)
            return


def proceed(decision: Decision, terminal: Terminal) -> None:
    """Take a parking one step on: ask for the handover, suspend the dispatch, refuse, and end the agent."""
    state, rotation = decision.state, terminal.rotation
    dispatch, reading = state.dispatch(terminal), state.process_reading(terminal)
    if not (terminal.parking_since and terminal.alive and reading) or reading.over:
        return
    at_work = dispatch is not None and dispatch.state is DispatchState.RUNNING
    handover_to_come = rotation.phase is Phase.ASKING if rotation else at_work
    timeout = state.policy_of(terminal).handover_timeout_seconds
    if (
        not handover_to_come
        or not all(each.answerable for each in reading.requests)
        or decision.overdue_or_wake(terminal.parking_since, timeout)
    ):
        decision.end_agent(terminal, Cause.UNANSWERED, _NEED.detail)
    elif not rotation:
        handover.ask(decision, terminal, _NEED, mid_turn=True)
    elif dispatch and at_work:  # Now, so that whatever the agent says to the refusal is not its result.
        fields, grown = decision.metered(terminal), running.growth(dispatch, reading)
        decision.record(r.DispatchSuspended(**fields, reason=_NEED.code, context_growth_tokens=grown))
    else:
        for each in reading.requests:
            decision.run_job(
                AnswerRequest(
                    terminal=terminal.name, launch=terminal.launch, request_id=each.id, answer=REFUSAL
                )
            )
