"""How receipts change a dispatch."""

from typing import assert_never

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.fold import dependencies
from vnxd.core.fold.routing import by_receipt, named_by, only
from vnxd.core.lifecycle import DISPATCH, DispatchState
from vnxd.core.model import dispatch as model
from vnxd.core.model.dispatch import Attempt, Branch, Dispatch, InterruptedSession
from vnxd.core.model.fleet import Finished, Fleet
from vnxd.core.model.inbox import ask_id
from vnxd.core.model.terminal import Prompt, Purpose, Terminal
from vnxd.core.model.values import Spend
from vnxd.core.reasons import Cause, Placing

RECENT_DISPATCHES = 20
GROWTH_SAMPLES = 50
GROWTH_TYPES = 200


def create(
    fleet: Fleet,
    spec: r.DispatchQueued | r.DispatchRetried | r.ForkBranchOpened | r.ReviewOpened | r.RepairOpened,
    at: float,
) -> Dispatch:
    dispatch = fleet.dispatches[spec.dispatch_id] = Dispatch(
        spec=spec,
        seq=fleet.seq,
        queued_at=at,
        status=model.Queued(),
        attempt=Attempt(number=spec.attempt or 1, handover_path=spec.handover_path),
        after=list(spec.predecessors),
        words=list(spec.words),
    )
    change_state(fleet, dispatch, None, spec, at)
    if isinstance(spec, r.DispatchRetried) and spec.branch and spec.base_commit:
        dispatch.branch = Branch(name=spec.branch, base_commit=spec.base_commit)
        for terminal in fleet.terminals.values():  # If its last commit failed, its work is still there.
            if terminal.checked_out and terminal.checked_out.dispatch_id == dispatch.id:
                dispatch.branch.terminal = terminal.name
    if dispatch.is_parent and dispatch.id not in fleet.parents:
        fleet.parents.append(dispatch.id)
    return dispatch


