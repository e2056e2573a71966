"""How receipts open, answer, park and close asks."""

from vnxd.core import receipts as r
from vnxd.core.fold.routing import by_receipt, only
from vnxd.core.lifecycle import DISPATCH, ENDED, DispatchState
from vnxd.core.model.asks import AgentAsk
from vnxd.core.model.dispatch import Dispatch, Held
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.terminal import Refusal, Terminal
from vnxd.core.reasons import AskEnd, Cause

RECENT_ASKS = 100


@by_receipt
def apply(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    match receipt:
        case r.AskOpened() if terminal:
            terminal.asks[receipt.ask_id] = AgentAsk(opened=receipt, launch=terminal.launch, since=at)
        case r.AskAnswered():
            _answer(fleet, terminal, dispatch, receipt, at)
        case r.AskParked() if terminal and dispatch and receipt.ask_id in terminal.asks:
            dispatch.parked[receipt.ask_id] = terminal.asks.pop(receipt.ask_id)
            terminal.parking_since = terminal.parking_since or at
        case r.AskClosed():
            _close(fleet, terminal, dispatch, receipt, at)
        case r.CallRefused() if terminal:
            terminal.last_refused_call = receipt.call_id
        case r.DispatchReleased() if dispatch:  # A release grants nothing, so its agent has to ask again.
            dispatch.parked = {name: ask for name, ask in dispatch.parked.items() if ask.answer}
        case r.TerminalStopped() | r.TerminalDown() if terminal:
            terminal.parking_since = None


@only(*(edge.receipt for edge in DISPATCH.edges if edge.target in {DispatchState.QUEUED, *ENDED}))
def note_withdrawn(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    """Remember the asks that a release or an ending is about to close, to tell whoever answers one late."""
    edge, held = DISPATCH.edge(receipt), dispatch.status
    if edge and edge.target is DispatchState.QUEUED and isinstance(held, Held):
        detail = f"{dispatch.id} was released"
    elif edge and edge.target in ENDED:
        detail = f"{dispatch.id} has ended ({edge.target})"
    else:
        return
    names = [ask.id for ask in dispatch.unanswered]
    for name in names or ([held.ask_id] if isinstance(held, Held) and not held.answer else []):
        _remember(fleet, r.AskClosed(ask_id=name, reason=AskEnd.WITHDRAWN, detail=detail))


def drop_settled_holds(fleet: Fleet) -> None:
    """Forget the answered holds whose answer has taken effect."""
    fleet.answered_holds = [name for name in fleet.answered_holds if _awaits_effect(fleet, name)]


def _awaits_effect(fleet: Fleet, dispatch_id: str) -> bool:
    dispatch = fleet.dispatches.get(dispatch_id)
    return bool(dispatch and isinstance(dispatch.status, Held) and dispatch.status.answer)


def _holder(terminal: Terminal | None, dispatch: Dispatch | None, ask_id: str) -> dict[str, AgentAsk]:
    if terminal and ask_id in terminal.asks:
        return terminal.asks
    return dispatch.parked if dispatch else {}


def _answer(
    fleet: Fleet, terminal: Terminal | None, dispatch: Dispatch | None, receipt: r.AskAnswered, at: float
) -> None:
    _remember(fleet, receipt)
    holder = _holder(terminal, dispatch, receipt.ask_id)
    if ask := holder.get(receipt.ask_id):
        ask.answer, ask.answer_seq, ask.since = receipt, fleet.seq, at
        if receipt.via == "terminal":
            del holder[ask.id]
    if not dispatch:
        return
    dispatch.parked.pop(receipt.earlier_ask_id or "", None)
    if isinstance(held := dispatch.status, Held):
        last_parked = ask and held.reason.code is Cause.UNANSWERED and not dispatch.unanswered
        if last_parked or held.ask_id == receipt.ask_id:
            held.answer = receipt
            fleet.answered_holds.append(dispatch.id)


def _close(
    fleet: Fleet, terminal: Terminal | None, dispatch: Dispatch | None, receipt: r.AskClosed, at: float
) -> None:
    ask = _holder(terminal, dispatch, receipt.ask_id).pop(receipt.ask_id, None)
    if ask and dispatch and (receipt.words_lost or receipt.reason is AskEnd.WITHDRAWN):
        dispatch.heard.pop(str(ask.answer_seq), None)  # So the agent gets the words as it gets a `tell`.
    if receipt.reason is not AskEnd.DELIVERED:
        _remember(fleet, receipt)
    elif ask and ask.answer and not ask.answer.allow and terminal and terminal.session and terminal.prompt:
        terminal.session.refusal = Refusal(terminal.prompt.ref, at)


def _remember(fleet: Fleet, receipt: r.AskAnswered | r.AskClosed) -> None:
    fleet.settled_asks[receipt.ask_id] = receipt
    if len(fleet.settled_asks) > RECENT_ASKS:
        del fleet.settled_asks[next(iter(fleet.settled_asks))]
