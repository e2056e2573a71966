"""A terminal's worktree: each dispatch's branch is checked out before it, and committed after it."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings
from vnxd.core.effects import CommitWorkspace, PrepareWorkspace
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Terminal
from vnxd.core.model.state import State
from vnxd.core.model.values import Reason

TROUBLE = "workspace_error"
"""It trips the terminal's breaker: the worktree stays as it is, and no other dispatch runs into it."""


def unprepared(state: State, terminal: Terminal) -> bool:
    dispatch = state.dispatch(terminal) if terminal.worktree and not terminal.checked_out else None
    return dispatch is not None and dispatch.state is DispatchState.DELIVERING


def prepare(decision: Decision, terminal: Terminal) -> None:
    state, dispatch = decision.state, decision.state.dispatch(terminal)
    if not (
        dispatch and terminal.prompt and terminal.process is Process.READY and unprepared(state, terminal)
    ):
        return
    group, order = state.fleet.groups.get(dispatch.spec.group or ""), dispatch.spec
    fork_again = isinstance(order, r.ForkBranchOpened) and not order.round and order.start is not None
    retried = isinstance(order, r.DispatchRetried) or fork_again
    result = decision.run_job(
        PrepareWorkspace(
            terminal=terminal.name,
            dispatch_id=dispatch.id,
            ref=terminal.prompt.ref,
            branch=dispatch.branch.name if dispatch.branch else None,
            base_commit=dispatch.branch.base_commit if dispatch.branch else None,
            predecessors=(*([group.last] if group and group.last else []), *dispatch.after),
            conflicted=dispatch.conflicted,
            catch_up=retried and dispatch.started_at is None,
            start=dispatch.spec.start,
            base=order.base,
        )
    )
    if isinstance(result, Reason) and result.code != TROUBLE:
        decision.record(
            r.DispatchHeld(**decision.metered(terminal), reason=result.code, detail=result.detail)
        )
    elif isinstance(result, Reason):
        decision.record(r.TerminalEnding(**decision.about(terminal), reason=TROUBLE, detail=result.detail))
    elif result:
        decision.record(
            r.WorkspacePrepared(
                **decision.about(terminal),
                workspace=result.workspace,
                branch=result.branch,
                base_commit=result.base_commit,
                rescued_branch=result.rescued_branch,
                base_branch=result.base_branch,
                set_aside=result.set_aside,
            )
        )


def commit(decision: Decision, terminal: Terminal) -> None:
    out = terminal.checked_out
    assert out
    owner = decision.fleet.dispatches.get(out.dispatch_id or "")
    result = decision.run_job(
        CommitWorkspace(
            terminal=terminal.name,
            launch=terminal.launch,
            dispatch_id=out.dispatch_id or "",
            branch=out.branch,
            base_commit=out.base_commit,
            title=owner.spec.title if owner else "",
        )
    )
    if isinstance(result, Reason):
        dispatch, ending = decision.state.dispatch(terminal), terminal.ending
        if dispatch and terminal.process is Process.ENDING and ending and ending.code == "cancelled":
            endings.cancelled(decision, dispatch)
        else:
            decision.record(
                r.TerminalEnding(**decision.about(terminal), reason=TROUBLE, detail=result.detail)
            )
    elif result:
        decision.record(
            r.WorkspaceCommitted(
                terminal=terminal.name,
                dispatch_id=out.dispatch_id,
                attempt=out.attempt,
                branch=out.branch,
                commit=result.commit,
                diff=result.diff,
                kept=result.kept,
                rescued_branch=result.rescued_branch,
            )
        )


def tidy(decision: Decision, terminal: Terminal) -> None:
    """Commit the work of a dispatch that has left the terminal without an ending, as a held one does."""
    if terminal.checked_out and not terminal.dispatch_id and terminal.process is Process.READY:
        commit(decision, terminal)
