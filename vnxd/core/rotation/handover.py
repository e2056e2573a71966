"""The first half of a rotation: asking for a handover and collecting it."""

from datetime import UTC, datetime
from typing import TypedDict

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import running
from vnxd.core.effects import CollectHandover, Handover, Incomplete
from vnxd.core.lifecycle import DispatchState, Phase
from vnxd.core.model.dispatch import InterruptedSession
from vnxd.core.model.hook_policy import HandoverRequest
from vnxd.core.model.need import Need
from vnxd.core.model.readings import Activity, Outcome, Reading
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Purpose, Rotation, Terminal
from vnxd.core.model.values import Coverage, HandoverSource
from vnxd.core.notation import format_duration
from vnxd.core.reasons import Cause, Reason, RotationCause
from vnxd.core.terminal import blocks, spending

MAX_DENIALS = 20
"""Each denied call is another request at full context. An agent that makes this many will not comply."""
MAX_DENIALS_IN_LOOP = 3
"""An agent that has already ignored a note about its loop gets fewer."""
DETAILED = 3
"""How much longer a handover may be when it has to carry unfinished work or a conversation."""


class _Facts(TypedDict):
    handover_path: str
    handover_source: HandoverSource
    handover_tokens: int
    body_sha256: str
    rot_pct: float | None
    handover_coverage: Coverage | None


def ask(
    decision: Decision, terminal: Terminal, need: Need, *, mid_turn: bool, cache_expiring: bool = False
) -> None:
    """Begin a rotation, by a prompt or, in mid-turn, by denying the agent's next tool call."""
    rotation_id = f"r{decision.fleet.seq + 1}"
    decision.record(
        r.HandoverRequested(
            **decision.place(terminal),
            rotation_id=rotation_id,
            reason=need.code,
            detail=need.detail,
            urgency=need.urgency,
            via="tool_denial" if mid_turn else "prompt",
            cache_expiring=cache_expiring,
            handover_path=path(decision.state, decision.now.utc, rotation_id, terminal.name),
        )
    )


def path(state: State, utc: float, owner: str, terminal: str) -> str:
    """Name a handover's file. The name holds its rotation's id, so no earlier file is taken for it."""
    time = datetime.fromtimestamp(utc, UTC).strftime("%Y%m%dT%H%M%SZ")
    return f"{state.policy.handover_dir}/{time}_{owner}-{terminal}-ROTATION-HANDOVER.md"


def request(state: State, terminal: Terminal, rotation: Rotation) -> HandoverRequest:
    policy = state.policy_of(terminal)
    return HandoverRequest(
        rotation_id=rotation.id,
        path=rotation.handover_path,
        target_tokens=policy.handover_target_tokens
        * (DETAILED if terminal.dispatch_id or policy.is_personal else 1),
        dispatch_id=terminal.dispatch_id,
        missing_sections=tuple(rotation.missing_sections),
    )


def gate_request(state: State, terminal: Terminal) -> HandoverRequest | None:
    """Build the request for the handover that T0 must write before it queues more work, if there is one."""
    policy, gate_path = state.policy_of(terminal), terminal.session and terminal.session.gate_path
    if not gate_path or not policy.rotates:
        return None
    target = policy.handover_target_tokens * DETAILED
    return HandoverRequest(rotation_id="gate", path=gate_path, target_tokens=target, dispatch_id=None)


def _asking(state: State, terminal: Terminal) -> tuple[Rotation, Reading] | None:
    rotation, reading = terminal.rotation, state.reading(terminal)
    return (rotation, reading) if rotation and reading and rotation.phase is Phase.ASKING else None


def suspend(decision: Decision, terminal: Terminal) -> None:
    """Suspend a dispatch whose model has seen the request, so that no reply is taken for the result."""
    asking, dispatch = _asking(decision.state, terminal), decision.state.dispatch(terminal)
    if asking and dispatch and dispatch.state is DispatchState.RUNNING:
        rotation, reading = asking
        if reading.told == rotation.id or reading.context_full:
            fields, grown = decision.metered(terminal), running.growth(dispatch, reading)
            decision.record(
                r.DispatchSuspended(**fields, reason=rotation.need.code, context_growth_tokens=grown)
            )


