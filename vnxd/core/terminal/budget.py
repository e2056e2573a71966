"""Stopping work that has spent what it may. The agent is ended, as only that is sure to stop the spend."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Terminal
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.core.terminal import spending
from vnxd.core.terminal.spending import DAILY, PER_DISPATCH


def watch_day(decision: Decision) -> None:
    def counted(terminal: Terminal) -> bool:
        """Just after a restart, what an agent has spent since its last receipt is not yet known."""
        return terminal.process is not Process.READY or state.process_reading(terminal) is not None

    state, limit = decision.state, decision.state.policy.daily_budget
    over = spending.excess(spending.today(state, decision.now), limit, "daily") if limit else None
    if over and not decision.fleet.over_budget:
        detail = f"today {over}; work goes on at midnight, or once you raise that and run `vnxd reload`"
        decision.record(r.BudgetExceeded(reason=DAILY, detail=detail))
        decision.touched.update(decision.fleet.terminals)
    elif decision.fleet.over_budget and not over and all(map(counted, state.fleet.terminals.values())):
        decision.record(r.BudgetRestored())
    elif over:
        decision.due_or_wake(decision.now.steady + max(1.0, decision.now.midnight + 86400 - decision.now.utc))


def enforce(decision: Decision, terminal: Terminal) -> None:
    """T0's conversation is a person's, and an agent that waits for one is spending nothing."""
    state, policy = decision.state, decision.state.policy
    if not (policy.daily_budget or policy.dispatch_budget) or terminal.process is not Process.READY:
        return
    dispatch, reading = state.dispatch(terminal), state.reading(terminal)
    if not reading or reading.over or _unpriced(decision, terminal):
        return
    if not dispatch or dispatch.state is not DispatchState.RUNNING:
        return
    if terminal.block and terminal.block.state == "waiting":
        return
    spent = dispatch.budget_spent + spending.unrecorded(state, terminal)
    over = spending.excess(spent, policy.dispatch_budget, "dispatch") if policy.dispatch_budget else None
    if over and not dispatch.over_budget:
        decision.record(
            r.BudgetExceeded(**decision.about(terminal), reason=PER_DISPATCH, detail=f"it {over}")
        )
    if terminal.name == ORCHESTRATOR:
        return
    if over:
        decision.record(
            r.TerminalEnding(**decision.about(terminal), reason=PER_DISPATCH, detail=f"it {over}")
        )
    elif fleet_over := decision.fleet.over_budget:
        decision.record(r.TerminalEnding(**decision.about(terminal), reason=DAILY, detail=fleet_over.detail))


def _unpriced(decision: Decision, terminal: Terminal) -> bool:
    """A budget in dollars cannot hold a model without a price, and that must not pass in silence."""
    state, reading = decision.state, decision.state.reading(terminal)
    in_dollars = any(each and each.usd for each in (state.policy.daily_budget, state.policy.dispatch_budget))
    if not in_dollars or not reading or not reading.usage.total or reading.cost_usd is not None:
        return False
    model = reading.model or terminal.provider
    if model in state.unpriced:
        return False
    state.unpriced.add(model)
    detail = f"{model} has no known price, so no budget in dollars counts it; give it one under [prices]"
    decision.record(r.BudgetUnenforced(**decision.about(terminal), model=model, detail=detail))
    return True
