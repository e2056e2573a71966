"""Building the status that `vnxd status` shows from the state."""

from msgspec.structs import replace

from vnxd.core import night_shift
from vnxd.core.asks import inbox
from vnxd.core.dispatch import loops
from vnxd.core.landing import status as landing_status
from vnxd.core.lifecycle import Phase, Process
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.inbox import end_of
from vnxd.core.model.state import State
from vnxd.core.model.status import (
    BrokenCheck,
    BudgetStatus,
    EndedDispatch,
    FleetStatus,
    LoopStatus,
    QueueEntry,
    RescuedWork,
    RotationDue,
    StateNote,
    TerminalStatus,
    UnverifiedWork,
)
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Instant
from vnxd.core.notation import format_duration, terminal_order
from vnxd.core.quota import status as quota
from vnxd.core.reasons import Cause, Reason
from vnxd.core.review import stage as review
from vnxd.core.rotation import handover, timing
from vnxd.core.rotation.signals import context
from vnxd.core.scheduling import scheduler
from vnxd.core.scheduling.waiting import Waiting
from vnxd.core.terminal import spending

RESCUE_SHOWN_SECONDS = 86400
ASK_CHARACTERS = 600
TEST_CHANGE_SHOWN_SECONDS = 86400
_PHASES = {
    Phase.ASKING: "writing its handover",
    Phase.READY: "waiting for its turn to be replaced",
    Phase.REPLACING: "replacing the session",
    Phase.VALIDATING: "validating the fresh session",
}


def view(state: State, now: Instant) -> FleetStatus:
    queue = Waiting(state, now.steady)
    waiting = [dispatch for dispatch in state.fleet.dispatches.values() if not dispatch.terminal]
    return FleetStatus(
        paused=state.fleet.paused,
        budget=_budget(state, now),
        quota=quota.windows(state, now),
        reserve_pct=state.policy.quota.reserve_pct,
        night_shift=night_shift.status(state, now.steady),
        checks=list(state.policy.checks),
        broken_checks=[
            BrokenCheck(name, error.dispatch_id, error.detail)
            for name, error in state.fleet.check_errors.items()
            if (check := state.policy.checks.get(name)) and check.command_sha256 == error.command_sha256
        ],
        rescued=[
            RescuedWork(each.terminal, each.branch)
            for each in state.fleet.rescues
            if now.steady - each.at < RESCUE_SHOWN_SECONDS
        ],
        changed_tests=[
            UnverifiedWork(each.dispatch_id, list(each.paths))
            for each in state.fleet.test_changes
            if now.steady - each.at < TEST_CHANGE_SHOWN_SECONDS
        ],
        asks=[
            replace(ask, text=end_of(ask.text.rstrip(), ASK_CHARACTERS))
            for ask in inbox.open_asks(state.fleet, now.steady)
        ],
        landing=landing_status.view(state),
        cooldown_remaining_seconds=round(state.cooldown_remaining(now.steady), 1),
        terminals=terminals(state, now),
        queue=[_queue_entry(state, queue, each, now) for each in scheduler.in_order(state, waiting)],
        recent=[
            EndedDispatch(each.id, each.state.value, each.terminal, each.title, each.verdict)
            for each in state.fleet.recent
        ],
    )


def terminals(state: State, now: Instant) -> list[TerminalStatus]:
    permanent = state.policy.permanent
    shown = [
        terminal
        for terminal in state.fleet.terminals.values()
        if terminal.name in permanent
        or terminal.dispatch_id
        or terminal.block
        or not terminal.gone
        or (terminal.process is Process.DOWN and terminal.name in state.policy.terminals)
    ]
    return [_terminal(state, each, now) for each in sorted(shown, key=lambda it: terminal_order(it.name))]


def _queue_entry(state: State, queue: Waiting, dispatch: Dispatch, now: Instant) -> QueueEntry:
    spec, priority = dispatch.spec, state.priority(dispatch)
    return QueueEntry(
        dispatch_id=dispatch.id,
        state=dispatch.state.value,
        priority=spec.priority,
        inherited_priority=None if priority == spec.priority else priority,
        terminal=spec.terminal,
        lane=spec.lane,
        after=[each.dispatch_id or each.name for each in dispatch.after],
        title=spec.title,
        waited_seconds=_seconds(dispatch.queued_at, now),
        waiting_for=queue.reason(dispatch),
    )


def _seconds(since: float | None, now: Instant) -> float | None:
    return None if since is None else round(max(0.0, now.steady - since), 1)


def _budget(state: State, now: Instant) -> BudgetStatus:
    spent, limit = spending.today(state, now), state.policy.daily_budget
    return BudgetStatus(
        day_tokens=spent.tokens,
        day_cost_usd=None if spent.usd is None else round(spent.usd, 6),
        unpriced=any(_unpriced(state, each) for each in state.fleet.terminals.values() if spent.tokens)
        or any(
            each.tokens and not each.usd
            for began, each in state.fleet.lately_spent.items()
            if began >= now.midnight
        ),
        daily_tokens=limit.tokens if limit else None,
        daily_usd=limit.usd if limit else None,
        exceeded=state.fleet.over_budget,
    )


