"""The second half of a rotation: from the replaced session to a validated one, or to giving up."""

import hashlib
import re

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import checks
from vnxd.core.effects import RunCheck
from vnxd.core.lifecycle import Phase
from vnxd.core.model.readings import Activity, Outcome, Turn
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Purpose, Rotation, Terminal
from vnxd.core.notation import format_duration
from vnxd.core.reasons import Cause, Reason
from vnxd.core.rotation.signals import context
from vnxd.core.terminal import spending


def abandon(decision: Decision, terminal: Terminal, rotation: Rotation, why: Reason) -> None:
    """End a rotation: as cancelled while the old session stands, and as failed after that."""
    fields, detail = decision.about(terminal), why.detail or None
    if rotation.replacing:
        seconds = round(decision.now.steady - rotation.started_at, 3)
        decision.record(r.RotationFailed(**fields, reason=why.code, detail=detail, duration_seconds=seconds))
    else:
        decision.record(r.RotationCancelled(**fields, reason=why.code, detail=detail))


def call_off(decision: Decision, terminal: Terminal) -> None:
    """Cancel a rotation whose session was cleared, or has gone on."""
    rotation, reading = terminal.rotation, decision.state.process_reading(terminal)
    if not rotation or rotation.replacing or not reading or not terminal.ready:
        return
    if reading.activity is Activity.CLEARED or reading.session_id != rotation.first_session_id:
        abandon(decision, terminal, rotation, Reason(Cause.SESSION_CLEARED, "the session was cleared"))
        return
    went_on = reading.activity is not Activity.IDLE or spending.unrecorded(decision.state, terminal).tokens
    if went_on and rotation.phase is Phase.READY and not (rotation.cut_short or terminal.dispatch_id):
        abandon(decision, terminal, rotation, Reason(Cause.HANDOVER_STALE, "the session went on after it"))


def validate(decision: Decision, terminal: Terminal) -> None:
    """Give the fresh session its handover and a question, and judge its answer."""
    state, rotation, policy = decision.state, terminal.rotation, decision.state.policy.validation
    if not rotation or not rotation.replacing or rotation.paused:
        return
    if not terminal.alive or not state.process_reading(terminal):
        return
    session, answer = terminal.session, _answer(state, terminal)
    if terminal.block:
        decision.record(r.RotationPaused(**decision.about(terminal), reason=terminal.block.reason.code))
    elif rotation.phase is Phase.REPLACING and session and session.id != rotation.replaced_session_id:
        if policy.enabled:
            token = "VNXD-" + hashlib.sha256(session.id.encode()).hexdigest()[:8].upper()
            decision.record(
                r.BootstrapSent(**decision.about(terminal), token=None if policy.prompt else token)
            )
        else:
            _complete(decision, terminal, rotation, None)
    elif rotation.phase is Phase.VALIDATING and not terminal.prompt:
        _start_over(decision, terminal, rotation, Reason(Cause.SESSION_CLEARED, "the session was cleared"))
    elif refusal := terminal.given_up_prompt():
        _complete(decision, terminal, rotation, None, f"it is not validated, as {refusal.detail}")
    elif rotation.phase is Phase.VALIDATING and answer:
        if scored := _score(decision, terminal, rotation, answer):
            _judge(decision, terminal, rotation, *scored)
    elif decision.overdue_or_wake(rotation.attempt_at, policy.timeout_seconds):
        detail = f"no validated session within {format_duration(policy.timeout_seconds)}"
        _start_over(decision, terminal, rotation, Reason(Cause.TIMEOUT, detail))


def _answer(state: State, terminal: Terminal) -> Turn | None:
    """Return the answer to judge, once there is one.

    A hook that sends the agent back to its tools cannot be satisfied while vnxd denies them, so the end
    of that turn is not waited for.
    """
    reading = state.reading(terminal)
    if not reading or not state.acknowledged(terminal):
        return None
    return reading.turn if state.idle(terminal) else reading.sent_back


