"""The first half of a rotation: asking for a handover and collecting it."""

from datetime import UTC, datetime

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, Fields
from vnxd.core.dispatch import running
from vnxd.core.effects import CollectHandover, Handover, HandoverRequest, Incomplete
from vnxd.core.lifecycle import DispatchState, Phase, Process
from vnxd.core.model.fleet import Purpose, Rotation, Terminal
from vnxd.core.model.need import Need
from vnxd.core.model.readings import Activity, Outcome, Reading
from vnxd.core.model.state import State
from vnxd.core.model.values import ORCHESTRATOR, Reason
from vnxd.core.notation import format_duration
from vnxd.core.terminal import blocks

MAX_DENIALS = 20
"""Each denied call is another request at full context. An agent that makes this many will not comply."""
DETAILED = 3
"""How much longer a handover may be when it has to carry unfinished work or a conversation."""


def ask(decision: Decision, terminal: Terminal, need: Need, *, mid_turn: bool) -> None:
    rotation_id = f"r{decision.fleet.seq + 1}"
    decision.record(
        r.HandoverRequested(
            **decision.about(terminal, rotation_id=rotation_id),
            reason=need.code,
            detail=need.detail,
            urgency=need.urgency,
            via="tool_denial" if mid_turn else "prompt",
            handover_path=path(decision.state, decision.now.utc, rotation_id, terminal.name),
        )
    )


def path(state: State, utc: float, owner: str, terminal: str) -> str:
    """The name holds its rotation's id, so a file left by an earlier one is never taken for it."""
    time = datetime.fromtimestamp(utc, UTC).strftime("%Y%m%dT%H%M%SZ")
    return f"{state.policy.handover_dir}/{time}_{owner}-{terminal}-ROTATION-HANDOVER.md"


def request(state: State, terminal: Terminal, rotation: Rotation) -> HandoverRequest:
    detailed = terminal.dispatch_id or terminal.name == ORCHESTRATOR
    return HandoverRequest(
        rotation_id=rotation.id,
        path=rotation.handover_path,
        target_tokens=state.policy.of(terminal.name).handover_target_tokens * (DETAILED if detailed else 1),
        dispatch_id=terminal.dispatch_id,
        missing_sections=tuple(rotation.missing_sections),
    )


def gate_request(state: State, terminal: Terminal) -> HandoverRequest | None:
    policy, gate_path = state.policy.of(terminal.name), terminal.session and terminal.session.gate_path
    if not gate_path or policy.rotation.mode != "auto":
        return None
    target = policy.handover_target_tokens * DETAILED
    return HandoverRequest(rotation_id="gate", path=gate_path, target_tokens=target, dispatch_id=None)


def _asking(state: State, terminal: Terminal) -> tuple[Rotation, Reading] | None:
    rotation, reading = terminal.rotation, state.reading(terminal)
    return (rotation, reading) if rotation and reading and rotation.phase is Phase.ASKING else None


def _context_full(reading: Reading) -> bool:
    return reading.turn is not None and reading.turn.outcome is Outcome.CONTEXT_FULL


def suspend(decision: Decision, terminal: Terminal) -> None:
    """Once the model has seen the request, nothing that it says can be taken for the dispatch's result."""
    asking, dispatch = _asking(decision.state, terminal), decision.state.dispatch(terminal)
    if asking and dispatch and dispatch.state is DispatchState.RUNNING:
        rotation, reading = asking
        if reading.told == rotation.id or _context_full(reading):
            fields, grown = decision.metered(terminal), running.growth(dispatch, reading)
            decision.record(
                r.DispatchSuspended(**fields, reason=rotation.reason.code, context_growth_tokens=grown)
            )


def collect(decision: Decision, terminal: Terminal) -> None:
    state, live = decision.state, decision.state.live(terminal)
    asking, dispatch = _asking(state, terminal), state.dispatch(terminal)
    if (
        not asking
        or terminal.process is not Process.READY
        or (dispatch and dispatch.state in (DispatchState.RUNNING, DispatchState.CHECKING))
    ):
        live.asked_at = None
        return
    rotation, reading = asking
    by_prompt = terminal.prompted(Purpose.HANDOVER)
    asked = state.acknowledged(terminal) if by_prompt else reading.told == rotation.id
    limited = terminal.block is not None and terminal.block.state == "limited"
    live.asked_at = (live.asked_at or decision.now.steady) if asked and not limited else None

    if impatience := _impatience(decision, terminal, rotation, reading):
        _collect(decision, terminal, rotation, reading, impatience)
    elif state.idle(terminal) and not terminal.block:
        if asked:
            _collect(decision, terminal, rotation, reading, None)
        elif not terminal.prompt:
            decision.record(r.HandoverRepeated(**decision.about(terminal), reason="not_seen"))


