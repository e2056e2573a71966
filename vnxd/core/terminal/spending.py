"""What has been spent against the budgets, whether or not a receipt has it yet."""

from vnxd.core.model.fleet import Terminal
from vnxd.core.model.policy import Budget
from vnxd.core.model.state import State
from vnxd.core.model.values import Instant, Spend

DAILY, PER_DISPATCH = "daily_budget", "dispatch_budget"


def unrecorded(state: State, terminal: Terminal) -> Spend:
    reading, session = state.reading(terminal), terminal.session
    if not reading or not session:
        return Spend()
    usd = None if reading.cost_usd is None else max(0.0, reading.cost_usd - session.cost_usd)
    return Spend((reading.usage - session.usage).total, usd)


def today(state: State, now: Instant) -> Spend:
    """Spend belongs to the day of its receipt, as in `vnxd usage`."""
    recorded = (spend for began, spend in state.fleet.lately_spent.items() if began >= now.midnight)
    return sum((*recorded, *(unrecorded(state, each) for each in state.fleet.terminals.values())), Spend())


def excess(spent: Spend, budget: Budget, name: str) -> str | None:
    if budget.tokens and spent.tokens >= budget.tokens:
        return f"has taken {spent.tokens:,} tokens, and budget.{name}_tokens is {budget.tokens:,}"
    if budget.usd and spent.usd and spent.usd >= budget.usd:
        return f"has cost ${spent.usd:,.2f}, and budget.{name}_usd is ${budget.usd:,.2f}"
    return None
