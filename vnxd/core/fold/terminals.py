"""How receipts change a terminal: its process, its session and its rotation."""

from vnxd.core import receipts as r
from vnxd.core.fold import dispatches
from vnxd.core.fold.routing import TerminalStep, by_receipt, only
from vnxd.core.lifecycle import PROCESS, ROTATION, DispatchState, Phase
from vnxd.core.model.actor import Actor
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.inbox import ask_id
from vnxd.core.model.need import Need
from vnxd.core.model.terminal import Block, Prompt, PromptRefusals, Purpose, Rotation, Session, Terminal
from vnxd.core.reasons import Cause, OtherSpend, Reason, aftermath


def open_for_child(fleet: Fleet, dispatch: Dispatch, receipt: r.DispatchAssigned) -> None:
    """Add a terminal for a child. It may wait long with its session open, so it takes none of a lane's."""
    if dispatch.parent_id and (name := receipt.terminal):
        fleet.terminals.setdefault(name, Terminal(name=name)).parent_id = dispatch.parent_id


def _leave_out_of_timeout(fleet: Fleet, terminal: Terminal, since: float, until: float) -> None:
    """Note a time in which the terminal's dispatch could not run. Time in checks is left out elsewhere."""
    dispatch = fleet.dispatches.get(terminal.dispatch_id or "")
    if dispatch and dispatch.attempt.started_at is not None and not dispatch.checking:
        dispatch.attempt.blocked_seconds += max(0.0, until - max(since, dispatch.attempt.started_at))


def _end_wait(fleet: Fleet, terminal: Terminal, at: float) -> None:
    """Leave out of the timeout what an ending agent has spent limited, waiting for a person, or parking."""
    blocked = terminal.block.since if terminal.block else None
    if terminal.alive and (starts := [each for each in (blocked, terminal.parking_since) if each]):
        _leave_out_of_timeout(fleet, terminal, min(starts), at)


def _note_ending(terminal: Terminal, reason: Reason, actor: Actor | None = None) -> None:
    terminal.ending, terminal.ended_by = reason, actor
    if not aftermath(reason).stays_limited:
        terminal.block = None


