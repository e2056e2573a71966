"""Stopping work that has spent what it may. The agent is ended, as only that is sure to stop the spend."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.readings import Reading
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Recovery
from vnxd.core.terminal import spending


def watch_day(decision: Decision) -> None:
    """Stop the fleet when the day's budget is spent, and start it again when it no longer is."""
    state, limit = decision.state, decision.state.policy.daily_budget
    over = spending.excess(spending.today(state, decision.now), limit, "daily") if limit else None
    # Just after a restart, what an agent has spent since its last receipt is not yet known.
    counted = (not each.ready or state.process_reading(each) for each in state.fleet.terminals.values())
    if over and not decision.fleet.over_budget:
        detail = f"today {over}; work goes on at midnight, or once you raise that and run `vnxd reload`"
        decision.record(r.BudgetExceeded(reason=Cause.DAILY_BUDGET, detail=detail))
        decision.touched.update(decision.fleet.terminals)
    elif decision.fleet.over_budget and not over and all(counted):
        decision.record(r.BudgetRestored())
    elif over:
        decision.due_or_wake(decision.now.steady + max(1.0, decision.now.next_midnight - decision.now.utc))


def enforce(decision: Decision, terminal: Terminal) -> None:
    """End an agent that is over a budget, unless its session is a person's or it waits for one."""
    state, policy = decision.state, decision.state.policy
    if not (policy.daily_budget or policy.dispatch_budget) or not terminal.ready:
        return
    dispatch, reading = state.dispatch(terminal), state.reading(terminal)
    if not reading or reading.over:
        return
    if _refuse_unpriced(decision, terminal, reading) or _report_unpriced(decision, terminal):
        return
    if not dispatch or dispatch.state is not DispatchState.RUNNING:
        return
    if terminal.block and terminal.block.state == "waiting":
        return
    payer = state.fleet.payer(dispatch)
    spenders = (state.fleet.terminals[name] for name in {terminal.name, payer.terminal or terminal.name})
    spent = sum((spending.unrecorded(state, each) for each in spenders), payer.budget_spent)
    over = spending.excess(spent, policy.dispatch_budget, "dispatch")
    if over and not payer.attempt.over_budget:
        fields = decision.about(terminal) | {"dispatch_id": payer.id, "attempt": payer.attempt.number}
        decision.record(r.BudgetExceeded(**fields, reason=Cause.DISPATCH_BUDGET, detail=f"it {over}"))
    if state.policy_of(terminal).is_personal:
        return
    if over:
        decision.end_agent(terminal, Cause.DISPATCH_BUDGET, f"it {over}")
    elif decision.fleet.over_budget:
        decision.end_agent(terminal, Cause.DAILY_BUDGET, decision.fleet.over_budget.detail)


def _refuse_unpriced(decision: Decision, terminal: Terminal, reading: Reading) -> bool:
    """End an agent whose model has no price, if a budget is in dollars alone. Return whether it was."""
    policy, own = decision.state.policy, decision.state.policy_of(terminal)
    budgets = {"dispatch": policy.dispatch_budget, "daily": policy.daily_budget}
    name = next((name for name, each in budgets.items() if each and each.usd and not each.tokens), None)
    if not name or not reading.unpriced_model or own.is_personal:
        return False
    detail = (
        f"{reading.unpriced_model} has no known price, so budget.{name}_usd cannot hold; give it one under "
        f"[prices], or set budget.{name}_tokens too, and run `vnxd reload`"
    )
    decision.end_agent(
        terminal, Cause.MODEL_UNPRICED if own.is_permanent else Cause.DISPATCH_UNPRICED, detail
    )
    return True


def retry_unpriced(decision: Decision) -> None:
    """Start each terminal again that was down for want of a price, as new settings may give one."""
    for terminal in decision.fleet.terminals.values():
        if (
            terminal.process is Process.DOWN
            and terminal.ending
            and terminal.ending.code is Cause.MODEL_UNPRICED
        ):
            decision.record(r.TerminalReset(terminal=terminal.name, reason=Recovery.MANUAL))


def _report_unpriced(decision: Decision, terminal: Terminal) -> bool:
    """Record, once for each model, that a budget in dollars cannot count it. Return whether that was now."""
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
