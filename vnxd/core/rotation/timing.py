"""Who rotates when: the cooldown, and the fleet's one rotation slot."""

from msgspec import Struct

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState, Phase, Process
from vnxd.core.model.fleet import Rotation, Terminal
from vnxd.core.model.need import RANK, Need
from vnxd.core.model.readings import Activity
from vnxd.core.model.state import State
from vnxd.core.model.values import ORCHESTRATOR, Instant, Reason
from vnxd.core.notation import format_duration
from vnxd.core.rotation import handover, validation
from vnxd.core.rotation.signals import age, context
from vnxd.core.scheduling import availability
from vnxd.core.scheduling.eligibility import Eligibility


class Verdict(Struct, frozen=True):
    """A wanted rotation, and what it still waits for."""

    need: Need
    waits_for: Reason | None = None


def verdict(state: State, terminal: Terminal, now: Instant) -> Verdict | None:
    if terminal.rotation or terminal.process is not Process.READY:
        return None
    policy, need = state.policy.of(terminal.name), availability.need(state, terminal, now.steady)
    if not need and policy.rotation.mode == "auto" and policy.lane == "session" and not terminal.dispatch_id:
        need = context.spare(state, terminal)
    if need:
        return Verdict(need, _obstacle(state, terminal, need, now))
    mode = policy.rotation.mode
    if mode in ("observe", "nudge"):
        need = availability.signalled(state, terminal, now.steady)
    return Verdict(need, Reason(f"{mode}_mode", f"rotation.mode is `{mode}`")) if need else None


def _obstacle(state: State, terminal: Terminal, need: Need, now: Instant) -> Reason | None:
    if need.urgency == "hard" and _mid_turn(state, terminal):
        return None
    if not availability.at_boundary(state, terminal):
        return Reason("boundary", "the current work is not finished")
    if need.urgency != "hard" and availability.in_group(state, terminal):
        return Reason("group", f"the group {terminal.group} is not finished")
    if need.optional and (terminal.paused or state.fleet.paused):
        return Reason("paused", "it is paused")
    if state.fleet.over_budget and need.code != "manual" and terminal.name != ORCHESTRATOR:
        return Reason("budget", "today's budget is spent")
    if _attended_seconds(state, terminal, need, now):
        return Reason("attended", "a person is using the terminal")
    if need.overrides_cooldown:
        return None
    if cooling := _cooldown(state, terminal, need, now.steady):
        return cooling
    other = availability.slot_holder(state)
    return Reason("slot", f"{other.name} is rotating") if other else None


def _mid_turn(state: State, terminal: Terminal) -> bool:
    dispatch, reading = state.dispatch(terminal), state.reading(terminal)
    if terminal.block or not reading or reading.over:
        return False
    return dispatch.state is DispatchState.RUNNING if dispatch else reading.activity is Activity.BUSY


def _cooldown(state: State, terminal: Terminal, need: Need, now: float) -> Reason | None:
    remaining = state.cooldown_remaining(now)
    if not remaining:
        return None
    # Kept strictly, a cooldown would let the fleet shed less context than busy workers produce.
    if (
        need.urgency == "due"
        and not state.policy.strict_cooldown
        and Eligibility(state, now).wanted(terminal)
    ):
        return None
    return Reason("cooldown", f"{format_duration(remaining)} of cooldown left")


def _attended_seconds(state: State, terminal: Terminal, need: Need, now: Instant) -> float:
    """How much longer a person keeps it: T0 against all but their own word, a worker against early causes."""
    reading = state.reading(terminal)
    theirs = need.code != "manual" if terminal.name == ORCHESTRATOR else need.urgency == "early"
    if not theirs or not reading or not reading.attended_at_utc:
        return 0.0
    return max(
        0.0, reading.attended_at_utc + state.policy.of(terminal.name).rotation.unattended_seconds - now.utc
    )


def begin(decision: Decision) -> None:
    """Ask for the handovers that are wanted and allowed, the most urgent and the fullest first."""
    state, now = decision.state, decision.now
    if state.stopping:
        return
    wanted = []
    for terminal in state.fleet.terminals.values():
        if terminal.process is not Process.READY:
            continue
        if expiry := age.expires_at(state, terminal):
            decision.due_or_wake(expiry)
        if found := verdict(state, terminal, now):
            rank = (
                RANK[found.need.urgency],
                not found.need.optional,
                context.gauge(state, terminal).used_pct or 0,
            )
            wanted.append((rank, terminal, found))
    recorded = len(decision.receipts)
    for _, terminal, found in sorted(wanted, key=lambda entry: entry[0], reverse=True):
        # Asking one terminal changes the answer for the next.
        latest = verdict(state, terminal, now) if len(decision.receipts) > recorded else found
        if latest and latest.waits_for:
            _defer(decision, terminal, latest.need, latest.waits_for)
        elif latest:
            _ask(decision, terminal, latest.need)


