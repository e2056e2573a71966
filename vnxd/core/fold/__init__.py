"""How each receipt changes the durable state.

The running daemon and the replay after a restart both go through `apply`, so they cannot disagree.
It accepts any receipt in any state, because a stored ledger must always open; `check` is the
strict half, for receipts that are about to be written.
"""

from vnxd.core import receipts as r
from vnxd.core.fold import (
    asks,
    dependencies,
    dispatches,
    forks,
    landings,
    loops,
    night_shift,
    quota,
    repairs,
    reviews,
    signals,
    successions,
    terminals,
    words,
)
from vnxd.core.fold.routing import by_receipt
from vnxd.core.lifecycle import DISPATCH, PROCESS, ROTATION, IllegalTransition, Phase
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet, Rescue, TestChange
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Spend
from vnxd.core.reasons import AGENT_ENDS

RECENT_FILES = 256
RECENT_RESCUES = 20
RECENT_TEST_CHANGES = 50
QUARTER_SECONDS = 900
SPEND_KEPT_SECONDS = 26 * 3600


def check(fleet: Fleet, receipt: r.Receipt) -> None:
    """Raise IllegalTransition unless every table allows the receipt now."""
    if terminal := _terminal_of(fleet, receipt):
        PROCESS.check(terminal.process, receipt)
        if receipt.rotation_id:
            ROTATION.check(terminal.rotation.phase if terminal.rotation else Phase.NONE, receipt)
    if not isinstance(receipt, r.LedgerDamageAccepted):  # That one is about all of them.
        dispatch = fleet.dispatches.get(receipt.dispatch_id or "")
        DISPATCH.check(dispatch.state if dispatch else None, receipt)
    landings.check(fleet, receipt)
    if isinstance(receipt, r.TerminalEnding | r.TerminalCrashed) and receipt.reason not in AGENT_ENDS:
        raise IllegalTransition(f"nothing says what follows {receipt}")


def apply(fleet: Fleet, receipt: r.Receipt, at: float, utc: float | None = None) -> None:
    """Change the fleet by one receipt. `at` is on the steady clock, which in a replay is UTC."""
    fleet.seq += 1
    utc = at if utc is None else utc
    if isinstance(receipt, r.DispatchAssigned):
        terminals.open_for_child(fleet, receipt)
    terminal = _terminal_of(fleet, receipt)
    dispatch = fleet.dispatches.get(receipt.dispatch_id or "")
    _apply_to_fleet(fleet, receipt, at)
    quota.apply(fleet, receipt, at)
    night_shift.apply(fleet, dispatch, terminal, receipt, at)
    _remember(fleet, receipt, at)
    landings.apply(fleet, dispatch, receipt, at)
    if isinstance(receipt, r.Metered):
        _add_usage(fleet, terminal, dispatch, receipt)
        spend = Spend(receipt.token_usage.total, receipt.cost_usd)
        _charge_budgets(fleet, dispatch, spend, utc)
        if spend.tokens:
            fleet.spent_at = at
    if terminal:
        successions.apply(terminal, receipt, fleet.seq)
        terminals.apply(fleet, terminal, receipt, at)
        if isinstance(receipt, r.TerminalLimited):
            terminal.limited_until_utc = utc + receipt.retry_in_seconds
        signals.apply(terminal, receipt)
    if dispatch and not isinstance(receipt, r.DispatchSpec):
        asks.note_withdrawn(fleet, dispatch, receipt)
        words.apply(fleet, dispatch, terminal, receipt)
        reviews.apply(fleet, dispatch, terminal, receipt)
        dispatches.apply(fleet, dispatch, terminal, receipt, at)
        forks.apply(fleet, dispatch, terminal, receipt, at)
        loops.apply(dispatch.attempt, receipt, fleet.seq)
    repairs.apply(fleet, dispatch, receipt, at)
    asks.apply(fleet, terminal, dispatch, receipt, at)


def _terminal_of(fleet: Fleet, receipt: r.Receipt) -> Terminal | None:
    """Return the terminal that the receipt changes, which is not always the one that it names."""
    if isinstance(receipt, r.DispatchSpec):
        return None  # It only prefers that one.
    dispatch = fleet.dispatches.get(receipt.dispatch_id or "")
    if isinstance(receipt, r.DispatchEnded) and dispatch and dispatch.report:
        return None  # The terminal took this result in with the report, and has gone on since.
    return fleet.terminals.get(receipt.terminal or "")


