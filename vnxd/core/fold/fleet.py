"""How receipts change the fleet as a whole: its daemon, which dispatches it has, and its latest news."""

from vnxd.core import receipts as r
from vnxd.core.fold import dependencies, dispatches, forks, reviews, terminals
from vnxd.core.fold.routing import by_receipt, only, route
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet, Rescue, TestChange
from vnxd.core.model.terminal import Terminal

RECENT_FILES = 256
RECENT_RESCUES = 20
RECENT_TEST_CHANGES = 50


@by_receipt
def follow_daemon(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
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
            for each in fleet.terminals.values():
                each.paused = False
        case r.BudgetExceeded(dispatch_id=None):
            fleet.over_budget = receipt.why
        case r.BudgetRestored():
            fleet.over_budget = None


@by_receipt
def take_in(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    """Add a new dispatch, or news of one on another host."""
    match receipt:
        case r.DispatchQueued() | r.DispatchRetried():
            if dispatch:  # Its ending was on a damaged line.
                dependencies.leave_group(fleet, dispatch)
            dependencies.enter(fleet, dispatches.create(fleet, receipt, at))
        case r.PredecessorReported():
            dependencies.report(fleet, receipt.predecessor)
        case r.ForkBranchOpened():
            forks.open_branch(fleet, receipt, at)
        case r.ReviewOpened():
            reviews.open_review(fleet, receipt, at)


@only(r.LedgerDamageAccepted)
def accept_damage(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    """Hold every dispatch and end every agent. Any receipt may be missing, so none of them can be trusted."""
    for open_dispatch in fleet.dispatches.values():
        dispatches.change_state(fleet, open_dispatch, None, receipt, at)
    steps = route(*terminals.STEPS)[type(receipt)]
    for each in fleet.terminals.values():
        for step in steps if each.launch else ():
            step(fleet, each, receipt, at)
    for each in fleet.terminals.values():
        each.dispatch_id = each.prompt = None


@by_receipt
def remember_trouble(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    """Remember the checks that gave no verdict, and work that was rescued."""
    match receipt:
        case r.CheckError():
            fleet.check_errors[receipt.check] = receipt
        case r.CheckRun():
            fleet.check_errors.pop(receipt.check, None)
        case r.WorkspacePrepared() | r.WorkspaceCommitted() | r.WorkspaceRemoved() if receipt.rescued_branch:
            rescue = Rescue(receipt.terminal or "", receipt.rescued_branch, at)
            fleet.rescues = [*fleet.rescues, rescue][-RECENT_RESCUES:]


@by_receipt
def remember_work(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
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
