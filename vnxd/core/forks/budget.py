"""How much of a fork's budget is used, and how far each branch may go, in the budget's tokens or seconds."""

from vnxd.core.model.dispatch import Dispatch, Fork
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.receipts import BranchScore, ForkPlan
from vnxd.core.terminal.spending import unrecorded

CLOSING_REQUESTS = 2
"""A turn is stopped by denying a tool. That takes the request under way, and one to hear the denial."""
_ROUNDING_SECONDS = 0.001


def fork_of(state: State, branch: Dispatch) -> tuple[ForkPlan, Fork]:
    parent = state.fleet.dispatches[branch.parent_id or ""]
    assert parent.spec.fork
    assert parent.fork
    return parent.spec.fork, parent.fork


def used(state: State, branch: Dispatch, now: float) -> float:
    terminal, attempt = state.fleet.terminals.get(branch.terminal or ""), branch.attempt
    if fork_of(state, branch)[0].unit == "tokens":
        return branch.usage.total + (unrecorded(state, terminal).tokens if terminal else 0)
    if attempt.started_at is None:
        return 0.0
    return max(0.0, _worked_until(branch, terminal, now) - attempt.started_at - attempt.blocked_seconds)


def _worked_until(branch: Dispatch, terminal: Terminal | None, now: float) -> float:
    if not terminal:
        return branch.queued_at
    if branch.checking:
        return branch.checking.since
    return terminal.block.since if terminal.block else now


def total_used(state: State, fork: Fork, now: float) -> float:
    return fork.used + sum(used(state, state.fleet.dispatches[each], now) for each in fork.branches)


def left(state: State, branch: Dispatch, now: float) -> float:
    """Return what is left to the round's horizon, or between rounds to the next fork point or the end."""
    plan, fork = fork_of(state, branch)
    if fork.current_round:
        return fork.current_round.horizon - used(state, branch, now)
    return plan.budget * (*plan.at, 100)[fork.round] / 100 - total_used(state, fork, now)


def spent(state: State, branch: Dispatch, now: float, requests: int = CLOSING_REQUESTS) -> bool:
    """Return whether what is left would pay for no more than this many requests."""
    if fork_of(state, branch)[0].unit == "seconds":
        return left(state, branch, now) <= _ROUNDING_SECONDS
    terminal = state.fleet.terminals.get(branch.terminal or "")
    reading = state.reading(terminal) if terminal else None
    return left(state, branch, now) <= requests * ((reading and reading.context_tokens) or 0)


def horizon(state: State, trunk: Dispatch, now: float) -> float:
    """Return what each branch would get, if the next round began now."""
    plan, fork = fork_of(state, trunk)
    share = (plan.budget - total_used(state, fork, now)) / plan.branches
    return max(0.0, round(min(plan.budget * plan.horizon_pct / 100, share), 3))


def too_short(state: State, trunk: Dispatch, now: float) -> str | None:
    """Say why the next round would buy nothing, going by what the trunk's first request took."""
    plan, fork = fork_of(state, trunk)
    terminal = state.fleet.terminals.get(trunk.terminal or "")
    reading = state.reading(terminal) if terminal else None
    if plan.unit != "tokens" or fork.round == len(plan.at) or not reading or not reading.first_context_tokens:
        return None
    given, least = horizon(state, trunk, now), (1 + CLOSING_REQUESTS) * reading.first_context_tokens
    if given > least:
        return None
    return f"a branch would get {given:,.0f} tokens, and needs over {least:,} to use a tool"


def better(plan: ForkPlan, value: float | None, than: BranchScore | None) -> bool:
    if value is None or not than or than.value is None:
        return value is not None
    return value > than.value if plan.goal == "max" else value < than.value
