"""How receipts change a dispatch."""

from vnxd.core import receipts as r
from vnxd.core.fold import dependencies
from vnxd.core.lifecycle import DISPATCH, DispatchState
from vnxd.core.model.fleet import (
    Branch,
    Checking,
    Dispatch,
    Finished,
    Fleet,
    InterruptedSession,
    Prompt,
    Purpose,
    Terminal,
)
from vnxd.core.model.values import Reason, Spend

RECENT_DISPATCHES = 20
GROWTH_SAMPLES = 50
GROWTH_TYPES = 200
HOLD = Reason("hold", "it was queued with `hold: true`")
SUSPENDED = "rotation_interrupted"


def opened(
    fleet: Fleet, receipt: r.DispatchQueued | r.DispatchRetried | r.ForkBranchOpened, at: float
) -> Dispatch:
    dispatch = fleet.dispatches[receipt.dispatch_id] = Dispatch(
        spec=receipt,
        seq=fleet.seq,
        queued_at=at,
        state=DispatchState.HELD if receipt.hold else DispatchState.QUEUED,
        attempt=receipt.attempt or 1,
        held=HOLD if receipt.hold else None,
        after=list(receipt.predecessors),
        handover_path=receipt.handover_path,
    )
    if isinstance(receipt, r.DispatchRetried) and receipt.branch and receipt.base_commit:
        dispatch.branch = Branch(name=receipt.branch, base_commit=receipt.base_commit)
        for terminal in fleet.terminals.values():  # If its last commit failed, its work is still there.
            if terminal.checked_out and terminal.checked_out.dispatch_id == dispatch.id:
                dispatch.branch.terminal = terminal.name
    if receipt.fork and dispatch.id not in fleet.forks:
        fleet.forks.append(dispatch.id)
    return dispatch


def apply(fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float) -> None:
    before = dispatch.state
    dispatch.state = DISPATCH.after(before, receipt)
    if terminal:
        _on_terminal(fleet, dispatch, terminal, receipt, at)
        _checks(fleet, dispatch, terminal, receipt, at)
    match receipt:
        case r.HandoverAccepted():
            dispatch.handover_path, dispatch.remains = receipt.handover_path, None
        case r.DispatchRequeued() | r.DispatchHeld():
            _set_aside(fleet, dispatch, terminal, receipt, before, at)
        case r.BudgetExceeded():
            dispatch.over_budget = True
        case r.DispatchReleased():
            if dispatch.held and dispatch.held.code == "dispatch_budget":
                dispatch.budget_spent, dispatch.over_budget = Spend(), False
            dispatch.held, dispatch.interruptions, dispatch.accepted = None, 0, receipt.done
            dispatch.message = receipt.detail or dispatch.message
        case r.DispatchFailed(final=False):
            detach(dispatch, terminal)
            fleet.dispatches[dispatch.id] = Dispatch(
                spec=dispatch.spec,
                seq=dispatch.seq,
                queued_at=at,
                state=DispatchState.QUEUED,
                attempt=dispatch.attempt + 1,
                message=dispatch.message,
                after=dispatch.after,
                failing=dispatch.failing,
                branch=dispatch.branch,
                usage=dispatch.usage,
                budget_spent=dispatch.budget_spent,
                lost=dispatch.lost,
            )
        case r.ClaimLost():
            dispatch.lost = receipt.why
        case r.DispatchReporting():
            detach(dispatch, terminal)
            dependencies.forget(fleet, dispatch)
            dispatch.report, dispatch.checking, dispatch.remains, dispatch.held = receipt, None, None, None
            if terminal and receipt.outcome == "completed":
                terminal.crashes = 0
        case r.DispatchEnded():
            detach(dispatch, terminal)
            _finish(fleet, dispatch, terminal, receipt)


