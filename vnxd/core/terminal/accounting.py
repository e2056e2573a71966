"""Putting a session's figures on record: spend, context pressure and compactions."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Terminal
from vnxd.core.model.readings import Activity, Outcome, Reading
from vnxd.core.model.values import Band
from vnxd.core.rotation.signals import context

_BANDS: list[Band] = ["unknown", "ok", "warn", "rotate", "hard"]


def flush(decision: Decision, terminal: Terminal) -> bool:
    """Record what the session has spent that no receipt has yet, and say whether there was any."""
    usage, cost_usd = decision.unrecorded(terminal)
    reading = decision.state.reading(terminal)
    if not usage.total and not (cost_usd and reading and reading.over):
        return False
    reason = (
        "rotation" if terminal.rotation else "session_ended" if terminal.dispatch_id else "outside_dispatch"
    )
    decision.record(r.UsageRecorded(**decision.metered(terminal), reason=reason))
    return True


def record_spend(decision: Decision, terminal: Terminal) -> None:
    """A running dispatch keeps its spend for the receipt that ends or suspends it."""
    reading, dispatch = decision.state.reading(terminal), decision.state.dispatch(terminal)
    if not reading:
        return
    running = dispatch is not None and dispatch.state in (DispatchState.RUNNING, DispatchState.CHECKING)
    if dispatch and dispatch.fork_id and dispatch.checking:
        running = False  # It may wait for hours, and its score goes on record with its tokens.
    between = terminal.process is Process.READY and reading.activity is Activity.IDLE and not running
    if between or reading.activity is Activity.CLEARED:
        flush(decision, terminal)


def unmeasured(reading: Reading) -> bool:
    answered = reading.turn is not None and reading.turn.outcome is Outcome.ANSWERED
    never = answered and reading.activity is Activity.IDLE and reading.first_context_tokens is None
    return never or reading.unreadable


def record_context(decision: Decision, terminal: Terminal) -> None:
    reading, session = decision.state.reading(terminal), terminal.session
    if not reading or not session:
        return
    gauge = context.gauge(decision.state, terminal)
    if len(reading.compactions) > session.compactions:
        compaction = reading.compactions[session.compactions]
        before = context.Gauge(compaction.tokens_before, gauge.window)
        fields = decision.about(terminal, context_tokens=before.tokens, context_used_pct=before.used_pct)
        decision.record(r.ContextCompacted(**fields, reason=compaction.trigger))
    elif unmeasured(reading):
        if session.band != "unknown":
            detail = f"no token figures in {reading.transcript_path}; only max_age will rotate this session"
            decision.record(r.ContextUnknown(**decision.about(terminal), detail=detail))
    elif (
        gauge.window
        and _BANDS.index(gauge.band) > _BANDS.index(session.band)
        and decision.state.policy.of(terminal.name).rotation.mode != "off"
    ):
        decision.record(
            r.ContextPressure(**decision.about(terminal), band=gauge.band, context_window=gauge.window)
        )
