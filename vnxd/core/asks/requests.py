"""Following an agent's permissions and questions: from its request, through the answer, to its end."""

from vnxd.core import receipts as r
from vnxd.core.asks import texts
from vnxd.core.decision import Decision
from vnxd.core.effects import AnswerRequest
from vnxd.core.model.actor import PERSON
from vnxd.core.model.asks import AgentAsk
from vnxd.core.model.inbox import ask_id, both_ends
from vnxd.core.model.readings import Outcome, Reading
from vnxd.core.model.requests import Answer, Request, SettledBy, Settlement
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import AskEnd, Recovery

INTERRUPTION_SECONDS = 20
"""A turn that is interrupted this soon after a refusal was ended by that refusal."""
REFUSED_CALL_CHARACTERS = 4000


def follow(decision: Decision, terminal: Terminal) -> None:
    """Close the asks that the agent no longer waits for, pass on answers, and open new asks."""
    reading = decision.state.process_reading(terminal)
    if terminal.alive and not reading:
        return
    waiting = {each.id: each for each in reading.requests} if reading and _can_wait(terminal, reading) else {}
    for ask in terminal.asks.values():
        if not (request := waiting.pop(ask.opened.request_id, None)):
            close(decision, terminal, ask, settlement(reading, ask))
            return
        if not request.answerable and not ask.opened.at_terminal_only:
            # The next pass opens it again, as one that can be answered only at the terminal.
            detail = f"its CLI does not take an answer from vnxd; run `vnxd attach {terminal.name}`"
            fields = decision.about(terminal)
            decision.record(r.AskClosed(**fields, ask_id=ask.id, reason=AskEnd.WITHDRAWN, detail=detail))
            return
        if ask.answer:
            decision.run_job(_job(terminal, ask, ask.answer))
        elif _use_earlier_answer(decision, terminal, ask):
            return
    if waiting and not terminal.parking_since:
        _open(decision, terminal, next(iter(waiting.values())))


def _can_wait(terminal: Terminal, reading: Reading) -> bool:
    return terminal.alive and not reading.over


def settlement(reading: Reading | None, ask: AgentAsk) -> Settlement | None:
    settled = reading.settled if reading else ()
    return next((each for each in settled if each.request_id == ask.opened.request_id), None)


def _job(terminal: Terminal, ask: AgentAsk, said: r.AskAnswered) -> AnswerRequest:
    answer = Answer(allow=bool(said.allow), choices=said.choices, words=said.message or "")
    return AnswerRequest(
        terminal=terminal.name, launch=ask.launch, request_id=ask.opened.request_id, answer=answer
    )


def _open(decision: Decision, terminal: Terminal, request: Request) -> None:
    decision.record(
        r.AskOpened(
            **decision.about(terminal),
            ask_id=ask_id(decision.fleet.seq + 1),
            kind=request.kind,
            request_id=request.id,
            tool=request.tool,
            text=texts.for_next_receipt(decision, request.text),
            options=request.options,
            multiple=request.multiple,
            fingerprint=request.fingerprint,
            at_terminal_only=not request.answerable,
        )
    )


def _use_earlier_answer(decision: Decision, terminal: Terminal, ask: AgentAsk) -> bool:
    """Answer an ask as a person answered this very call after it was parked. Return whether there was one."""
    dispatch, call = decision.state.dispatch(terminal), ask.opened
    if not dispatch or not call.fingerprint or call.at_terminal_only or terminal.parking_since:
        return False
    for earlier in dispatch.parked.values():
        same = (earlier.opened.fingerprint, earlier.opened.options) == (call.fingerprint, call.options)
        if same and (said := earlier.answer):
            decision.record(
                r.AskAnswered(
                    **decision.about(terminal),
                    ask_id=ask.id,
                    kind=call.kind,
                    via="earlier_answer",
                    earlier_ask_id=earlier.id,
                    allow=said.allow,
                    choices=said.choices,
                    message=said.message,
                    detail=said.detail,
                    actor=said.actor,
                )
            )
            return True
    return False


def close(decision: Decision, terminal: Terminal, ask: AgentAsk, settled: Settlement | None) -> None:
    """Record how a request has ended: with vnxd's answer, with one given at the terminal, or with none."""
    fields, by = decision.about(terminal), settled.by if settled else SettledBy.NOBODY
    if settled and by is SettledBy.TERMINAL:
        said = settled.words or {True: "yes", False: "no", None: None}[settled.allowed]
        if ask.answer:
            detail = "a person answered it first at the terminal" + (f" ({said})" if said else "")
            decision.record(
                r.AskClosed(
                    **fields,
                    ask_id=ask.id,
                    reason=AskEnd.OVERTAKEN,
                    detail=detail,
                    question=ask.answer.question,
                )
            )
        else:
            decision.record(
                r.AskAnswered(
                    **fields,
                    ask_id=ask.id,
                    kind=ask.opened.kind,
                    via="terminal",
                    allow=settled.allowed,
                    message=settled.words or None,
                    detail=said,
                    question=ask.question_to_keep(settled.allowed, settled.words) if said else None,
                    actor=PERSON,
                )
            )
    elif settled and by is SettledBy.VNXD:
        lost = settled.words_lost
        decision.record(r.AskClosed(**fields, ask_id=ask.id, reason=AskEnd.DELIVERED, words_lost=lost))
    else:
        detail = "its agent stopped waiting for it"
        decision.record(r.AskClosed(**fields, ask_id=ask.id, reason=AskEnd.WITHDRAWN, detail=detail))


def go_on_after_refusal(decision: Decision, terminal: Terminal) -> None:
    """Prompt an agent again whose CLI has ended the turn because a call was refused."""
    state, refusal = decision.state, terminal.session and terminal.session.refusal
    answer = state.answer(terminal)
    if not (refusal and answer and terminal.ready and terminal.prompt and terminal.prompt.ref == refusal.ref):
        return
    soon = decision.now.steady < max(refusal.at, state.started_at) + INTERRUPTION_SECONDS
    if soon and answer.outcome is Outcome.INTERRUPTED:
        decision.record(
            r.TerminalResumed(**decision.about(terminal), reason=Recovery.ANSWERED, prompted=True)
        )


def record_refused_calls(decision: Decision, terminal: Terminal) -> None:
    """Record the calls that the CLI has refused without asking."""
    reading, last = decision.state.reading(terminal), terminal.last_refused_call
    if not reading or not reading.refused_calls:
        return
    ids = [each.id for each in reading.refused_calls]
    known = ids.index(last) + 1 if last in ids else 0
    for call in reading.refused_calls[known:]:
        text = both_ends(call.text, REFUSED_CALL_CHARACTERS)
        fields = decision.about(terminal)
        decision.record(
            r.CallRefused(**fields, call_id=call.id, tool=call.tool, text=text, detail=call.reason)
        )
