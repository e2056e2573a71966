"""Ending a dispatch that did not complete. A fork's branch is closed instead, as the fork goes on."""

from typing import Any

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.forks import budget
from vnxd.core.lifecycle import Process
from vnxd.core.model.fleet import Dispatch
from vnxd.core.model.values import Reason, Usage


def fail(decision: Decision, dispatch: Dispatch, reason: Reason, **own: Any) -> None:
    if dispatch.fork_id:
        close(decision, dispatch, reason)
        return
    final = dispatch.attempt >= (dispatch.spec.attempt or 1) + dispatch.spec.retries
    fields = decision.ending(dispatch, final=final, **own)
    decision.record(r.DispatchFailed(**fields, reason=reason.code, detail=reason.detail or None))


def cancel(decision: Decision, dispatch: Dispatch, detail: str) -> None:
    """Its agent is ended first, if it has one, and then its work is committed."""
    terminal = decision.fleet.terminals.get(dispatch.terminal or "")
    if not terminal or terminal.process in (Process.STOPPED, Process.DOWN):
        cancelled(decision, dispatch)
    elif not (terminal.process is Process.ENDING and terminal.ending and terminal.ending.code == "cancelled"):
        decision.record(r.TerminalEnding(**decision.about(terminal), reason="cancelled", detail=detail))


def cancelled(decision: Decision, dispatch: Dispatch) -> None:
    if dispatch.fork_id:
        close(
            decision, dispatch, dismissal(decision, dispatch) or Reason("cancelled", "a person cancelled it")
        )
    else:
        decision.record(r.DispatchCancelled(**decision.ending(dispatch)))


def dismissal(decision: Decision, branch: Dispatch) -> Reason | None:
    """Why its fork has no more use for a branch."""
    fork = budget.fork_of(decision.state, branch)[1]
    if fork.ending:
        return fork.ending
    if fork.current_round and branch.id in fork.current_round.branches:
        return branch.held
    if fork.current_round:
        return Reason("forked", f"round {fork.round} goes on from its work")
    return None if branch.id == fork.trunk else Reason("lost", f"it lost round {fork.round}")


def close(decision: Decision, branch: Dispatch, reason: Reason) -> None:
    terminal = decision.fleet.terminals.get(branch.terminal or "")
    unmetered = {
        "dispatch_id": branch.id,
        "token_usage": Usage(),
        "cost_usd": 0.0,
        "dispatch_usage": branch.usage,
    }
    decision.record(
        r.ForkBranchClosed(
            **(decision.metered(terminal) if terminal else unmetered),
            fork_id=branch.fork_id or "",
            reason=reason.code,
            detail=reason.detail or None,
            branch=branch.branch.name if branch.branch else None,
            used=round(budget.used(decision.state, branch, decision.now.steady), 3),
        )
    )