def _impatience(
    decision: Decision, terminal: Terminal, rotation: Rotation, reading: Reading
) -> Reason | None:
    """Why there is no point in waiting for the agent any longer."""
    asked_at = decision.state.live(terminal).asked_at
    timeout = decision.state.policy.of(terminal.name).handover_timeout_seconds
    if _context_full(reading):
        return Reason("context_full", "the agent had no room left to answer")
    if blocks.given_up(decision.state, terminal):
        return Reason("api_error", "the API kept failing")
    if reading.told == rotation.id and reading.denials >= MAX_DENIALS:
        return Reason("ignored", f"the agent went on calling tools through {MAX_DENIALS} denials")
    if asked_at is not None and decision.due_or_wake(asked_at + timeout):
        return Reason("timeout", f"the agent did not finish within {format_duration(timeout)}")
    return None


def _job(terminal: Terminal, rotation: Rotation, reading: Reading) -> CollectHandover:
    """Holds only what keeps still, or an agent that is still talking would set off job after job."""
    return CollectHandover(
        path=rotation.handover_path,
        terminal=terminal.name,
        provider=terminal.provider,
        session_id=reading.session_id or "",
        transcript_path=reading.transcript_path,
        dispatch_id=terminal.dispatch_id,
        rotation_id=rotation.id,
        earlier_path=rotation.earlier_path,
        why=rotation.reason.detail,
        context_tokens=rotation.context_tokens,
        background=reading.background,
    )


def _collect(
    decision: Decision, terminal: Terminal, rotation: Rotation, reading: Reading, impatience: Reason | None
) -> None:
    patient = not (impatience or rotation.mended)
    answered = reading.turn if reading.turn and reading.turn.outcome is Outcome.ANSWERED else None
    job = replace(
        _job(terminal, rotation, reading),
        final_message=answered.message if answered and not impatience else "",
        may_mend=patient,
        # A model may distrust a request that came as a tool error, and still heed a prompt.
        may_ask_for_file=patient and not terminal.prompted(Purpose.HANDOVER),
    )
    result = decision.run_job(job)
    fields = decision.about(terminal)
    if isinstance(result, Incomplete):
        missing = list(result.missing_sections)
        decision.record(r.HandoverRepeated(**fields, reason="incomplete", missing_sections=missing))
    elif result:
        if impatience:
            fields |= {"reason": impatience.code, "detail": impatience.detail}
        oversized = result.tokens > 1.5 * request(decision.state, terminal, rotation).target_tokens
        decision.record(
            r.HandoverAccepted(**fields, **_facts(result, rotation.handover_path), oversized=oversized)
        )


def up_to_date(decision: Decision, terminal: Terminal) -> bool:
    """Once the old session has ended, bring its handover up to all that it did. Says when that is done."""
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
    if rotation.handover_sha256 is None or not (rotation.outrun or decision.unrecorded(terminal)[0].total):
        return True
    result = decision.run_job(replace(_job(terminal, rotation, reading), last=True))
    if isinstance(result, Handover) and result.sha256 != rotation.handover_sha256:
        fields = decision.about(terminal, handover_path=rotation.handover_path, body_sha256=result.sha256)
        decision.record(r.HandoverAmended(**fields))
        return False
    return result is not None


def _facts(handover: Handover, file: str) -> Fields:
    return {
        "handover_path": file,
        "handover_source": handover.source,
        "handover_tokens": handover.tokens,
        "body_sha256": handover.sha256,
        "rot_pct": handover.rot_pct,
        "handover_coverage": handover.coverage,
    }


def salvage(decision: Decision) -> None:
    """Make a handover for each dispatch that was torn from its session, before it goes anywhere else."""
    for dispatch_id in sorted(decision.state.stranded):
        dispatch = decision.fleet.dispatches.get(dispatch_id)
        if not dispatch or not (remains := dispatch.remains):
            decision.state.stranded.discard(dispatch_id)
            continue
        if dispatch.terminal:
            continue
        file = remains.handover_path or path(decision.state, remains.at, f"s{remains.seq}", remains.terminal)
        origin: Fields = {
            "terminal": remains.terminal,
            "session_id": remains.session_id,
            "dispatch_id": dispatch.id,
        }
        result = decision.run_job(
            CollectHandover(
                **origin,
                path=file,
                provider=remains.provider,
                transcript_path=remains.transcript_path,
                earlier_path=dispatch.handover_path,
                why=remains.reason,
            )
        )
        if isinstance(result, Handover):
            decision.record(r.HandoverAccepted(**origin, **_facts(result, file), reason="salvaged"))
