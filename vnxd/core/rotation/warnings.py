"""Putting the slower signs of rot on record, and speaking up where vnxd may not act."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import Process
from vnxd.core.model.fleet import Terminal
from vnxd.core.model.state import State
from vnxd.core.model.values import ORCHESTRATOR, Reason, Tier
from vnxd.core.rotation import handover
from vnxd.core.rotation.signals import context, latency, length, quality
from vnxd.core.scheduling import availability

_TIERS = (None, "gentle", "strong")


def raise_trends(decision: Decision, terminal: Terminal) -> None:
    state, session = decision.state, terminal.session
    if not session or not session.used or terminal.dispatch_id or not (terminal.scores or terminal.paces):
        return
    if state.policy.of(terminal.name).rotation.mode == "off":
        return
    if decline := quality.decline(state, terminal):
        scores, falls = decline
        detail = f"its score has fallen {falls} times in a row, from {scores[-falls - 1]:g} to {scores[-1]:g}"
        decision.record(
            r.QualityDeclining(**decision.about(terminal), detail=detail, scores=tuple(scores), falls=falls)
        )
    elif not session.slow and (slowdown := latency.slowdown(state, terminal, session.type)):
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
    state, session, reading = decision.state, terminal.session, decision.state.reading(terminal)
    mode = state.policy.of(terminal.name).rotation.mode
    if mode != "nudge" and (mode != "auto" or terminal.name != ORCHESTRATOR):
        return
    if not session or not reading or terminal.rotation or terminal.process is not Process.READY:
        return
    tiers = _context_tiers(state, terminal)
    if mode == "nudge":
        need = availability.signalled(state, terminal, decision.now.steady)
        if need and need.code != "manual":
            tiers.append(("gentle" if need.urgency == "early" else "strong", Reason(need.code, need.detail)))
        tiers += filter(None, [length.tier(state.policy.nudge, reading)])
    tier, why = max(tiers, key=lambda each: _TIERS.index(each[0]), default=(None, None))
    if tier and why and _TIERS.index(tier) > _TIERS.index(session.nudge):
        decision.record(
            r.NudgeIssued(
                **decision.about(terminal),
                reason=why.code,
                detail=why.detail,
                tier=tier,
                turns=reading.turns,
                transcript_bytes=reading.transcript_bytes,
            )
        )


def _context_tiers(state: State, terminal: Terminal) -> list[tuple[Tier, Reason]]:
    gauge = context.gauge(state, terminal)
    return [("gentle", Reason("context", str(gauge)))] if gauge.band == "warn" else []


def gate(decision: Decision, terminal: Terminal) -> None:
    """What T0 knows about the work it hands out must be on disk before it hands out more."""
    state, session = decision.state, terminal.session
    if terminal.name != ORCHESTRATOR or not session or session.gate_path or terminal.rotation:
        return
    gauge = context.gauge(state, terminal)
    if state.policy.of(terminal.name).rotation.mode == "auto" and gauge.band in ("rotate", "hard"):
        path = handover.path(state, decision.now.utc, f"g{decision.fleet.seq + 1}", terminal.name)
        detail = f"{gauge}; the threshold is {gauge.rotate_at:,}"
        decision.record(
            r.OrchestratorGated(
                **decision.about(terminal), reason="context", detail=detail, handover_path=path
            )
        )
