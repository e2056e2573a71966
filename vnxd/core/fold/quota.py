"""How receipts change an account's figure, and what they teach about the use of a dispatch."""

from vnxd.core import receipts as r
from vnxd.core.fold.routing import by_receipt, only
from vnxd.core.lifecycle import DISPATCH, ENDED
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.quota import FRESH_SECONDS, Account, Figure
from vnxd.core.model.terminal import Terminal

SAMPLES = 20


@by_receipt
def follow_dispatch(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    match receipt:
        case r.DispatchAssigned() if terminal:
            terminal.assigned_at = at
        case r.DispatchStarted(dispatch_id=str(name)) if account := fleet.accounts.get(receipt.provider):
            account.in_progress[name] = {each.name: 0.0 for each in account.figure.windows}


@only(*(edge.receipt for edge in DISPATCH.edges if edge.target in ENDED))
def learn_use(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    """Forget what a dispatch that has ended used of each account, and keep it as a sample if it completed."""
    if fleet.accounts and (edge := DISPATCH.edge(receipt)) and edge.target in ENDED:
        for account in fleet.accounts.values():
            used = account.in_progress.pop(receipt.dispatch_id or "", {})
            for window, points in used.items() if isinstance(receipt, r.DispatchCompleted) else ():
                account.samples[window] = [*account.samples.get(window, ()), points][-SAMPLES:]


@by_receipt
def follow_account(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    match receipt:
        case r.QuotaObserved():
            figure = Figure(receipt.windows, receipt.as_of_utc)
            if account := fleet.accounts.get(receipt.provider):
                _share_out(fleet, receipt.provider, figure)
                account.figure = figure
            else:
                fleet.accounts[receipt.provider] = Account(figure=figure)
        case r.QuotaLow(terminal=str(name)) if account := fleet.accounts.get(receipt.provider):
            account.handovers_due[name] = receipt
            account.asked_until_utc.setdefault(name, {})[receipt.window] = receipt.resets_at_utc
        case r.HandoverRequested(terminal=str(name)) | r.TerminalLimited(terminal=str(name)):
            for account in fleet.accounts.values():
                account.handovers_due.pop(name, None)


def _share_out(fleet: Fleet, provider: str, new: Figure) -> None:
    """Share each window's rise among the dispatches at work. A rise over a long gap may be anyone's."""
    account = fleet.accounts[provider]
    if new.as_of_utc - account.figure.as_of_utc > FRESH_SECONDS:
        return
    terminals = (each for each in fleet.terminals.values() if each.provider == provider and each.ready)
    dispatches = (fleet.dispatches.get(each.dispatch_id or "") for each in terminals)
    at_work = [each.id for each in dispatches if each and each.attempt.started and not each.checking]
    for window in new.windows:
        if not (old := account.figure.window(window.name)):
            continue
        before = old.used_pct if old.resets_at_utc > new.as_of_utc else 0.0
        for name in at_work:
            used = account.in_progress.setdefault(name, {})
            used[window.name] = used.get(window.name, 0.0) + max(0.0, window.used_pct - before) / len(at_work)