@by_receipt
def follow_attempt(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    attempt = dispatch.attempt
    match receipt:
        case r.DispatchFailed(final=False):
            dispatch.attempt, dispatch.queued_at = Attempt(number=attempt.number + 1), at
        case r.DispatchEnded():
            _remember_ending(fleet, dispatch, terminal, receipt)
        case r.HandoverAccepted():
            attempt.handover_path, attempt.interrupted_session = receipt.handover_path, None
        case r.DispatchRequeued() | r.DispatchHeld():
            _set_aside(fleet, dispatch, terminal, receipt, at)
        case r.DispatchEdited():
            _edit(fleet, dispatch, receipt)
        case r.BudgetExceeded():
            attempt.over_budget = True
        case r.DispatchReleased():
            if dispatch.held and dispatch.held.code is Cause.DISPATCH_BUDGET:
                dispatch.budget_spent, attempt.over_budget = Spend(), False
            attempt.interruptions = 0
        case r.ClaimLost():
            dispatch.claim_lost = receipt.why
        case r.DispatchReporting():
            dependencies.forget(fleet, dispatch)
            attempt.interrupted_session = None
            if terminal and receipt.outcome == "completed":
                terminal.crashes = 0


def _edit(fleet: Fleet, dispatch: Dispatch, receipt: r.DispatchEdited) -> None:
    changed = {name: value for name in r.EDITABLE if (value := getattr(receipt, name)) is not None}
    dispatch.spec = replace(dispatch.spec, **changed)
    if receipt.predecessors is not None:
        dependencies.forget(fleet, dispatch)
        dispatch.after = list(receipt.predecessors)
        dependencies.link(fleet, dispatch)


@only(*(edge.receipt for edge in DISPATCH.edges))
def change_state(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    """Move the dispatch along the receipt's edge of the lifecycle, if it has one. Nothing else moves it."""
    if not (edge := DISPATCH.edge(receipt)):
        return
    if dispatch.checking and dispatch.attempt.started:
        dispatch.attempt.blocked_seconds += at - dispatch.checking.since
    if status := _status(fleet, dispatch, terminal, receipt, edge.target, at):
        dispatch.status = status
    else:
        del fleet.dispatches[dispatch.id]
    if terminal and terminal.dispatch_id == dispatch.id and not isinstance(status, model.OnTerminal):
        terminal.dispatch_id = terminal.prompt = None


def _status(
    fleet: Fleet,
    dispatch: Dispatch,
    terminal: Terminal | None,
    receipt: r.Receipt,
    state: DispatchState,
    at: float,
) -> model.Status | None:
    """Build the data of the state that the receipt leads to, or None if the dispatch has ended."""
    name, before = terminal.name if terminal else dispatch.terminal, dispatch.status
    accepted = isinstance(before, model.Queued | model.Delivering) and before.accepted
    match state:
        case DispatchState.QUEUED:
            if isinstance(receipt, r.DispatchReleased):
                return model.Queued(receipt.done or dispatch.attempt.unreviewed is not None)
            return model.Queued(accepted)
        case DispatchState.HELD:
            question = receipt.question if isinstance(receipt, r.DispatchHeld) else None
            return model.Held(receipt.why, ask_id(fleet.seq), name, question)
        case DispatchState.DELIVERING:
            return model.Delivering(name, accepted)
        case DispatchState.RUNNING:
            return model.Running(name)
        case DispatchState.SUSPENDED:
            return model.Suspended(name)
        case DispatchState.CHECKING:
            assert isinstance(receipt, r.DispatchChecking)
            worked_here = terminal if not accepted else None
            session = interrupted(fleet, worked_here, Cause.CHECKS_FAILED, at) if worked_here else None
            return model.Checking(name, seq=fleet.seq, since=at, said=receipt, session=session)
        case DispatchState.REPORTING:
            assert isinstance(receipt, r.DispatchReporting)
            return model.Reporting(receipt)
        case (
            DispatchState.COMPLETED
            | DispatchState.FAILED
            | DispatchState.CANCELLED
            | DispatchState.SUPERSEDED
            | DispatchState.CLOSED
        ):
            return None
        case _:
            assert_never(state)


def _apply_on_terminal(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal, receipt: r.Receipt, at: float
) -> None:
    attempt, status = dispatch.attempt, dispatch.status
    match receipt:
        case r.DispatchAssigned():
            terminal.dispatch_id = dispatch.id
            terminal.prompt, terminal.assigned_seq = Prompt(Purpose.DISPATCH, fleet.seq), fleet.seq
            fleet.overtakes = 0 if receipt.reason is Placing.STARVING else fleet.overtakes + 1
            if attempt.started:
                attempt.blocked_seconds += at - dispatch.queued_at
            if group := fleet.group_of(dispatch):
                group.terminal, terminal.group = terminal.name, dispatch.spec.group
        case r.WorkspacePrepared():
            terminal.checked_out = receipt
            dispatch.branch = Branch(
                name=receipt.branch,
                base_commit=receipt.base_commit,
                merge=receipt.merge,
                base_branch=receipt.base_branch,
                terminal=terminal.name,
            )
        case r.WorkspaceCommitted() if dispatch.branch:
            dispatch.branch.terminal, dispatch.branch.commit = None, receipt.commit
            dispatch.branch.diff, dispatch.branch.kept = receipt.diff, receipt.kept
        case r.DispatchStarted() | r.DispatchContinued() if terminal.session:
            session = terminal.session
            session.used, session.has_rules, session.type = True, True, dispatch.spec.type
            session.gave_no_result = False
            session.transcript_path = session.transcript_path or receipt.transcript_path
            terminal.undelivered_handover, attempt.provider = None, terminal.provider
            attempt.start_context_tokens = receipt.context_tokens
            if not attempt.started:
                attempt.started_at = at
        case r.ResultRequested() if isinstance(status, model.Running):
            status.result_request, terminal.prompt = receipt, Prompt(Purpose.RESULT, fleet.seq)
        case r.DispatchHeld(reason=Cause.NO_RESULT) if terminal.session:
            terminal.session.gave_no_result = True
        case r.DispatchSuspended():
            terminal.prompt, attempt.growth_tokens = None, receipt.context_growth_tokens
            attempt.interrupted_session = interrupted(fleet, terminal, Cause.ROTATION_INTERRUPTED, at)


@only(*named_by(_apply_on_terminal))
def follow_terminal(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    if terminal:
        _apply_on_terminal(fleet, dispatch, terminal, receipt, at)


@by_receipt
def follow_checks(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    checking = dispatch.checking if terminal else None
    match receipt:
        case r.DispatchChecking() if terminal:
            terminal.prompt, dispatch.failing = None, ()
        case (
            r.CheckPassed()
            | r.CheckFailed()
            | r.CheckError()
            | r.ProtectedTestsFailed()
            | r.GovernanceViolation()
        ) if checking:
            checking.results.append(receipt)
            if isinstance(receipt, r.CheckFailed):
                dispatch.failing += (receipt,)
        case r.MergeResolved() | r.MergeRefused() if checking:
            checking.merge = receipt
            dispatch.merge_refusal = receipt if isinstance(receipt, r.MergeRefused) else None
        case r.FixRequested() if terminal:
            dispatch.attempt.fixes, terminal.prompt = receipt.fix, Prompt(Purpose.FIX, fleet.seq)


def _set_aside(
    fleet: Fleet,
    dispatch: Dispatch,
    terminal: Terminal | None,
    receipt: r.DispatchRequeued | r.DispatchHeld,
    at: float,
) -> None:
    """Note what a dispatch that leaves its terminal unfinished needs in order to go on."""
    attempt, dispatch.queued_at = dispatch.attempt, at
    if dispatch.checking:  # Its session is gone, so the fix is another's to make.
        attempt.interrupted_session, attempt.growth_tokens = dispatch.checking.session, None
        attempt.fixes += receipt.reason is not Cause.TOLD and not attempt.unreviewed
    elif terminal and dispatch.state is DispatchState.RUNNING:
        attempt.interrupted_session, attempt.growth_tokens = (
            interrupted(fleet, terminal, receipt.reason, at),
            None,
        )
    if isinstance(receipt, r.DispatchHeld):
        attempt.conflicted |= receipt.reason is Cause.MERGE_CONFLICT
        if not (dispatch.review or dispatch.repair):  # What it works for is held in its place.
            fleet.news = [*fleet.news, _finished(fleet, dispatch, receipt)][-RECENT_DISPATCHES:]
    else:
        attempt.interruptions += receipt.interrupted


def interrupted(fleet: Fleet, terminal: Terminal, reason: Cause, at: float) -> InterruptedSession | None:
    """Describe the terminal's session, so that a handover can be made of it after it is gone."""
    if not terminal.session:
        return None
    rotation = terminal.rotation if reason is Cause.ROTATION_INTERRUPTED else None
    return InterruptedSession(
        terminal=terminal.name,
        provider=terminal.provider,
        session_id=terminal.session.id,
        transcript_path=terminal.session.transcript_path,
        reason=reason,
        seq=fleet.seq,
        at=at,
        handover_path=rotation.handover_path if rotation else None,
    )


def _finished(fleet: Fleet, dispatch: Dispatch, receipt: r.Receipt) -> Finished:
    state, branch = DISPATCH.after(dispatch.state, receipt), dispatch.branch.name if dispatch.branch else None
    return Finished(
        dispatch.id,
        state,
        receipt.terminal,
        dispatch.spec.title,
        receipt.detail or "",
        fleet.seq,
        branch,
        receipt.verdict if isinstance(receipt, r.Result) else None,
    )


def _remember_ending(
    fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.DispatchEnded
) -> None:
    """Tell its dependents and T0 how it ended, and learn how much context its type takes."""
    if dispatch.id in fleet.parents:
        fleet.parents.remove(dispatch.id)
    finished = _finished(fleet, dispatch, receipt)
    dependencies.leave(fleet, dispatch, finished.state, receipt)
    fleet.recent = [*fleet.recent, finished][-RECENT_DISPATCHES:]
    fleet.news = [*fleet.news, finished][-RECENT_DISPATCHES:]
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
