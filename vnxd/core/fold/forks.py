"""How receipts change a fork and its branches."""

from vnxd.core import receipts as r
from vnxd.core.fold import dispatches
from vnxd.core.fold.routing import by_receipt
from vnxd.core.model.dispatch import Dispatch, Fork
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.terminal import Prompt, Purpose, Terminal


def open_branch(fleet: Fleet, receipt: r.ForkBranchOpened, at: float) -> None:
    parent = fleet.dispatches.get(receipt.fork_id)
    if parent and (fork := parent.fork):
        branch = dispatches.create(fleet, receipt, at)
        branch.words = list(parent.words)
        fork.branches.append(branch.id)
        if branch.id in fork.unopened:
            fork.unopened.remove(branch.id)
        else:
            fork.trunk = branch.id


@by_receipt
def follow_fork(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    fork = dispatch.fork
    match receipt:
        case r.ForkStarted() if not fork:
            dispatch.fork, dispatch.attempt.started_at = Fork(), at
        case r.ForkRoundStarted() if fork:
            fork.round, fork.trunk, fork.scores = receipt.round, None, {}
            fork.current_round, fork.unopened = receipt, list(receipt.branches)
        case r.ForkRoundSkipped() if fork:
            fork.round = receipt.round
        case r.ForkRoundEnded() if fork and fork.current_round:
            fork.start = fork.best.commit if fork.best else fork.current_round.commit
            fork.current_round, fork.trunk = None, receipt.winner
        case r.ForkEnding() if fork:
            fork.ending, fork.ended_by = receipt.why, receipt.actor


@by_receipt
def follow_branch(
    fleet: Fleet, branch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    parent = fleet.dispatches.get(branch.parent_id or "")
    fork = parent.fork if parent and not branch.fork else None
    match receipt:
        case r.ForkSnapshot() if fork and branch.checking:
            branch.checking.commit = receipt.commit
        case r.ForkBaseline() | r.ForkScored() if fork:
            _add_score(fleet, fork, branch, terminal, receipt)
        case r.ForkResumed() if fork and terminal:
            terminal.prompt = Prompt(Purpose.MORE, fleet.seq)
        case r.ForkBranchClosed() if fork and branch.id in fork.branches:
            fork.used += receipt.used
            fork.branches.remove(branch.id)
            why = receipt.detail or receipt.reason
            fork.scores[branch.id] = r.BranchScore(
                dispatch_id=branch.id, value=None, commit=None, tokens=branch.usage.total, detail=why
            )


def _add_score(
    fleet: Fleet, fork: Fork, branch: Dispatch, terminal: Terminal | None, receipt: r.Scored
) -> None:
    score = fork.scores[branch.id] = r.BranchScore(
        dispatch_id=branch.id,
        value=receipt.value,
        commit=receipt.commit,
        tokens=branch.usage.total,
        detail=receipt.detail,
    )
    if receipt.best:
        fork.best = score
    if branch.checking:
        branch.checking.judged = True
    if terminal:
        terminal.crashes = 0
    if isinstance(receipt, r.ForkBaseline) and terminal:
        fork.baseline = score
        fork.base_commit = branch.branch.base_commit if branch.branch else receipt.commit
        terminal.prompt = Prompt(Purpose.DISPATCH, fleet.seq)
