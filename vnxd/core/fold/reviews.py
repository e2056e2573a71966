"""How receipts change a reviewer and its author."""

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.fold import dispatches, words
from vnxd.core.fold.routing import by_receipt
from vnxd.core.model.asks import AgentAsk
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.terminal import Terminal


def open_review(fleet: Fleet, receipt: r.ReviewOpened, at: float) -> None:
    reviewer, author = dispatches.create(fleet, receipt, at), fleet.dispatches.get(receipt.author_id)
    fleet.reviewers.append(reviewer.id)
    if author and author.checking:
        author.checking.review, reviewer.parked = receipt, _take_reviewers_asks(author)
        # What a release answers is the author's whole last message, which is its account of the work.
        reviewer.words = [
            replace(each, question=None) if each.kind == "release" else each for each in author.words
        ]


@by_receipt
def follow_checks(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    """Keep track of which commit is being judged, and with what result."""
    attempt, checking = dispatch.attempt, dispatch.checking
    match receipt:
        case r.WorkspacePrepared() if dispatch.review and terminal:
            terminal.review_branch = receipt.branch
        case r.CheckRun(kind="review") if checking:
            checking.review = checking.verdict = None
            if isinstance(receipt, r.CheckFailed):
                attempt.rejection = receipt
        case r.WorkspaceCommitted() if checking:  # An approval belongs to one commit.
            checking.results = [
                each
                for each in checking.results
                if not (isinstance(each, r.CheckPassed) and each.commit not in (None, receipt.commit))
            ]
        case r.DispatchChecking():
            attempt.unreviewed = None


@by_receipt
def follow_review(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    """Follow a review to its end, and what a person says meanwhile."""
    attempt, checking = dispatch.attempt, dispatch.checking
    match receipt:
        case r.ReviewClosed():
            _close(fleet, dispatch, terminal, receipt)
        case r.DispatchHeld() if checking and checking.review:
            attempt.unreviewed = checking.said
        case r.AskAnswered() if _is_reviewers(dispatch, dispatch.parked.get(receipt.ask_id)):
            # The answer is for the next reviewer. Marked as heard, it sends nothing to the author.
            dispatch.heard[str(fleet.seq)] = 0
        case r.DispatchContinued():
            _take_reviewers_asks(dispatch)  # What a reviewer was allowed, the author is not.
        case r.InstructionAdded() | r.DispatchReleased() | r.AskAnswered() | r.AskClosed():
            if words.said(receipt, fleet.seq):  # The task is no longer the one that was judged.
                attempt.unreviewed = attempt.rejection = None


def _close(fleet: Fleet, reviewer: Dispatch, terminal: Terminal | None, receipt: r.ReviewClosed) -> None:
    fleet.reviewers = [each for each in fleet.reviewers if each != reviewer.id]
    author = fleet.dispatches.get(receipt.author_id)
    if author and author.checking and author.checking.review == reviewer.spec:
        author.checking.verdict = receipt
        author.parked |= reviewer.parked if receipt.needs_person else {}
    if terminal and receipt.verdict:
        terminal.crashes = 0


def _is_reviewers(author: Dispatch, ask: AgentAsk | None) -> bool:
    """Return whether it is the ask of a parked reviewer, which its author keeps for the next one."""
    return ask is not None and not author.review and ask.opened.dispatch_id != author.id


def _take_reviewers_asks(author: Dispatch) -> dict[str, AgentAsk]:
    names = [name for name, ask in author.parked.items() if _is_reviewers(author, ask)]
    return {name: author.parked.pop(name) for name in names}
