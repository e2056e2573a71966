"""How receipts change a fork and its branches."""

from vnxd.core import receipts as r
from vnxd.core.fold import dispatches
from vnxd.core.model.fleet import Dispatch, Fleet, Fork, Prompt, Purpose, Terminal


def lend(fleet: Fleet, receipt: r.DispatchAssigned) -> None:
    """A branch waits for its score with its chat open, so it has a terminal beyond the lane's own."""
    dispatch = fleet.dispatches.get(receipt.dispatch_id or "")
    if dispatch and dispatch.fork_id and receipt.terminal:
        fleet.terminals.setdefault(
            receipt.terminal, Terminal(name=receipt.terminal)
        ).parent_id = dispatch.fork_id


def of_root(root: Dispatch, receipt: r.Receipt, at: float) -> None:
    if isinstance(receipt, r.ForkStarted) and not root.fork:
        root.fork, root.started_at = Fork(), at
    if not (fork := root.fork):
        return
    match receipt:
        case r.ForkRoundStarted():
            fork.round, fork.trunk, fork.standings = receipt.round, None, {}
            fork.current_round, fork.unopened = receipt, list(receipt.branches)
        case r.ForkRoundSkipped():
            fork.round = receipt.round
        case r.ForkRoundEnded() if fork.current_round:
            fork.start = fork.best.commit if fork.best else fork.current_round.commit
            fork.current_round, fork.trunk = None, receipt.winner
        case r.ForkEnding():
            fork.ending = receipt.why


def opened(fleet: Fleet, receipt: r.ForkBranchOpened, at: float) -> None:
    root = fleet.dispatches.get(receipt.fork_id)
    if root and (fork := root.fork):
        branch = dispatches.opened(fleet, receipt, at)
        branch.message = root.message
        fork.branches.append(branch.id)
        if branch.id in fork.unopened:
            fork.unopened.remove(branch.id)
        else:
            fork.trunk = branch.id


def of_branch(
    fleet: Fleet, branch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    root = fleet.dispatches.get(branch.fork_id or "")
    if not root or not (fork := root.fork):
        return
    if isinstance(receipt, r.Metered):
        root.usage += receipt.token_usage
    if branch.stopped_at is not None and isinstance(
        receipt, r.ForkResumed | r.DispatchRequeued | r.DispatchHeld
    ):
        branch.blocked_seconds += at - branch.stopped_at
    match receipt:
        case r.DispatchChecking():
            branch.stopped_at = at
        case r.ForkSnapshot() if branch.checking:
            branch.checking.commit = receipt.commit
        case r.ForkBaseline() | r.ForkScored():
            _score(fleet, fork, branch, terminal, receipt)
        case r.ForkResumed() if terminal:
            branch.checking, terminal.prompt = None, Prompt(Purpose.MORE, fleet.seq)
        case r.ForkBranchClosed() if branch.id in fork.branches:
            fork.used += receipt.used
            fork.branches.remove(branch.id)
            why = receipt.detail or receipt.reason
            fork.standings[branch.id] = r.BranchScore(
                dispatch_id=branch.id, value=None, commit=None, tokens=branch.usage.total, detail=why
            )
            dispatches.detach(branch, terminal)
            del fleet.dispatches[branch.id]
    if not branch.checking:
        branch.stopped_at = None


def _score(fleet: Fleet, fork: Fork, branch: Dispatch, terminal: Terminal | None, receipt: r.Scored) -> None:
    standing = fork.standings[branch.id] = r.BranchScore(
        dispatch_id=branch.id,
        value=receipt.value,
        commit=receipt.commit,
        tokens=branch.usage.total,
        detail=receipt.detail,
    )
    if receipt.best:
        fork.best = standing
    if branch.checking:
        branch.checking.scored = True
    if terminal:
        terminal.crashes = 0
    if isinstance(receipt, r.ForkBaseline) and terminal:
        fork.baseline, branch.checking = standing, None
        fork.base_commit = branch.branch.base_commit if branch.branch else receipt.commit
        terminal.prompt = Prompt(Purpose.DISPATCH, fleet.seq)
