"""A terminal's worktree: each dispatch's branch is checked out before it, and committed after it.

When git fails, the terminal's breaker trips. The worktree then stays as it is, and no other dispatch
runs into it.
"""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings, merges
from vnxd.core.effects import CommitWorkspace, PrepareWorkspace, RemoveWorkspace
from vnxd.core.landing import repair_work
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Reason


def unprepared(state: State, terminal: Terminal) -> bool:
    """Return whether the terminal has a dispatch whose branch is still to be checked out."""
    dispatch = state.dispatch(terminal) if terminal.worktree and not terminal.checked_out else None
    return dispatch is not None and dispatch.state is DispatchState.DELIVERING


def prepare(decision: Decision, terminal: Terminal) -> None:
    """Check out the dispatch's branch, or hold the dispatch if that needs a person."""
    state, dispatch = decision.state, decision.state.dispatch(terminal)
    if not (dispatch and terminal.prompt and terminal.ready and unprepared(state, terminal)):
        return
    if dispatch.repair and not state.fleet.merge_queue.mended_by(dispatch):
        return  # It has nothing to merge, and is about to be ended.
    group, spec = state.fleet.group_of(dispatch), dispatch.spec
    result = decision.run_job(
        PrepareWorkspace(
            terminal=terminal.name,
            dispatch_id=dispatch.id,
            ref=terminal.prompt.ref,
            branch=dispatch.branch.name if dispatch.branch else None,
            base_commit=dispatch.branch.base_commit if dispatch.branch else None,
            predecessors=(*([group.last] if group and group.last else []), *dispatch.after),
            conflicted=dispatch.attempt.conflicted,
            catch_up=spec.is_retry and not dispatch.attempt.started,
            start=spec.start,
            base=spec.base,
            from_landed=state.policy.land.auto,
            sides=repair_work.sides(state, dispatch),
            resolves_conflicts=not dispatch.parent_id,  # A fork scores its start before any agent works.
        )
    )
    if isinstance(result, Reason) and result.code is Cause.WORKSPACE_ERROR:
        decision.end_agent(terminal, result.code, result.detail)
    elif isinstance(result, Reason):
        decision.hold(terminal, result)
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
                merge=result.merge,
            )
        )


def commit_job(state: State, terminal: Terminal, snapshot: int | None = None) -> CommitWorkspace:
    """Build the job that commits what is checked out in the terminal's worktree."""
    out = terminal.checked_out
    assert out
    owner = state.fleet.dispatches.get(out.dispatch_id or "")
    return CommitWorkspace(
        terminal=terminal.name,
        launch=terminal.launch,
        dispatch_id=out.dispatch_id or "",
        branch=out.branch,
        base_commit=out.base_commit,
        snapshot=snapshot,
        title=owner.spec.title if owner else "",
        merge_resolved=bool(owner and merges.may_be_concluded(owner)),
    )


def commit(decision: Decision, terminal: Terminal) -> None:
    """Commit the work in the terminal's worktree, and let go of its branch."""
    out, dispatch = terminal.checked_out, decision.state.dispatch(terminal)
    result = decision.run_job(commit_job(decision.state, terminal))
    if isinstance(result, Reason) and dispatch and terminal.ending_for(Cause.CANCELLED):
        endings.record_cancellation(decision, dispatch)
    elif isinstance(result, Reason):
        decision.end_agent(terminal, Cause.WORKSPACE_ERROR, result.detail)
    elif result and out:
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


def commit_unfinished(decision: Decision, terminal: Terminal) -> None:
    """Commit the work of a dispatch that has left the terminal without an ending, as a held one does."""
    if terminal.checked_out and not terminal.dispatch_id and terminal.ready:
        commit(decision, terminal)


def remove_childs_worktree(decision: Decision, terminal: Terminal) -> None:
    """Remove the worktree that a child has left, so that the next finds nothing of it, ignored or not."""
    if not terminal.parent_id or not terminal.gone or terminal.dispatch_id or terminal.checked_out:
        return
    result = decision.run_job(RemoveWorkspace(terminal.name, terminal.launch, terminal.review_branch))
    if isinstance(result, Reason):
        decision.record(r.WorkspaceRemoved(terminal=terminal.name, detail=result.detail))
    elif result:
        rescued, aside = result.rescued_branch, result.set_aside
        decision.record(r.WorkspaceRemoved(terminal=terminal.name, rescued_branch=rescued, set_aside=aside))