@by_receipt
def _apply_to_fleet(fleet: Fleet, receipt: r.Receipt, at: float) -> None:
    match receipt:
        case r.DaemonStopped():
            fleet.stopped_cleanly = True
        case r.DaemonStarted() | r.DaemonReloaded():
            fleet.stopped_cleanly = False
            for name in (*receipt.terminals, *receipt.slots):
                fleet.terminals.setdefault(name, Terminal(name=name))
        case r.DispatchingPaused(terminal=None):
            fleet.paused = True
        case r.DispatchingResumed(terminal=None):
            fleet.paused = False
            for terminal in fleet.terminals.values():
                terminal.paused = False
        case r.DispatchQueued() | r.DispatchRetried():
            if unended := fleet.dispatches.get(receipt.dispatch_id):  # Its ending was on a damaged line.
                dependencies.leave_group(fleet, unended)
            dependencies.enter(fleet, dispatches.create(fleet, receipt, at))
        case r.PredecessorReported():
            dependencies.report(fleet, receipt.predecessor)
        case r.ForkBranchOpened():
            forks.open_branch(fleet, receipt, at)
        case r.ReviewOpened():
            reviews.open_review(fleet, receipt, at)
        case r.BudgetExceeded(dispatch_id=None):
            fleet.over_budget = receipt.why
        case r.BudgetRestored():
            fleet.over_budget = None
        case r.LedgerDamageAccepted():  # Any receipt may be missing, so nothing under way can be trusted.
            for dispatch in fleet.dispatches.values():
                dispatches.change_state(fleet, dispatch, None, receipt, at)
            for terminal in (each for each in fleet.terminals.values() if each.launch):
                terminals.apply(fleet, terminal, receipt, at)
            for terminal in fleet.terminals.values():
                terminal.dispatch_id = terminal.prompt = None
        case r.CheckError():
            fleet.check_errors[receipt.check] = receipt
        case r.CheckRun():
            fleet.check_errors.pop(receipt.check, None)
        case r.WorkspacePrepared() | r.WorkspaceCommitted() | r.WorkspaceRemoved() if receipt.rescued_branch:
            rescue = Rescue(receipt.terminal or "", receipt.rescued_branch, at)
            fleet.rescues = [*fleet.rescues, rescue][-RECENT_RESCUES:]


@by_receipt
def _remember(fleet: Fleet, receipt: r.Receipt, at: float) -> None:
    """Remember the latest queue files, and work that passed only with its own tests until a person acts."""
    match receipt:
        case r.DispatchQueued() | r.DispatchRejected() | r.DispatchShared():
            fleet.recent_files.append(receipt.claim)
            del fleet.recent_files[:-RECENT_FILES]
        case r.DispatchCompleted() if receipt.changed_tests:
            paths = tuple(each.path for each in receipt.changed_tests)
            change = TestChange(receipt.dispatch_id or "", paths, at)
            fleet.test_changes = [*fleet.test_changes, change][-RECENT_TEST_CHANGES:]
        case r.DispatchRetried() | r.LandingCompleted() | r.LandingWithdrawn():
            name = receipt.dispatch_id
            fleet.test_changes = [each for each in fleet.test_changes if each.dispatch_id != name]


def _charge_budgets(fleet: Fleet, dispatch: Dispatch | None, spend: Spend, utc: float) -> None:
    if not (spend.tokens or spend.usd):
        return
    if dispatch:
        fleet.payer(dispatch).budget_spent += spend
    began = int(utc // QUARTER_SECONDS * QUARTER_SECONDS)
    if began not in fleet.lately_spent:
        oldest = utc - SPEND_KEPT_SECONDS
        fleet.lately_spent = {at: each for at, each in fleet.lately_spent.items() if at > oldest}
    fleet.lately_spent[began] = fleet.lately_spent.get(began, Spend()) + spend


def _add_usage(
    fleet: Fleet, terminal: Terminal | None, dispatch: Dispatch | None, receipt: r.Metered
) -> None:
    if dispatch:
        dispatch.usage += receipt.token_usage
        if parent := fleet.dispatches.get(dispatch.parent_id or ""):
            parent.usage += receipt.token_usage
    if terminal and terminal.session:
        terminal.usage += receipt.token_usage
        terminal.session.usage += receipt.token_usage
        if receipt.cost_usd is not None:
            terminal.cost_usd = (terminal.cost_usd or 0) + receipt.cost_usd
            terminal.session.cost_usd += receipt.cost_usd
        if receipt.token_usage.total:
            terminal.refusals = 0
            terminal.session.used |= terminal.rotation is None