def _unpriced(state: State, terminal: Terminal) -> bool:
    """Return whether it has tokens without a price.

    As in a receipt, a cost of 0 for some tokens is no price.
    """
    current = state.reading(terminal) or terminal.session
    if current and current.usage.total and not current.cost_usd:
        return True
    earlier = terminal.usage - terminal.session.usage if terminal.session else terminal.usage
    return bool(earlier.total) and (terminal.cost_usd or 0) <= (
        terminal.session.cost_usd if terminal.session else 0
    )


def condition(state: State, terminal: Terminal, now: float) -> tuple[str, Reason | StateNote | None]:
    """Return the terminal's state in one word, and the reason where the word needs one."""
    if terminal.process is Process.DOWN:
        return "down", terminal.ending
    if terminal.parking_since and terminal.dispatch_id:
        return "rotating", StateNote("parking", f"nobody answered, so it is parking {terminal.dispatch_id}")
    if terminal.block:
        return terminal.block.state, terminal.block.reason
    if terminal.prompt and terminal.prompt.refusals and not state.acknowledged(terminal):
        return "rotating" if terminal.rotation else "busy", terminal.prompt.refusals.reason
    if terminal.ending_for(Cause.CLI_UNAVAILABLE):
        return "starting", terminal.ending
    if terminal.rotation:
        return "rotating", StateNote(terminal.rotation.phase.value, _PHASES[terminal.rotation.phase])
    if terminal.process is Process.STOPPED and state.stopping:
        return "down", StateNote("stopped", "stopped")
    if terminal.process is Process.STOPPED and terminal.not_before > now:
        cause = terminal.ending or Reason(Cause.AGENT_EXITED)
        detail = f"{cause.detail}\nIt starts again in {format_duration(terminal.not_before - now)}".lstrip()
        return "starting", StateNote("relaunch" if cause.code is Cause.TERMINAL_LOST else "backoff", detail)
    if terminal.process is Process.STOPPED:
        return "starting", StateNote("held", "waits for the first terminal to come up")
    if terminal.process is not Process.READY:
        return "starting", terminal.ending if terminal.crashes else None
    if not (reading := state.reading(terminal)):
        return "unknown", None
    if (dispatch := state.dispatch(terminal)) and (reviewed := review.progress(dispatch)):
        return "busy", StateNote("review", reviewed)
    if terminal.dispatch_id and state.answer(terminal) and reading.background_is_new:
        return "busy", StateNote("background", f"waits for {', '.join(reading.background)}")
    return "idle" if state.idle(terminal) and not terminal.dispatch_id else "busy", None


def _window_source(state: State, terminal: Terminal, window: int | None) -> str | None:
    reading = state.reading(terminal)
    if context.configured_window(state, terminal):
        return "setting"
    return None if not reading or not window else "model" if window == reading.model_window else "cap"


def _terminal(state: State, terminal: Terminal, now: Instant) -> TerminalStatus:
    reading, session, dispatch = state.reading(terminal), terminal.session, state.dispatch(terminal)
    gauge, due = context.gauge(state, terminal), timing.due(state, terminal, now)
    due = None if due and due.need.optional else due
    word, reason = condition(state, terminal, now.steady)
    usage, cost_usd = terminal.usage, terminal.cost_usd
    if reading and session:
        usage += reading.usage - session.usage
        if reading.cost_usd is not None:
            cost_usd = (cost_usd or 0) + max(0.0, reading.cost_usd - session.cost_usd)
    retry_at = terminal.not_before if word == "down" else None
    if terminal.block:
        retry_at = terminal.block.until and state.limit_ends_at(terminal)
    return TerminalStatus(
        name=terminal.name,
        state=word,
        reason=StateNote(str(reason.code), reason.detail) if reason else None,
        retry_in_seconds=round(max(0.0, retry_at - now.steady), 1) if retry_at else None,
        paused=terminal.paused,
        provider=terminal.provider or state.policy_of(terminal).provider,
        lane=state.policy_of(terminal).lane,
        worktree=terminal.worktree,
        branch=terminal.checked_out.branch if terminal.checked_out else None,
        model=reading.model if reading else None,
        session_id=session.id if session else None,
        transcript_path=reading.transcript_path if reading else session.transcript_path if session else None,
        dispatch_id=terminal.dispatch_id,
        dispatch_state=dispatch.state.value if dispatch else None,
        dispatch_seconds=_seconds(dispatch.attempt.started_at, now) if dispatch else None,
        blocked_seconds=_seconds(terminal.block.since, now) if terminal.block else None,
        context_tokens=gauge.tokens,
        context_window=gauge.window,
        context_window_source=_window_source(state, terminal, gauge.window),
        context_used_pct=gauge.used_pct,
        band=gauge.band,
        arm=terminal.arm,
        rot_pct=reading.rot_pct if reading else None,
        log_unreadable=bool(session and session.band == "unknown" and gauge.tokens is None),
        warn_at_tokens=gauge.warn_at,
        rotate_at_tokens=gauge.rotate_at,
        hard_at_tokens=gauge.hard_at,
        rotation_due=RotationDue(due.need.code, due.need.detail, due.need.urgency, due.waits_for)
        if due
        else None,
        loop=LoopStatus(loop.step, loop.detail) if (loop := loops.current(state, terminal)) else None,
        scores=terminal.scores[-state.policy.signals.quality_window :],
        violations=session.violations if session else 0,
        gate_path=gate.path if (gate := handover.gate_request(state, terminal)) else None,
        token_usage=usage,
        cost_usd=None if cost_usd is None else round(cost_usd, 6),
        unpriced=_unpriced(state, terminal),
    )
