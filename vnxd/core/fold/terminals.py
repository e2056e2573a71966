"""How receipts change a terminal: its process, its session and its rotation."""

from vnxd.core import receipts as r
from vnxd.core.fold import dispatches
from vnxd.core.lifecycle import PROCESS, ROTATION, DispatchState, Phase, Process
from vnxd.core.model.fleet import Block, Fleet, Prompt, Purpose, Rotation, Session, Terminal
from vnxd.core.model.values import Reason

REFUSED = ("usage_limit", "api_error", "failover")
"""A terminal that is ended for one of these stays limited, without a process, until it may try again."""


def apply(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    _process(fleet, terminal, receipt, at)
    _session(fleet, terminal, receipt, at)
    _rotation(fleet, terminal, receipt, at)


def end(terminal: Terminal, reason: Reason) -> None:
    terminal.process, terminal.ending = Process.ENDING, reason
    if reason.code not in REFUSED:
        terminal.block = None


def _process(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    terminal.process = PROCESS.after(terminal.process, receipt)
    match receipt:
        case r.TerminalLaunched():
            terminal.provider, terminal.launch, terminal.launched_at = receipt.provider, fleet.seq, at
            terminal.model, terminal.worktree, terminal.session = receipt.model, receipt.worktree, None
            terminal.block = None
        case r.TerminalEnding():
            end(terminal, receipt.why)
        case r.TerminalCrashed():
            end(terminal, receipt.why)
            terminal.crashes, terminal.not_before = receipt.crashes, at + receipt.retry_in_seconds
        case r.TerminalStopped() if not terminal.dispatch_id or terminal.rotation:
            terminal.prompt = None
        case r.TerminalDown():
            terminal.ending, terminal.prompt = receipt.why, None
            terminal.not_before = at + receipt.retry_in_seconds
        case r.WorkspaceCommitted():
            terminal.checked_out = None
        case r.WorkspaceRemoved():
            terminal.parent_id = None
        case r.TerminalReset():
            terminal.crashes, terminal.not_before, terminal.ending, terminal.block = 0, 0.0, None, None
        case r.DispatchingPaused() | r.DispatchingResumed():
            terminal.paused = isinstance(receipt, r.DispatchingPaused)


def _session(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    session = terminal.session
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
            dispatch = fleet.dispatches.get(terminal.dispatch_id or "")
            if (
                not terminal.prompted(Purpose.DISPATCH)
                or not dispatch
                or dispatch.state is DispatchState.RUNNING
            ):
                terminal.prompt = None
        case r.TerminalWaiting():
            terminal.block = Block("waiting", receipt.why, at)
        case r.TerminalLimited():
            terminal.block = Block("limited", receipt.why, at, at + receipt.retry_in_seconds)
            terminal.refusals, terminal.refused_for = receipt.refusals, receipt.reason
        case r.TerminalResumed():
            if (
                terminal.block
                and (dispatch := fleet.dispatches.get(terminal.dispatch_id or ""))
                and not dispatch.stopped_at
            ):
                dispatch.blocked_seconds += at - max(terminal.block.since, dispatch.started_at or at)
            terminal.block = None
            if receipt.prompted and terminal.prompt:
                purpose = terminal.prompt.purpose
                at_work = purpose in (Purpose.DISPATCH, Purpose.FIX, Purpose.MORE)
                terminal.prompt = Prompt(Purpose.RESUME if at_work else purpose, fleet.seq)
        case r.RotationRequested():
            terminal.rotation_requested = True
        case r.RotationDeferred() if session:
            session.deferred = receipt.reason
        case r.BootstrapSent():
            terminal.prompt = Prompt(Purpose.BOOTSTRAP, fleet.seq)
        case r.BootstrapAcknowledged() if session:
            terminal.prompt = terminal.background_path = None
            session.has_rules = True


def _rotation(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    if isinstance(receipt, r.HandoverRequested):
        dispatch = fleet.dispatches.get(terminal.dispatch_id or "")
        gate_path = terminal.session.gate_path if terminal.session else None
        terminal.rotation = Rotation(
            earlier_path=dispatch.handover_path if dispatch else gate_path,
            id=receipt.rotation_id,
            phase=Phase.ASKING,
            reason=receipt.why,
            urgency=receipt.urgency,
            requested_at=at,
            handover_path=receipt.handover_path,
            context_tokens=receipt.context_tokens,
            first_session_id=receipt.session_id,
            replaced_session_id=receipt.session_id,
        )
        if receipt.via == "prompt":
            terminal.prompt = Prompt(Purpose.HANDOVER, fleet.seq)
    rotation = terminal.rotation
    if not rotation or receipt.rotation_id != rotation.id:
        return
    validated = rotation.phase is Phase.VALIDATING
    rotation.phase = ROTATION.after(rotation.phase, receipt)
    match receipt:
        case r.HandoverRepeated():
            terminal.prompt = Prompt(Purpose.HANDOVER, fleet.seq)
            rotation.mended |= receipt.reason == "incomplete"
            rotation.missing_sections = receipt.missing_sections
        case r.HandoverAccepted():
            rotation.handover_source, terminal.prompt = receipt.handover_source, None
            rotation.rot_pct, rotation.coverage = receipt.rot_pct, receipt.handover_coverage
            rotation.cut_short = rotation.outrun = receipt.reason is not None
            rotation.handover_sha256 = receipt.body_sha256
            if not terminal.dispatch_id:
                terminal.background_path = receipt.handover_path
        case r.UsageRecorded() if rotation.handover_sha256 is not None:
            rotation.outrun = True
        case r.HandoverAmended():
            rotation.handover_sha256 = receipt.body_sha256
        case r.RotationCancelled():
            dispatch = fleet.dispatches.get(terminal.dispatch_id or "")
            if dispatch and rotation.outrun and receipt.reason == "session_cleared":
                # Its handover may lack the last of the work, so it is made again.
                dispatch.remains = dispatches.remains(terminal, dispatches.SUSPENDED, fleet.seq, at)
            terminal.rotation = None
            if not terminal.dispatch_id:
                terminal.prompt = None
            if terminal.process is Process.READY:
                terminal.background_path = None
        case r.RotationStarted():
            rotation.method, rotation.started_at, rotation.attempt_at = receipt.method, at, at
            if receipt.method == "clear":
                terminal.prompt = Prompt(Purpose.CLEAR, fleet.seq)
            else:
                end(terminal, Reason("rotation"))
        case r.TerminalEnding(reason="clear_unconfirmed"):
            rotation.method, rotation.attempt_at = "respawn", at
        case r.RotationPaused() | r.RotationResumed():
            rotation.paused, rotation.attempt_at = isinstance(receipt, r.RotationPaused), at
        case r.BootstrapSent():
            rotation.token = receipt.token
        case r.ValidationFailed():
            rotation.failures += 1
            rotation.method, rotation.attempt_at = "respawn", at
            rotation.replaced_session_id = receipt.session_id
            end(terminal, Reason("rotation"))
        case r.RotationCompleted():
            terminal.rotation, fleet.rotated_at = None, at
            terminal.prompt = Prompt(Purpose.DISPATCH, fleet.seq) if terminal.dispatch_id else None
            if validated and terminal.session:
                terminal.session.has_rules = True
                terminal.session.handover_path, terminal.background_path = rotation.handover_path, None
        case r.RotationFailed():
            terminal.rotation, terminal.prompt, fleet.rotated_at = None, None, at
            if terminal.process in (Process.STARTING, Process.READY):
                end(terminal, receipt.why)
