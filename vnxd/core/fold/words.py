"""How receipts add to a dispatch's instruction, and which of that its session has heard."""

from vnxd.core import receipts as r
from vnxd.core.fold.routing import by_receipt, named_by, only
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.terminal import Prompt, Purpose, Terminal
from vnxd.core.model.words import Words


def said(receipt: r.Receipt, seq: int) -> Words | None:
    """Return what a receipt adds to its dispatch's instruction. `show` and `retry` read the ledger by it."""
    match receipt:
        case r.InstructionAdded(kind=kind, detail=text, question=question, actor=actor):
            return Words(
                id=receipt.words_id or str(seq), kind=kind, text=text, question=question, actor=actor
            )
        case r.DispatchReleased(detail=str(text), question=question, actor=actor) if text:
            return Words(id=str(seq), kind="release", text=text, question=question, actor=actor)
        case r.AskAnswered(detail=str(text), question=str(question), actor=actor):
            return Words(id=str(seq), kind="answer", text=text, question=question, actor=actor)
        case r.AskClosed(detail=str(text), question=str(question)):
            return Words(id=str(seq), kind="answer", text=text, question=question)
    return None


@only(*named_by(said))
def add(fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float) -> None:
    session = terminal.session if terminal else None
    if (words := said(receipt, fleet.seq)) and not dispatch.report:
        for each in _addressees(fleet, dispatch):
            if all(known.id != words.id for known in each.words):
                each.words.append(words)
        if session and session.id == receipt.session_id:
            dispatch.heard[words.id] = session.compactions


@by_receipt
def follow_delivery(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    session = terminal.session if terminal else None
    match receipt:
        case r.DispatchStarted() | r.DispatchContinued():
            dispatch.heard = {}
        case r.InstructionAdded(typed_number=int(number)) if session:
            session.typed = number
        case r.InstructionDelivered() if session:
            dispatch.heard |= dict.fromkeys(receipt.words_ids, session.compactions)
        case r.InstructionSent() if terminal:
            again = bool(session and set(session.sent_words) & set(receipt.words_ids))
            terminal.prompt = Prompt(Purpose.TELL, fleet.seq, pastes_words=again)
            if session:
                session.sent_words = receipt.words_ids
        case r.DispatchReleased(done=True):  # The work is accepted as it is, whatever was said before.
            dispatch.heard = {each.id: 0 for each in dispatch.words}


def _addressees(fleet: Fleet, dispatch: Dispatch) -> list[Dispatch]:
    """List who gets the words. A fork passes them to its branches, and keeps a branch's for later ones."""
    if dispatch.fork:
        return [dispatch, *filter(None, map(fleet.dispatches.get, dispatch.fork.branches))]
    parent = fleet.dispatches.get(dispatch.parent_id or "")
    return [dispatch, parent] if parent and parent.fork else [dispatch]
