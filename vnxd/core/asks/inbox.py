"""Listing the open asks. It needs only the durable state, so it works without a daemon."""

from collections.abc import Iterator

from vnxd.core.landing import repairs
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.asks import AgentAsk
from vnxd.core.model.dispatch import Dispatch, Held
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.inbox import Ask, opening_seq
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause

YES_OR_NO = ("yes", "no")
_PERMISSION = {
    "yes": "allow this one call",
    "no": "refuse it",
    "-m TEXT": "beside either, tell the agent more",
}
_BLOCKED = {"-m TEXT": "go on with this answer", "yes, no or NUMBER": "go on with that as the answer"}
_HELD = {"yes": "release it", "-m TEXT": "release it, with these words for its agent", "no": "cancel it"}


def open_asks(fleet: Fleet, now: float) -> list[Ask]:
    """List all that waits for a person's decision, the oldest first."""
    return sorted((ask for source in SOURCES for ask in source(fleet, now)), key=opening_seq)


def of_terminal(terminal: Terminal, now: float) -> Iterator[Ask]:
    """Yield its agent's requests, or else whatever the terminal waits for, such as a login."""
    unanswered = (ask for ask in terminal.asks.values() if not ask.answer)
    yield from (_of_agent(ask, terminal.dispatch_id, now, parked=False) for ask in unanswered)
    block = terminal.block
    if block and block.state == "waiting" and not terminal.asks and not terminal.parking_since:
        yield Ask(
            ask_id=block.ask_id,
            kind="terminal",
            terminal=terminal.name,
            dispatch_id=terminal.dispatch_id,
            text=block.reason.detail or block.reason.code,
            options=(),
            meanings={},
            reason=block.reason.code.value,
            waited_seconds=_waited(block.since, now),
        )


def of_dispatch(dispatch: Dispatch, now: float) -> Iterator[Ask]:
    """Yield its parked asks, or else the reason for which it is held."""
    yield from (_of_agent(ask, dispatch.id, now, parked=True) for ask in dispatch.unanswered)
    if not isinstance(held := dispatch.status, Held) or held.answer or dispatch.unanswered:
        return
    blocked = held.reason.code in (Cause.BLOCKED, Cause.NO_RESULT)
    yield Ask(
        ask_id=held.ask_id,
        kind="blocked" if blocked else "held",
        terminal=held.terminal,
        dispatch_id=dispatch.id,
        text=held.question or held.reason.detail or held.reason.code,
        options=YES_OR_NO,
        meanings=_BLOCKED if blocked else _HELD,
        reason=held.reason.code.value,
        waited_seconds=_waited(dispatch.queued_at, now),
    )


def _of_agent(ask: AgentAsk, dispatch_id: str | None, now: float, *, parked: bool) -> Ask:
    opened, meanings = ask.opened, _PERMISSION
    if opened.kind == "question":
        chooses = "choose those options, such as 1,3" if opened.multiple else "choose that option"
        meanings = {"NUMBER": chooses} if opened.options else {}
        meanings |= {"-m TEXT": "answer in your own words", "no": "decline to answer"}
    return Ask(
        ask_id=ask.id,
        kind=opened.kind,
        terminal=opened.terminal,
        dispatch_id=dispatch_id,
        text=opened.text,
        options=opened.options if opened.kind == "question" else YES_OR_NO,
        meanings={} if opened.at_terminal_only and not parked else meanings,
        tool=opened.tool,
        parked=parked,
        waited_seconds=_waited(ask.since, now),
    )


def _waited(since: float, now: float) -> float:
    return round(max(0.0, now - since), 1)


def _terminals(fleet: Fleet, now: float) -> Iterator[Ask]:
    return (ask for terminal in fleet.terminals.values() for ask in of_terminal(terminal, now))


def _dispatches(fleet: Fleet, now: float) -> Iterator[Ask]:
    waiting = (each for each in fleet.dispatches.values() if each.held or each.parked)
    return (ask for dispatch in waiting for ask in of_dispatch(dispatch, now))


def _landings(fleet: Fleet, now: float) -> Iterator[Ask]:
    for landing in fleet.merge_queue.landings.values():
        if landing.state is not LandingState.HELD or not (why := landing.why):
            continue
        meanings = {"yes": "land it all the same" if why.code is Cause.UNVERIFIED else "try to land it again"}
        if repairs.has_failed(landing):
            meanings["-m TEXT"] = "have an agent repair it once more, with these words"
        if landing.dispatch_id:
            meanings["no"] = "take it out of the merge queue; its branch stays"
        yield Ask(
            ask_id=landing.ask_id,
            kind="landing",
            terminal=None,
            dispatch_id=landing.dispatch_id,
            text=f"{landing.dispatch_id or landing.spec.title} cannot land: {why.detail}",
            options=YES_OR_NO,
            meanings=meanings,
            reason=why.code.value,
            waited_seconds=_waited(landing.since, now),
        )


SOURCES = (_terminals, _dispatches, _landings)