def collect(decision: Decision, terminal: Terminal) -> None:
    """Take the handover once the agent has answered or will not. Ask again if it missed the request."""
    state, live = decision.state, decision.state.live(terminal)
    asking, dispatch = _asking(state, terminal), state.dispatch(terminal)
    at_work = dispatch and dispatch.state in (DispatchState.RUNNING, DispatchState.CHECKING)
    if not asking or not terminal.ready or at_work:
        live.handover_asked_at = None
        return
    rotation, reading = asking
    asked = (
        state.acknowledged(terminal) if terminal.prompted(Purpose.HANDOVER) else reading.told == rotation.id
    )
    limited = terminal.block is not None and terminal.block.state == "limited"
    live.handover_asked_at = (
        (live.handover_asked_at or decision.now.steady) if asked and not limited else None
    )
    if cut_short := _reason_to_stop_waiting(decision, terminal, rotation, reading):
        _accept(decision, terminal, rotation, reading, cut_short)
    elif state.idle(terminal) and not terminal.block:
        if asked:
            _accept(decision, terminal, rotation, reading, None)
        elif not terminal.prompt:
            decision.record(r.HandoverRepeated(**decision.about(terminal), reason="not_seen"))


def _reason_to_stop_waiting(
    decision: Decision, terminal: Terminal, rotation: Rotation, reading: Reading
) -> Reason | None:
    asked_at = decision.state.live(terminal).handover_asked_at
    timeout = decision.state.policy_of(terminal).handover_timeout_seconds
    if reading.context_full:
        return Reason(Cause.CONTEXT_FULL, "the agent had no room left to answer")
    if blocks.given_up(decision.state, terminal):
        return Reason(Cause.API_ERROR, "the API kept failing")
    if refusal := terminal.given_up_prompt():
        return refusal
    most = MAX_DENIALS_IN_LOOP if rotation.need.code is RotationCause.LOOP else MAX_DENIALS
    if reading.told == rotation.id and reading.denials >= most:
        return Reason(Cause.IGNORED, f"the agent went on calling tools through {most} denials")
    if asked_at is not None and decision.due_or_wake(asked_at + timeout):
        return Reason(Cause.TIMEOUT, f"the agent did not finish within {format_duration(timeout)}")
    return None


def _job(state: State, terminal: Terminal, rotation: Rotation, reading: Reading) -> CollectHandover:
    """Build the job that collects the handover.

    It leaves out what changes while the agent talks, as each change would start another job.
    """
    return CollectHandover(
        path=rotation.handover_path,
        terminal=terminal.name,
        provider=terminal.provider,
        session_id=reading.session_id or "",
        transcript_path=reading.transcript_path,
        dispatch_id=terminal.dispatch_id,
        rotation_id=rotation.id,
        earlier_path=rotation.earlier_path,
        why=rotation.need.detail,
        context_tokens=rotation.context_tokens,
        background=reading.background,
        personal=state.policy_of(terminal).is_personal,
    )


