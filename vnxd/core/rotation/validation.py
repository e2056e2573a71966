"""The second half of a rotation: from the replaced session to a validated one."""

import hashlib
import re

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import checks
from vnxd.core.effects import RunCheck
from vnxd.core.lifecycle import Phase, Process
from vnxd.core.model.fleet import Purpose, Rotation, Terminal
from vnxd.core.model.readings import Activity, Outcome, Turn
from vnxd.core.model.values import ORCHESTRATOR, Reason
from vnxd.core.notation import format_duration
from vnxd.core.rotation.signals import context


def abandon(decision: Decision, terminal: Terminal, rotation: Rotation, reason: Reason) -> None:
    fields = decision.about(terminal, reason=reason.code, detail=reason.detail or None)
    if rotation.replacing:
        duration = round(decision.now.steady - rotation.started_at, 3)
        decision.record(r.RotationFailed(**fields, duration_seconds=duration))
    else:
        decision.record(r.RotationCancelled(**fields))


def call_off(decision: Decision, terminal: Terminal) -> None:
    """Drop a rotation that a person has overtaken."""
    rotation, reading = terminal.rotation, decision.state.process_reading(terminal)
    if not rotation or rotation.replacing or not reading or terminal.process is not Process.READY:
        return
    if reading.activity is Activity.CLEARED or reading.session_id != rotation.first_session_id:
        abandon(decision, terminal, rotation, Reason("session_cleared", "a person cleared the session"))
        return
    went_on = reading.activity is not Activity.IDLE or decision.unrecorded(terminal)[0].total
    if went_on and rotation.phase is Phase.READY and not (rotation.cut_short or terminal.dispatch_id):
        abandon(decision, terminal, rotation, Reason("handover_stale", "the session went on after it"))


def validate(decision: Decision, terminal: Terminal) -> None:
    state, rotation, policy = decision.state, terminal.rotation, decision.state.policy.validation
    if not rotation or not rotation.replacing or rotation.paused:
        return
    if terminal.process not in (Process.STARTING, Process.READY) or not state.process_reading(terminal):
        return
    session, answer = terminal.session, state.answer(terminal)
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
        _start_over(decision, terminal, rotation, Reason("session_cleared", "the session was cleared"), None)
    elif rotation.phase is Phase.VALIDATING and answer and state.idle(terminal):
        if marked := _mark(decision, terminal, rotation, answer):
            _judge(decision, terminal, rotation, *marked)
    elif decision.overdue_or_wake(rotation.attempt_at, policy.timeout_seconds):
        detail = f"no validated session within {format_duration(policy.timeout_seconds)}"
        _start_over(decision, terminal, rotation, Reason("timeout", detail), None)


def _mark(
    decision: Decision, terminal: Terminal, rotation: Rotation, answer: Turn
) -> tuple[float | None, str] | None:
    """The answer's score and what to say if that is too low, once they are known."""
    policy = decision.state.policy.validation
    if answer.outcome is not Outcome.ANSWERED:
        return 0.0, "the session did not answer"
    said = "\n".join((*(each.text for each in answer.earlier), answer.message)).strip()
    if rotation.token:
        return float(rotation.token in said.upper()), "it did not repeat the token in its handover"
    if policy.expect:
        found = re.search(policy.expect, said, re.M)
        return float(bool(found)), "its answer does not match validation.expect"
    check = decision.state.policy.checks.get(policy.check or "")
    if not check or not terminal.prompt:
        return None, "the settings changed while it was being validated"
    job = RunCheck(check=check, terminal=terminal.name, ref=terminal.prompt.ref, answer=said)
    if not (outcome := decision.run_job(job)):
        return None
    verdict = checks.judge(check, outcome)
    if verdict.passed is None or outcome.timed_out:
        return None, f"it is not validated, as the check {check.name} gave no verdict: {verdict.why.detail}"
    score = float(verdict.passed) if verdict.score is None else verdict.score
    return score, f"the check {check.name} scored its answer {score:g}"


def _judge(
    decision: Decision, terminal: Terminal, rotation: Rotation, score: float | None, detail: str
) -> None:
    gauge = context.gauge(decision.state, terminal)
    if gauge.band in ("rotate", "hard") and decision.state.policy.of(terminal.name).rotation.mode == "auto":
        abandon(decision, terminal, rotation, too_full(gauge))
    elif score is not None and score < decision.state.policy.validation.pass_score:
        _start_over(decision, terminal, rotation, Reason("low_score", detail), score)
    else:
        _complete(decision, terminal, rotation, score, detail if score is None else None)


def too_full(gauge: context.Gauge) -> Reason:
    return Reason(
        "fresh_session_too_full",
        f"a fresh session is already over its threshold ({gauge}), so rotating cannot help; "
        "trim what every session loads, or raise the thresholds",
    )


def _start_over(
    decision: Decision, terminal: Terminal, rotation: Rotation, reason: Reason, score: float | None
) -> None:
    if rotation.failures + 1 >= decision.state.policy.validation.attempts:
        abandon(decision, terminal, rotation, Reason("validation_failed", reason.detail))
    else:
        decision.record(
            r.ValidationFailed(
                **decision.about(terminal), reason=reason.code, detail=reason.detail, score=score
            )
        )


def _complete(
    decision: Decision, terminal: Terminal, rotation: Rotation, score: float | None, detail: str | None = None
) -> None:
    decision.record(
        r.RotationCompleted(
            **decision.about(terminal),
            reason=rotation.reason.code,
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


def brief_orchestrator(decision: Decision, terminal: Terminal) -> None:
    """An unvalidated worker's handover rides on its next dispatch, but T0's next prompt is a person's."""
    if terminal.name != ORCHESTRATOR or terminal.rotation or terminal.process is not Process.READY:
        return
    if terminal.prompted(Purpose.BOOTSTRAP):
        if decision.state.acknowledged(terminal):
            decision.record(r.BootstrapAcknowledged(**decision.about(terminal)))
    elif terminal.background_path and not terminal.prompt and not terminal.dispatch_id:
        decision.record(r.BootstrapSent(**decision.about(terminal)))