def _ask(decision: Decision, terminal: Terminal, need: Need) -> None:
    state = decision.state
    reading, gauge = state.reading(terminal), context.gauge(state, terminal)
    if need.urgency == "hard" and reading and terminal.session and terminal.session.rotated:
        first = reading.first_context_tokens
        if first is None or gauge.band_of(first) == "hard":
            reason = validation.too_full(context.Gauge(first, gauge.window))
            decision.record(
                r.TerminalEnding(**decision.about(terminal), reason=reason.code, detail=reason.detail)
            )
            return
    handover.ask(decision, terminal, need, mid_turn=_mid_turn(state, terminal))


def _defer(decision: Decision, terminal: Terminal, need: Need, reason: Reason) -> None:
    now, remaining = decision.now, decision.state.cooldown_remaining(decision.now.steady)
    for seconds in (remaining, _attended_seconds(decision.state, terminal, need, now)):
        decision.due_or_wake(now.steady + seconds)
    news = reason.code != "boundary" and not need.optional
    if news and terminal.session and terminal.session.deferred != reason.code:
        decision.record(
            r.RotationDeferred(
                **decision.about(terminal),
                reason=reason.code,
                detail=f"{need.detail}; {reason.detail}",
                cause=need.code,
                cooldown_remaining_seconds=round(remaining, 3),
            )
        )


def grant_slot(decision: Decision) -> None:
    """Give the slot, if it is free, to one terminal. Hard causes go first."""
    state = decision.state
    rotating = [(each, each.rotation) for each in state.fleet.terminals.values() if each.rotation]
    if state.stopping or any(its.replacing and not its.paused for _, its in rotating):
        return
    for terminal, its in sorted(rotating, key=lambda pair: (-RANK[pair[1].urgency], pair[1].requested_at)):
        if its.paused and not terminal.block and terminal.process is not Process.ENDING:
            decision.record(r.RotationResumed(**decision.about(terminal)))
            return
        if its.phase is Phase.READY and _replaceable(decision, terminal, its):
            _replace(decision, terminal, its)
            return


def _need(its: Rotation) -> Need:
    return Need(its.urgency, its.reason.code, its.reason.detail)


def _replaceable(decision: Decision, terminal: Terminal, its: Rotation) -> bool:
    reading = decision.state.reading(terminal)
    if terminal.process is not Process.READY or not reading or reading.over:
        return False
    if seconds := _attended_seconds(decision.state, terminal, _need(its), decision.now):
        return decision.due_or_wake(decision.now.steady + seconds)
    if its.cut_short and reading.activity is Activity.BUSY and _overtaken(decision, terminal, its):
        # It may hang, so the rotation waits and is not called off.
        return decision.due_or_wake(
            decision.now.steady + decision.state.cooldown_remaining(decision.now.steady)
        )
    if reading.activity is Activity.DIALOG:
        return its.cut_short  # Nobody answered it in time, and a respawn answers it neither way.
    return not terminal.block and not reading.obstacle


def _overtaken(decision: Decision, terminal: Terminal, its: Rotation) -> Reason | None:
    """The cooldown of another rotation, which has ended since this one was asked for."""
    state, need = decision.state, _need(its)
    since = state.fleet.rotated_at is not None and state.fleet.rotated_at > its.requested_at
    return (
        _cooldown(state, terminal, need, decision.now.steady)
        if since and not need.overrides_cooldown
        else None
    )


def _replace(decision: Decision, terminal: Terminal, its: Rotation) -> None:
    state, now = decision.state, decision.now.steady
    need, reading = _need(its), state.reading(terminal)
    if cooling := _overtaken(decision, terminal, its):
        validation.abandon(decision, terminal, its, cooling)
        return
    override = None
    if state.cooldown_remaining(now):
        override = its.urgency if need.overrides_cooldown else "work_waiting"
    method = state.policy.of(terminal.name).rotation.method
    if its.outrun or state.policy.of(terminal.name).lane == "headless":
        method = "respawn"  # Only an ended session's handover can be brought up to date.
    if not state.idle(terminal) or (reading and reading.background):
        method = "respawn"  # A clear waits for the turn to end, and background work survives it.
    decision.record(
        r.RotationStarted(
            **decision.about(terminal),
            reason=its.reason.code,
            detail=its.reason.detail,
            urgency=its.urgency,
            method=method,
            handover_path=its.handover_path,
            handover_source=its.handover_source,
            cooldown_override=override,
        )
    )