def _accept(
    decision: Decision, terminal: Terminal, rotation: Rotation, reading: Reading, cut_short: Reason | None
) -> None:
    """Record the handover, unless it is incomplete and the agent may still be asked to mend it."""
    patient = not (cut_short or rotation.asked_to_mend)
    answered = reading.turn if reading.turn and reading.turn.outcome is Outcome.ANSWERED else None
    so_far = answered or reading.sent_back
    replies = so_far.replies if so_far else ()
    job = replace(
        _job(decision.state, terminal, rotation, reading),
        final_message=answered.message if answered and not cut_short else "",
        earlier_replies=replies if cut_short else replies[:-1],
        may_mend=patient,
        # A model may distrust a request that came as a tool error, and still heed a prompt.
        may_ask_for_file=patient and not terminal.prompted(Purpose.HANDOVER),
    )
    result = decision.run_job(job)
    refused = reading.turn and blocks.refused(decision.state, terminal, reading.turn)
    if isinstance(result, Incomplete) and refused:
        # The provider kept the request from the model, which must not cost it its one chance to mend.
        decision.record(r.HandoverRepeated(**decision.about(terminal), reason="not_seen"))
    elif isinstance(result, Incomplete):
        missing = list(result.missing_sections)
        decision.record(
            r.HandoverRepeated(**decision.about(terminal), reason="incomplete", missing_sections=missing)
        )
    elif result:
        decision.record(
            r.HandoverAccepted(
                **decision.about(terminal),
                **_facts(result, rotation.handover_path),
                reason=cut_short.code if cut_short else None,
                detail=cut_short.detail if cut_short else None,
                oversized=result.tokens > 1.5 * request(decision.state, terminal, rotation).target_tokens,
            )
        )


def bring_up_to_date(decision: Decision, terminal: Terminal) -> bool:
    """Add to the handover what the ended session did after writing it, and return whether that is done."""
    rotation, session = terminal.rotation, terminal.session
    if not rotation or not session or session.id != rotation.first_session_id:
        return True
    # A person may have cleared it since, so that the last reading is of another session.
    reading = decision.state.reading(terminal) or Reading(
        launch=terminal.launch,
        activity=Activity.CLEARED,
        session_id=session.id,
        transcript_path=session.transcript_path,
    )
    went_on = rotation.handover_may_be_stale or spending.unrecorded(decision.state, terminal).tokens
    if rotation.handover_sha256 is None or not went_on:
        return True
    result = decision.run_job(replace(_job(decision.state, terminal, rotation, reading), last=True))
    if isinstance(result, Handover) and result.sha256 != rotation.handover_sha256:
        fields = decision.about(terminal)
        decision.record(
            r.HandoverAmended(**fields, handover_path=rotation.handover_path, body_sha256=result.sha256)
        )
        return False
    return result is not None


def _facts(handover: Handover, file: str) -> _Facts:
    return _Facts(
        handover_path=file,
        handover_source=handover.source,
        handover_tokens=handover.tokens,
        body_sha256=handover.sha256,
        rot_pct=handover.rot_pct,
        handover_coverage=handover.coverage,
    )


def salvage(decision: Decision) -> None:
    """Make a handover for each dispatch whose session was interrupted, before it goes anywhere else."""
    for dispatch_id in sorted(decision.state.needs_handover):
        dispatch = decision.fleet.dispatches.get(dispatch_id)
        if not dispatch or not (session := dispatch.attempt.interrupted_session):
            decision.state.needs_handover.discard(dispatch_id)
            continue
        if _is_about_to_end(decision.state, session):
            continue
        file = session.handover_path or path(decision.state, session.at, f"s{session.seq}", session.terminal)
        job = CollectHandover(
            path=file,
            terminal=session.terminal,
            provider=session.provider,
            session_id=session.session_id,
            transcript_path=session.transcript_path,
            dispatch_id=dispatch.id,
            earlier_path=dispatch.attempt.handover_path,
            why=session.reason,
            personal=decision.state.policy.of(session.terminal).is_personal,
        )
        if not dispatch.terminal and isinstance(result := decision.run_job(job), Handover):
            decision.record(
                r.HandoverAccepted(
                    **_facts(result, file),
                    terminal=session.terminal,
                    session_id=session.session_id,
                    dispatch_id=dispatch.id,
                    reason=Cause.SALVAGED,
                )
            )


def _is_about_to_end(state: State, session: InterruptedSession) -> bool:
    """Return whether the session's agent is being ended, or may be once it is read.

    Until it is gone it can work on, and a handover would leave that work out.
    """
    terminal = state.fleet.terminals.get(session.terminal)
    if not terminal or terminal.gone or not terminal.session or terminal.session.id != session.session_id:
        return False
    closing = not (state.policy_of(terminal).is_permanent or terminal.dispatch_id)
    return closing or not terminal.alive or not state.process_reading(terminal)
