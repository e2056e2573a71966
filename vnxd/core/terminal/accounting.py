"""Recording a session's figures: spend, context pressure and compactions."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.readings import Activity
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Band
from vnxd.core.reasons import OtherSpend
from vnxd.core.rotation.signals import context
from vnxd.core.terminal import spending

_BANDS: list[Band] = ["unknown", "ok", "warn", "rotate", "hard"]


def flush(decision: Decision, terminal: Terminal) -> bool:
    """Record what the session has spent that no receipt has yet, and return whether there was any."""
    usage, cost_usd = spending.since_last_receipt(decision.state, terminal)
    reading = decision.state.reading(terminal)
    if not usage.total and not (cost_usd and reading and reading.over):
        return False
    unrotated = OtherSpend.SESSION_ENDED if terminal.dispatch_id else OtherSpend.OUTSIDE_DISPATCH
    reason = OtherSpend.ROTATION if terminal.rotation else unrotated
    decision.record(r.UsageRecorded(**decision.metered(terminal), reason=reason))
    return True


def record_spend(decision: Decision, terminal: Terminal) -> None:
    """Record spend between turns. A running dispatch keeps its own until it ends or is suspended."""
    reading, dispatch = decision.state.reading(terminal), decision.state.dispatch(terminal)
    if not reading:
        return
    # A child may wait in its checks for hours, and its parent needs its tokens meanwhile.
    running = dispatch and (
        dispatch.state is DispatchState.RUNNING or (dispatch.checking and not dispatch.parent_id)
    )
    between = terminal.ready and reading.activity is Activity.IDLE and not running
    if between or reading.activity is Activity.CLEARED:
        flush(decision, terminal)


def record_context(decision: Decision, terminal: Terminal) -> None:
    """Record a compaction, a log that gives no figures, or a context that has entered a higher band."""
    reading, session = decision.state.reading(terminal), terminal.session
    if not reading or not session:
        return
    gauge = context.gauge(decision.state, terminal)
    if len(reading.compactions) > session.compactions:
        compaction, fields = reading.compactions[session.compactions], decision.about(terminal)
        before = context.Gauge(compaction.tokens_before, gauge.window)
        fields.update({"context_tokens": before.tokens, "context_used_pct": before.used_pct})
        decision.record(r.ContextCompacted(**fields, reason=compaction.trigger, arm=terminal.arm))
    elif reading.unmeasured:
        if session.band != "unknown":
            detail = f"no token figures in {reading.transcript_path}; only max_age will rotate this session"
            decision.record(r.ContextUnknown(**decision.about(terminal), detail=detail))
    elif (
        gauge.window
        and _BANDS.index(gauge.band) > _BANDS.index(session.band)
        and decision.state.policy_of(terminal).rotation.mode != "off"
    ):
        decision.record(
            r.ContextPressure(**decision.about(terminal), band=gauge.band, context_window=gauge.window)
        )
