"""What has been spent, whether or not a receipt has it yet."""

from vnxd.core.model.policy import Budget
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Instant, Spend, Usage


def since_last_receipt(state: State, terminal: Terminal) -> tuple[Usage, float | None]:
    """Return the session's tokens that no receipt has yet, and their cost, which is None while unknown."""
    reading, session = state.reading(terminal), terminal.session
    if not reading or not session:
        return Usage(), None
    usage = reading.usage - session.usage
    if reading.cost_usd is None:
        return usage, None
    cost_usd = max(0.0, round(reading.cost_usd - session.cost_usd, 6))
    return usage, None if usage.total and not cost_usd else cost_usd


def unrecorded(state: State, terminal: Terminal) -> Spend:
    usage, cost_usd = since_last_receipt(state, terminal)
    return Spend(usage.total, cost_usd)


def today(state: State, now: Instant) -> Spend:
    """Sum the fleet's spend since local midnight. It counts on its receipt's day, as in `vnxd usage`."""
    recorded = (spend for began, spend in state.fleet.lately_spent.items() if began >= now.midnight)
    return sum((*recorded, *(unrecorded(state, each) for each in state.fleet.terminals.values())), Spend())


def excess(spent: Spend, budget: Budget | None, name: str) -> str | None:
    """Say how the spend has reached the budget, if it has."""
    if budget and budget.tokens and spent.tokens >= budget.tokens:
        return f"has taken {spent.tokens:,} tokens, and budget.{name}_tokens is {budget.tokens:,}"
    if budget and budget.usd and spent.usd and spent.usd >= budget.usd:
        return f"has cost ${spent.usd:,.2f}, and budget.{name}_usd is ${budget.usd:,.2f}"
    return None