@by_receipt
def _apply_to_process(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    match receipt:
        case r.TerminalLaunched():
            terminal.provider, terminal.launch, terminal.launched_at = receipt.provider, fleet.seq, at
            terminal.model, terminal.worktree, terminal.arm = receipt.model, receipt.worktree, receipt.arm
            terminal.session = terminal.block = None
        case r.TerminalEnding():
            _end_wait(fleet, terminal, at)
            _note_ending(terminal, receipt.why, receipt.actor)
        case r.LedgerDamageAccepted():
            _note_ending(terminal, receipt.why, receipt.actor)
        case r.TerminalCrashed():
            _end_wait(fleet, terminal, at)
            _note_ending(terminal, receipt.why)
            terminal.crashes, terminal.not_before = receipt.crashes, at + receipt.retry_in_seconds
        case r.RotationStarted(method="respawn") | r.ValidationFailed():
            _note_ending(terminal, Reason(Cause.ROTATION))
        case r.RotationFailed() if terminal.alive:
            _note_ending(terminal, receipt.why)
        case r.TerminalStopped() if not terminal.dispatch_id or terminal.rotation:
            terminal.prompt = None
        case r.TerminalDown():
            terminal.ending, terminal.prompt = receipt.why, None
            terminal.not_before = at + receipt.retry_in_seconds
        case r.TerminalReset():
            terminal.crashes, terminal.not_before, terminal.ending, terminal.block = 0, 0.0, None, None
        case r.DispatchingPaused() | r.DispatchingResumed():
            terminal.paused = isinstance(receipt, r.DispatchingPaused)


@only(*(edge.receipt for edge in PROCESS.edges))
def _change_process(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    terminal.process = PROCESS.after(terminal.process, receipt)


@by_receipt
def _follow_dispatch(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    session = terminal.session
    match receipt:
        case r.DispatchStarted() | r.DispatchContinued() if session:
            session.prompted_by_person, session.unconfirmed_turns = False, 0
        case r.WorkspaceCommitted():
            terminal.checked_out = None
        case r.WorkspaceRemoved():
            terminal.parent_id = terminal.review_branch = None


@by_receipt
def _apply_to_session(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    session, dispatch = terminal.session, fleet.dispatches.get(terminal.dispatch_id or "")
    match receipt:
        case r.SessionStarted():
            terminal.session = Session(
                id=receipt.session_id,
                transcript_path=receipt.transcript_path,
                started_at=at,
                seq=fleet.seq,
                rotated=terminal.rotation is not None,
            )
            terminal.rotation_requested = False
            # Only a dispatch that no session has taken yet is still worth saying to the new one.
            untaken = dispatch is not None and dispatch.state is not DispatchState.RUNNING
            if not (untaken and terminal.prompted(Purpose.DISPATCH)):
                terminal.prompt = None
        case r.TerminalWaiting():
            terminal.block = Block("waiting", receipt.why, at, ask_id=ask_id(fleet.seq))
        case r.TerminalLimited():
            terminal.block = Block("limited", receipt.why, at, at + receipt.retry_in_seconds)
            terminal.refusals, terminal.refused_for = receipt.refusals, receipt.reason
            terminal.limited_until = at + receipt.retry_in_seconds
        case r.TerminalResumed():
            if terminal.block:
                _leave_out_of_timeout(fleet, terminal, terminal.block.since, terminal.parking_since or at)
            terminal.block = None
            if receipt.prompted:
                _prompt_again(fleet, terminal)
        case r.TurnUnconfirmed() if session:
            session.unconfirmed_turns += 1
            _prompt_again(fleet, terminal)
        case r.TranscriptMoved() if session:
            session.transcript_path = receipt.transcript_path
        case r.UsageRecorded(reason=OtherSpend.OUTSIDE_DISPATCH) if session:
            session.prompted_by_person = True
        case r.PromptRefused(retry_in_seconds=delay) if terminal.prompt:
            refusals = PromptRefusals(receipt.refusals, receipt.why, None if delay is None else at + delay)
            terminal.prompt = Prompt(terminal.prompt.purpose, fleet.seq, refusals)
        case r.RotationRequested():
            terminal.rotation_requested, terminal.rotation_requested_by = True, receipt.actor
        case r.RotationDeferred() if session:
            session.deferred = receipt.reason
        case r.BootstrapSent():
            terminal.prompt = Prompt(Purpose.BOOTSTRAP, fleet.seq)
        case r.BootstrapAcknowledged() if session:
            terminal.prompt = terminal.undelivered_handover = None
            session.has_rules = True


def _prompt_again(fleet: Fleet, terminal: Terminal) -> None:
    if terminal.prompt:
        purpose = terminal.prompt.purpose
        at_work = purpose in (Purpose.DISPATCH, Purpose.FIX, Purpose.MORE, Purpose.TELL)
        terminal.prompt = Prompt(Purpose.RESUME if at_work else purpose, fleet.seq)


@only(r.HandoverRequested)
def _begin_rotation(fleet: Fleet, terminal: Terminal, receipt: r.HandoverRequested, at: float) -> None:
    dispatch = fleet.dispatches.get(terminal.dispatch_id or "")
    gate_path = terminal.session.gate_path if terminal.session else None
    terminal.rotation = Rotation(
        id=receipt.rotation_id,
        phase=Phase.NONE,
        need=Need(receipt.urgency, receipt.reason, receipt.detail or ""),
        requested_at=at,
        handover_path=receipt.handover_path,
        earlier_path=dispatch.attempt.handover_path if dispatch else gate_path,
        context_tokens=receipt.context_tokens,
        first_session_id=receipt.session_id,
        replaced_session_id=receipt.session_id,
        cache_expiring=receipt.cache_expiring,
    )
    if receipt.via == "prompt":
        terminal.prompt = Prompt(Purpose.HANDOVER, fleet.seq)


def _follow_rotation(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    rotation = terminal.rotation
    if rotation and (receipt.rotation_id == rotation.id or isinstance(receipt, r.LedgerDamageAccepted)):
        _apply_to_rotation(fleet, terminal, rotation, receipt, at)
        rotation.phase = ROTATION.after(rotation.phase, receipt)
        terminal.rotation = None if rotation.phase is Phase.NONE else rotation


def _apply_to_rotation(
    fleet: Fleet, terminal: Terminal, rotation: Rotation, receipt: r.Receipt, at: float
) -> None:
    dispatch = fleet.dispatches.get(terminal.dispatch_id or "")
    match receipt:
        case r.HandoverRepeated():
            terminal.prompt = Prompt(Purpose.HANDOVER, fleet.seq)
            rotation.asked_to_mend |= receipt.reason == "incomplete"
            rotation.missing_sections = receipt.missing_sections
        case r.HandoverAccepted():
            rotation.handover_source, terminal.prompt = receipt.handover_source, None
            rotation.rot_pct, rotation.coverage = receipt.rot_pct, receipt.handover_coverage
            rotation.cut_short = rotation.handover_may_be_stale = receipt.reason is not None
            rotation.handover_sha256 = receipt.body_sha256
            if not terminal.dispatch_id:
                terminal.undelivered_handover = receipt.handover_path
        case r.UsageRecorded() if rotation.handover_sha256 is not None:
            rotation.handover_may_be_stale = True
        case r.HandoverAmended():
            rotation.handover_sha256 = receipt.body_sha256
        case r.RotationCancelled():
            if dispatch and rotation.handover_may_be_stale and receipt.reason is Cause.SESSION_CLEARED:
                session = dispatches.interrupted(fleet, terminal, Cause.ROTATION_INTERRUPTED, at)
                dispatch.attempt.interrupted_session = session  # So that the handover is made again.
            if not terminal.dispatch_id:
                terminal.prompt = None
            if terminal.ready:
                terminal.undelivered_handover = None
        case r.RotationStarted():
            rotation.method, rotation.started_at, rotation.attempt_at = receipt.method, at, at
            if receipt.method == "clear":
                terminal.prompt = Prompt(Purpose.CLEAR, fleet.seq)
        case r.TerminalEnding(reason=Cause.CLEAR_UNCONFIRMED):
            rotation.method, rotation.attempt_at = "respawn", at
        case r.PromptRefused() | r.TerminalStopped(reason=Cause.CLI_UNAVAILABLE):
            rotation.attempt_at = at  # That wait does not count towards the validation's timeout.
        case r.RotationPaused() | r.RotationResumed():
            rotation.paused, rotation.attempt_at = isinstance(receipt, r.RotationPaused), at
        case r.BootstrapSent():
            rotation.token = receipt.token
        case r.ValidationFailed():
            rotation.failures += 1
            rotation.method, rotation.attempt_at = "respawn", at
            rotation.replaced_session_id = receipt.session_id
        case r.RotationCompleted():
            fleet.rotated_at = at
            bootstrapped = rotation.phase is Phase.VALIDATING and not terminal.given_up_prompt()
            terminal.prompt = Prompt(Purpose.DISPATCH, fleet.seq) if terminal.dispatch_id else None
            if bootstrapped and terminal.session:
                terminal.session.has_rules, terminal.undelivered_handover = True, None
                terminal.session.handover_path = rotation.handover_path
        case r.RotationFailed():
            terminal.prompt, fleet.rotated_at = None, at


STEPS: tuple[TerminalStep, ...] = (
    _apply_to_process,
    _change_process,
    _follow_dispatch,
    _apply_to_session,
    _begin_rotation,
    _follow_rotation,
)