def _score(
    decision: Decision, terminal: Terminal, rotation: Rotation, answer: Turn
) -> tuple[float | None, str] | None:
    """Return the answer's score and what to say if that is too low, once they are known."""
    policy, said = decision.state.policy.validation, answer.replies[0].strip()
    if answer.outcome is not Outcome.ANSWERED:
        return 0.0, "the session did not answer"
    if rotation.token:
        return float(rotation.token in answer.whole.upper()), "it did not repeat the token in its handover"
    if policy.expect:
        return float(
            bool(re.search(policy.expect, said, re.M))
        ), "its answer does not match validation.expect"
    check = decision.state.policy.checks.get(policy.check or "")
    if not check or not terminal.prompt:
        return None, "the settings changed while it was being validated"
    job = RunCheck(check=check, terminal=terminal.name, ref=terminal.prompt.ref, answer=said)
    if not (outcome := decision.run_job(job)):
        return None
    passed, why, score = checks.judge(check, outcome)
    if why and (passed is None or outcome.timed_out):
        return None, f"it is not validated, as the check {check.name} gave no verdict: {why.detail}"
    score = float(bool(passed)) if score is None else score
    return score, f"the check {check.name} scored its answer {score:g}"


def _judge(
    decision: Decision, terminal: Terminal, rotation: Rotation, score: float | None, detail: str
) -> None:
    gauge = context.gauge(decision.state, terminal)
    if gauge.band in ("rotate", "hard") and decision.state.policy_of(terminal).rotates:
        abandon(decision, terminal, rotation, too_full(gauge))
    elif score is not None and score < decision.state.policy.validation.pass_score:
        _start_over(decision, terminal, rotation, Reason(Cause.LOW_SCORE, detail), score)
    else:
        _complete(decision, terminal, rotation, score, detail if score is None else None)


def too_full(gauge: context.Gauge) -> Reason:
    return Reason(
        Cause.FRESH_SESSION_TOO_FULL,
        f"a fresh session is already over its threshold ({gauge}), so rotating cannot help; "
        "trim what every session loads, or raise the thresholds",
    )


def _start_over(
    decision: Decision, terminal: Terminal, rotation: Rotation, why: Reason, score: float | None = None
) -> None:
    """Replace the fresh session in its turn, while attempts are left."""
    if rotation.failures + 1 >= decision.state.policy.validation.attempts:
        abandon(decision, terminal, rotation, Reason(Cause.VALIDATION_FAILED, why.detail))
    else:
        decision.record(
            r.ValidationFailed(**decision.about(terminal), reason=why.code, detail=why.detail, score=score)
        )


def _complete(
    decision: Decision, terminal: Terminal, rotation: Rotation, score: float | None, detail: str | None = None
) -> None:
    decision.record(
        r.RotationCompleted(
            **decision.about(terminal),
            reason=rotation.need.code,
            detail=detail,
            method=rotation.method,
            previous_session_id=rotation.first_session_id,
            context_tokens_before=rotation.context_tokens,
            duration_seconds=round(decision.now.steady - rotation.started_at, 3),
            handover_path=rotation.handover_path,
            handover_source=rotation.handover_source,
            score=score,
            provider=terminal.provider,
            rot_pct=rotation.rot_pct,
            handover_coverage=rotation.coverage,
        )
    )


def bootstrap_unvalidated(decision: Decision, terminal: Terminal) -> None:
    """Give a person's session its handover where no validation has. A worker's rides on its next dispatch."""
    if not decision.state.policy_of(terminal).is_personal or terminal.rotation or not terminal.ready:
        return
    if terminal.prompted(Purpose.BOOTSTRAP):
        if decision.state.acknowledged(terminal):
            decision.record(r.BootstrapAcknowledged(**decision.about(terminal)))
    elif terminal.undelivered_handover and not terminal.prompt and not terminal.dispatch_id:
        decision.record(r.BootstrapSent(**decision.about(terminal)))
