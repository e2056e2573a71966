"""How receipts add to what a terminal, a dispatch and the day have spent."""

from vnxd.core import receipts as r
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Spend

QUARTER_SECONDS = 900
SPEND_KEPT_SECONDS = 26 * 3600


def add(
    fleet: Fleet,
    dispatch: Dispatch | None,
    terminal: Terminal | None,
    receipt: r.Metered,
    at: float,
    utc: float,
) -> None:
    _add_usage(fleet, terminal, dispatch, receipt)
    spend = Spend(receipt.token_usage.total, receipt.cost_usd)
    _charge_budgets(fleet, dispatch, spend, utc)
    if spend.tokens:
        fleet.spent_at = at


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