def _on_terminal(fleet: Fleet, dispatch: Dispatch, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    match receipt:
        case r.DispatchAssigned():
            dispatch.terminal, terminal.dispatch_id = terminal.name, dispatch.id
            terminal.prompt, terminal.assigned_seq = Prompt(Purpose.DISPATCH, fleet.seq), fleet.seq
            fleet.overtakes = 0 if receipt.reason == "starving" else fleet.overtakes + 1
            if dispatch.started_at is not None:
                dispatch.blocked_seconds += at - dispatch.queued_at
            if group := fleet.groups.get(dispatch.spec.group or ""):
                group.terminal, terminal.group = terminal.name, dispatch.spec.group
        case r.WorkspacePrepared():
            terminal.checked_out = receipt
            dispatch.branch = Branch(
                name=receipt.branch, base_commit=receipt.base_commit, terminal=terminal.name
            )
        case r.WorkspaceCommitted() if dispatch.branch:
            dispatch.branch.terminal, dispatch.branch.commit = None, receipt.commit
            dispatch.branch.diff, dispatch.branch.kept = receipt.diff, receipt.kept
        case r.DispatchStarted() | r.DispatchContinued() if terminal.session:
            session = terminal.session
            session.used, session.has_rules, session.type = True, True, dispatch.spec.type
            session.transcript_path = session.transcript_path or receipt.transcript_path
            terminal.background_path, dispatch.provider = None, terminal.provider
            dispatch.asked_for_result = dispatch.waited_for_background = False
            dispatch.start_context_tokens = receipt.context_tokens
            if dispatch.started_at is None:
                dispatch.started_at = at
        case r.ResultRequested():
            dispatch.asked_for_result, terminal.prompt = True, Prompt(Purpose.RESULT, fleet.seq)
            dispatch.waited_for_background = receipt.reason == "background_timeout"
        case r.DispatchSuspended():
            terminal.prompt, dispatch.growth_tokens = None, receipt.context_growth_tokens
            dispatch.remains = remains(terminal, SUSPENDED, fleet.seq, at)


def _checks(fleet: Fleet, dispatch: Dispatch, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    match receipt:
        case r.DispatchChecking():
            session = None if dispatch.accepted else remains(terminal, "checks_failed", fleet.seq, at)
            dispatch.checking = Checking(seq=fleet.seq, said=receipt, session=session)
            terminal.prompt, dispatch.failing, dispatch.accepted = None, (), False
        case r.CheckPassed() | r.CheckFailed() | r.CheckError() | r.GovernanceViolation() if (
            dispatch.checking
        ):
            dispatch.checking.results.append(receipt)
            dispatch.blocked_seconds += (
                0 if dispatch.fork_id else receipt.duration_seconds
            )  # Its wait covers it.
            if isinstance(receipt, r.CheckFailed):
                dispatch.failing += (receipt,)
        case r.FixRequested():
            dispatch.checking, dispatch.fixes, dispatch.asked_for_result = None, receipt.fix, False
            dispatch.waited_for_background = False
            terminal.prompt = Prompt(Purpose.FIX, fleet.seq)


def _set_aside(
    fleet: Fleet,
    dispatch: Dispatch,
    terminal: Terminal | None,
    receipt: r.DispatchRequeued | r.DispatchHeld,
    before: DispatchState,
    at: float,
) -> None:
    if dispatch.checking:  # Its session is gone, so the fix is another's to make.
        dispatch.remains, dispatch.growth_tokens, dispatch.checking = dispatch.checking.session, None, None
        dispatch.fixes += 1
    elif terminal and before is DispatchState.RUNNING:
        dispatch.remains, dispatch.growth_tokens = remains(terminal, receipt.reason, fleet.seq, at), None
    if isinstance(receipt, r.DispatchHeld):
        dispatch.held = receipt.why
        dispatch.conflicted |= receipt.reason == "merge_conflict"
        fleet.news = [*fleet.news, _told(fleet, dispatch, receipt)][-RECENT_DISPATCHES:]
    else:
        dispatch.interruptions += receipt.interrupted
    dispatch.queued_at = at
    detach(dispatch, terminal)


def _told(fleet: Fleet, dispatch: Dispatch, receipt: r.Receipt) -> Finished:
    branch = dispatch.branch.name if dispatch.branch else None
    summary = receipt.detail or ""
    return Finished(
        dispatch.id, dispatch.state, receipt.terminal, dispatch.spec.title, summary, fleet.seq, branch
    )


def remains(terminal: Terminal, reason: str, seq: int, at: float) -> InterruptedSession | None:
    if not terminal.session:
        return None
    return InterruptedSession(
        terminal=terminal.name,
        provider=terminal.provider,
        session_id=terminal.session.id,
        transcript_path=terminal.session.transcript_path,
        reason=reason,
        seq=seq,
        at=at,
        handover_path=terminal.rotation.handover_path if terminal.rotation and reason == SUSPENDED else None,
    )


def detach(dispatch: Dispatch, terminal: Terminal | None) -> None:
    dispatch.terminal = None
    if terminal and terminal.dispatch_id == dispatch.id:
        terminal.dispatch_id = terminal.prompt = None


def _finish(fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.DispatchEnded) -> None:
    del fleet.dispatches[dispatch.id]
    if dispatch.id in fleet.forks:
        fleet.forks.remove(dispatch.id)
    dependencies.leave(fleet, dispatch, receipt)
    told = _told(fleet, dispatch, receipt)
    fleet.recent = [*fleet.recent, told][-RECENT_DISPATCHES:]
    fleet.news = [*fleet.news, told][-RECENT_DISPATCHES:]
    if not isinstance(receipt, r.DispatchCompleted):
        return
    if terminal:
        terminal.crashes = 0
    if receipt.context_growth_tokens is not None:
        kind = dispatch.spec.type or ""
        samples = [*fleet.growth_tokens.pop(kind, []), receipt.context_growth_tokens]
        fleet.growth_tokens[kind] = samples[-GROWTH_SAMPLES:]
        if len(fleet.growth_tokens) > GROWTH_TYPES:
            del fleet.growth_tokens[next(iter(fleet.growth_tokens))]
