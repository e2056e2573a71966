"""Recording the slower signs of rot, and warning the agent where vnxd may not rotate it."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause
from vnxd.core.rotation import causes, handover
from vnxd.core.rotation.signals import context, latency, length, quality
from vnxd.core.rotation.signals.length import Nudge

_TIERS = (None, "gentle", "strong")


def record_trends(decision: Decision, terminal: Terminal) -> None:
    """Record, between dispatches, that scores keep falling or that responses have slowed."""
    state, session = decision.state, terminal.session
    if (
        not session
        or not session.used
        or terminal.dispatch_id
        or not (terminal.scores or terminal.response_times)
    ):
        return
    if state.policy_of(terminal).rotation.mode == "off":
        return
    if decline := quality.decline(state, terminal):
        scores, falls = decline
        detail = f"its score has fallen {falls} times in a row, from {scores[-falls - 1]:g} to {scores[-1]:g}"
        decision.record(
            r.QualityDeclining(**decision.about(terminal), detail=detail, scores=tuple(scores), falls=falls)
        )
    elif not session.latency_warning and (slowdown := latency.slowdown(state, terminal, session.type)):
        average, baseline, samples = slowdown
        decision.record(
            r.ResponsesSlow(
                **decision.about(terminal),
                detail=f"a model request takes {average:.1f}s, against a baseline of {baseline:.1f}s",
                type=session.type,
                response_seconds=round(average, 3),
                baseline_seconds=round(baseline, 3),
                samples=samples,
            )
        )


def nudge(decision: Decision, terminal: Terminal) -> None:
    """Have the agent suggest a handover, in nudge mode or in a person's session, once for each tier."""
    state, session, reading = decision.state, terminal.session, decision.state.reading(terminal)
    policy = state.policy_of(terminal)
    if policy.rotation.mode != "nudge" and not (policy.rotates and policy.is_personal):
        return
    if not session or not reading or terminal.rotation or not terminal.ready:
        return
    gauge = context.gauge(state, terminal)
    nudges = [Nudge("gentle", RotationCause.CONTEXT, str(gauge))] if gauge.band == "warn" else []
    if policy.rotation.mode == "nudge":
        need = causes.most_urgent(state, terminal, decision.now.steady)
        if need and need.code is not RotationCause.MANUAL:
            nudges.append(Nudge("gentle" if need.urgency == "early" else "strong", need.code, need.detail))
        nudges += filter(None, [length.nudge(state.policy.nudge, reading)])
    strongest = max(nudges, key=lambda each: _TIERS.index(each.tier), default=None)
    if strongest and _TIERS.index(strongest.tier) > _TIERS.index(session.nudge):
        decision.record(
            r.NudgeIssued(
                **decision.about(terminal),
                reason=strongest.cause,
                detail=strongest.detail,
                tier=strongest.tier,
                turns=reading.turns,
                transcript_bytes=reading.transcript_bytes,
            )
        )


def gate(decision: Decision, terminal: Terminal) -> None:
    """Stop a full T0 from queueing more work until what it knows about that work is on disk."""
    state, session, policy = decision.state, terminal.session, decision.state.policy_of(terminal)
    if not (policy.leads_fleet and policy.rotates and session) or session.gate_path or terminal.rotation:
        return
    if (gauge := context.gauge(state, terminal)).band in ("rotate", "hard"):
        decision.record(
            r.OrchestratorGated(
                **decision.about(terminal),
                reason=RotationCause.CONTEXT,
                detail=f"{gauge}; the threshold is {gauge.rotate_at:,}",
                handover_path=handover.path(
                    state, decision.now.utc, f"g{decision.fleet.seq + 1}", terminal.name
                ),
            )
        )
