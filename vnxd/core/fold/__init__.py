"""How each receipt changes the durable state.

The running daemon and the replay after a restart both go through `apply`, so they cannot disagree.
It accepts any receipt in any state, because a stored ledger must always open; `check` is the
strict half, for receipts that are about to be written.
"""

from vnxd.core import receipts as r
from vnxd.core.fold import dependencies, dispatches, forks, signals, terminals
from vnxd.core.lifecycle import DISPATCH, PROCESS, ROTATION, DispatchState, Phase
from vnxd.core.model.fleet import Dispatch, Fleet, Rescue, Terminal
from vnxd.core.model.values import Reason, Spend

RECENT_CLAIMS = 256
RECENT_RESCUES = 20
QUARTER_SECONDS = 900
SPEND_KEPT_SECONDS = 26 * 3600
DISTRUST = Reason("ledger_damaged", "the ledger was damaged, so it may have run already")


def check(fleet: Fleet, receipt: r.Receipt) -> None:
    if terminal := _terminal_of(fleet, receipt):
        PROCESS.check(terminal.process, receipt)
        if receipt.rotation_id:
            ROTATION.check(terminal.rotation.phase if terminal.rotation else Phase.NONE, receipt)
    if type(receipt) in DISPATCH.edges:
        DISPATCH.check(fleet.dispatches[receipt.dispatch_id or ""].state, receipt)


def apply(fleet: Fleet, receipt: r.Receipt, at: float, utc: float | None = None) -> None:
    """`at` is on the steady clock, which in a replay is UTC."""
    fleet.seq += 1
    if isinstance(receipt, r.DispatchAssigned):
        forks.lend(fleet, receipt)
    terminal = _terminal_of(fleet, receipt)
    dispatch = fleet.dispatches.get(receipt.dispatch_id or "")
    _fleet(fleet, receipt, at)
    if isinstance(receipt, r.Metered):
        _spend(terminal, dispatch, receipt)
        _budget(
            fleet, dispatch, Spend(receipt.token_usage.total, receipt.cost_usd), at if utc is None else utc
        )
    if terminal:
        terminals.apply(fleet, terminal, receipt, at)
        signals.apply(terminal, receipt)
    if dispatch:
        dispatches.apply(fleet, dispatch, terminal, receipt, at)
        if dispatch.spec.fork:
            forks.of_root(dispatch, receipt, at)
        elif dispatch.fork_id:
            forks.of_branch(fleet, dispatch, terminal, receipt, at)


def _terminal_of(fleet: Fleet, receipt: r.Receipt) -> Terminal | None:
    if isinstance(receipt, r.DispatchSpec):
        return None
    dispatch = (
        fleet.dispatches.get(receipt.dispatch_id or "") if isinstance(receipt, r.DispatchEnded) else None
    )
    if dispatch and dispatch.report:
        return None  # The terminal took this result in with the report, and has gone on since.
    return fleet.terminals.get(receipt.terminal or "")


def _fleet(fleet: Fleet, receipt: r.Receipt, at: float) -> None:
    match receipt:
        case r.DaemonStarted() | r.DaemonReloaded():
            for name in (*receipt.terminals, *receipt.slots):
                fleet.terminals.setdefault(name, Terminal(name=name))
        case r.DispatchingPaused(terminal=None):
            fleet.paused = True
        case r.DispatchingResumed(terminal=None):
            fleet.paused = False
            for terminal in fleet.terminals.values():
                terminal.paused = False
        case r.DispatchQueued() | r.DispatchRetried():
            dependencies.enter(fleet, dispatches.opened(fleet, receipt, at))
        case r.PredecessorReported():
            dependencies.report(fleet, receipt.predecessor)
        case r.ForkBranchOpened():
            forks.opened(fleet, receipt, at)
        case r.BudgetExceeded(dispatch_id=None):
            fleet.over_budget = receipt.why
        case r.BudgetRestored():
            fleet.over_budget = None
        case r.LedgerDamageAccepted():
            _distrust(fleet)
        case r.CheckError():
            fleet.check_errors[receipt.check] = receipt
        case r.CheckRun():
            fleet.check_errors.pop(receipt.check, None)
        case r.WorkspacePrepared() | r.WorkspaceCommitted() | r.WorkspaceRemoved() if receipt.rescued_branch:
            rescue = Rescue(receipt.terminal or "", receipt.rescued_branch, at)
            fleet.rescues = [*fleet.rescues, rescue][-RECENT_RESCUES:]
    if isinstance(receipt, r.DispatchQueued | r.DispatchRejected | r.DispatchShared):
        fleet.claims.append(receipt.claim)
        del fleet.claims[:-RECENT_CLAIMS]


def _distrust(fleet: Fleet) -> None:
    """Any receipt may be missing, so nothing that was under way can be taken at its word."""
    for dispatch in fleet.dispatches.values():
        dispatch.state, dispatch.held, dispatch.terminal = DispatchState.HELD, DISTRUST, None
        dispatch.checking = dispatch.report = None
    for terminal in fleet.terminals.values():
        terminal.dispatch_id = terminal.rotation = terminal.prompt = None
        if terminal.launch:
            terminals.end(terminal, DISTRUST)


def _budget(fleet: Fleet, dispatch: Dispatch | None, spend: Spend, utc: float) -> None:
    if not (spend.tokens or spend.usd):
        return
    if dispatch:
        dispatch.budget_spent += spend
    lately, began = fleet.lately_spent, int(utc // QUARTER_SECONDS * QUARTER_SECONDS)
    if began not in lately:
        lately = fleet.lately_spent = {
            at: each for at, each in lately.items() if at > utc - SPEND_KEPT_SECONDS
        }
    lately[began] = lately.get(began, Spend()) + spend


def _spend(terminal: Terminal | None, dispatch: Dispatch | None, receipt: r.Metered) -> None:
    if dispatch:
        dispatch.usage += receipt.token_usage
    if terminal and terminal.session:
        terminal.usage += receipt.token_usage
        terminal.session.usage += receipt.token_usage
        if receipt.cost_usd is not None:
            terminal.cost_usd = (terminal.cost_usd or 0) + receipt.cost_usd
            terminal.session.cost_usd += receipt.cost_usd
        if receipt.token_usage.total:
            terminal.refusals = 0
            terminal.session.used |= terminal.rotation is None
