"""Carrying out `vnxd answer`: finding the one ask that is meant, and recording what was said to it."""

import re
from typing import assert_never

from vnxd.core import commands
from vnxd.core import receipts as r
from vnxd.core.asks import inbox
from vnxd.core.decision import Decision, subject
from vnxd.core.dispatch import words
from vnxd.core.inputs import Answered
from vnxd.core.landing import asks as landing_asks
from vnxd.core.model.asks import AgentAsk
from vnxd.core.model.dispatch import Held
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.inbox import Ask
from vnxd.core.model.requests import Answer
from vnxd.core.reasons import Cause

_NUMBERS = re.compile(r"[0-9]{1,6}(,[0-9]{1,6})*")
_PUT_OFF = "\n(That call was put off, and had not run when this was answered.)"
"""Every later session reads this, also after the call has been made."""


def answer(decision: Decision, event: Answered) -> str | None:
    """Record the answer, or say why not. Rules give it its effect, so a crash in between loses nothing."""
    fleet = decision.fleet
    ask = _find(fleet, event.target, decision.now.steady)
    if isinstance(ask, str):
        return f"cannot answer {event.target}: {ask}"
    if not ask.meanings:
        return f"cannot answer {event.target}: it needs a person there; run `vnxd attach {ask.terminal}`"
    if _is_being_cancelled(fleet, ask):
        return f"cannot answer {event.target}: {ask.dispatch_id} is being cancelled"
    own = _agents_own(fleet, ask)
    given = _understand(ask, event.choice, (event.message or "").strip(), bool(own and own.opened.multiple))
    if not given:
        takes = "; ".join(f"{word}: {meaning}" for word, meaning in ask.meanings.items())
        span = f" has {len(ask.options)} options and" if ask.kind == "question" and ask.options else ""
        return f"cannot answer {event.target} like that: it{span} takes {takes}"
    if ask.kind == "landing":
        return landing_asks.answer(decision, ask, allow=given.allow, words=given.words)
    dispatch, question, session = fleet.dispatches.get(ask.dispatch_id or ""), None, None
    if own and ask.parked:
        question = own.question + _PUT_OFF * (ask.kind == "permission")
    elif own:
        question, session = own.question_to_keep(given.allow, given.words), own.opened.session_id
    decision.record(
        r.AskAnswered(
            **subject(dispatch),
            terminal=ask.terminal,
            session_id=session,
            question=question,
            ask_id=ask.ask_id,
            kind=ask.kind,
            via="command",
            allow=given.allow,
            choices=given.choices,
            message=given.words or None,
            detail=_in_words(ask, event.choice, given),
        )
    )
    return None


def _find(fleet: Fleet, target: str, now: float) -> Ask | str:
    """Return the one open ask that the target names, or else why there is none."""
    asks = inbox.open_asks(fleet, now)
    if named := next((ask for ask in asks if ask.ask_id == target), None):
        return named
    if target in fleet.settled_asks:
        return f"it is no longer open: {outcome(fleet, target)}"
    found = [ask for ask in asks if _belongs_to(fleet, ask, target)]
    if len(found) > 1:
        return f"it has {len(found)} open asks; name one of {', '.join(ask.ask_id for ask in found[:10])}"
    return found[0] if found else "no open ask has that id, dispatch or terminal; see `vnxd asks`"


def _belongs_to(fleet: Fleet, ask: Ask, target: str) -> bool:
    """Return whether the target names the ask's dispatch, that one's parent, or its terminal.

    A terminal has only the asks that it waits for now, and not those of work that has left it.
    """
    dispatch = fleet.dispatches.get(ask.dispatch_id or "")
    if target == ask.dispatch_id or (dispatch and target == dispatch.parent_id):
        return True
    return ask.terminal == target.upper() and not ask.is_off_terminal


def _is_being_cancelled(fleet: Fleet, ask: Ask) -> bool:
    dispatch = fleet.dispatches.get(ask.dispatch_id or "")
    terminal = fleet.terminals.get(dispatch.terminal or "") if dispatch else None
    return bool(terminal and terminal.ending_for(Cause.CANCELLED))


def outcome(fleet: Fleet, ask_id: str) -> str:
    """Say how one of the latest asks came to an end."""
    receipt = fleet.settled_asks[ask_id]
    if isinstance(receipt, r.AskClosed):
        return receipt.detail or receipt.reason
    where = " at the terminal" if receipt.via == "terminal" else ""
    return f"{receipt.actor} has answered it{where}" + (f" ({receipt.detail})" if receipt.detail else "")


def _agents_own(fleet: Fleet, ask: Ask) -> AgentAsk | None:
    if ask.parked:
        return fleet.dispatches[ask.dispatch_id or ""].parked[ask.ask_id]
    return None if ask.is_off_terminal else fleet.terminals[ask.terminal or ""].asks[ask.ask_id]


def _understand(ask: Ask, choice: str | None, text: str, several: bool) -> Answer | None:
    """Read what was typed as an answer to this kind of ask. Return None if it is none."""
    numbers = tuple(map(int, choice.split(","))) if choice and _NUMBERS.fullmatch(choice) else ()
    if not (numbers or choice in inbox.YES_OR_NO or (text and not choice)):
        return None
    match ask.kind:
        case "permission":  # No numbers: on a CLI's own dialog, 2 is often "yes, and never ask again".
            return Answer(allow=choice == "yes", words=text) if choice in inbox.YES_OR_NO else None
        case "question":
            numbers = tuple(dict.fromkeys(numbers)) or _option_called(ask, choice)
            unknown = any(not 1 <= number <= len(ask.options) for number in numbers)
            if unknown or (len(numbers) > 1 and not several) or (choice == "yes" and not numbers):
                return None
            return Answer(allow=bool(numbers) or choice != "no", choices=numbers, words=text)
        case "blocked":
            return Answer(allow=choice != "no", choices=numbers, words=text)
        case "held" | "landing":
            return None if numbers else Answer(allow=choice != "no", words=text)
        case "terminal":
            return None
        case _:
            assert_never(ask.kind)


def _option_called(ask: Ask, choice: str | None) -> tuple[int, ...]:
    """Find the one option whose label is `yes` or `no` itself."""
    label = re.compile(rf"{choice}\s*($|[:,(–—-])", re.I)
    found = tuple(number for number, option in enumerate(ask.options, 1) if choice and label.match(option))
    return found if len(found) == 1 else ()


def _in_words(ask: Ask, choice: str | None, given: Answer) -> str:
    if ask.kind == "question" and given.choices:
        choice = "; ".join(f"{number}. {ask.options[number - 1]}" for number in given.choices)
    return ". ".join(filter(None, (choice, given.words)))


def end_answered_holds(decision: Decision) -> None:
    """Release or cancel each held dispatch that has its answer."""
    for name in list(decision.fleet.answered_holds):
        dispatch = decision.fleet.dispatches[name]
        assert isinstance(dispatch.status, Held)
        said = dispatch.status.answer
        assert said
        decision.actor = said.actor
        if said.kind == "held" and not said.allow:
            commands.cancel(decision, dispatch)
        else:
            message = {"blocked": said.detail, "held": said.message}.get(said.kind)
            question = words.question(dispatch) if message else None
            decision.record(r.DispatchReleased(**subject(dispatch), detail=message, question=question))
        decision.actor = None
