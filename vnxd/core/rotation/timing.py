"""Who rotates when: the cooldown, and the fleet's one slot for replacing a session."""

from msgspec import Struct

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState, Phase, Process
from vnxd.core.model.need import RANK, Need
from vnxd.core.model.readings import Activity
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Rotation, Terminal
from vnxd.core.model.values import Instant
from vnxd.core.notation import format_duration
from vnxd.core.quota import pacing
from vnxd.core.reasons import Cause, Reason, RotationCause, Wait, WaitCode
from vnxd.core.rotation import causes, handover, trial, validation
from vnxd.core.rotation.signals import age, context
from vnxd.core.scheduling import availability
from vnxd.core.scheduling.eligibility import Eligibility

CACHE_MARGIN_SECONDS = 60
"""How long before the prompt cache expires a cooldown gives way. After that a handover costs far more."""
_PASSIVE_MODES = {"observe": WaitCode.OBSERVE_MODE, "nudge": WaitCode.NUDGE_MODE}


class DueRotation(Struct, frozen=True):
    """A rotation that is wanted, and what it still waits for."""

    need: Need
    waits_for: Wait | None = None


def due(state: State, terminal: Terminal, now: Instant) -> DueRotation | None:
    if terminal.rotation or not terminal.ready:
        return None
    policy, need = state.policy_of(terminal), causes.to_act_on(state, terminal, now.steady)
    if not need and state.rotates(terminal) and policy.is_permanent and not terminal.dispatch_id:
        need = context.idle_need(state, terminal)
    if need:
        return DueRotation(need, _obstacle(state, terminal, need, now))
    mode = policy.rotation.mode
    if mode in _PASSIVE_MODES and (need := causes.most_urgent(state, terminal, now.steady)):
        return DueRotation(need, Wait(_PASSIVE_MODES[mode], f"rotation.mode is `{mode}`"))
    return None


def _obstacle(state: State, terminal: Terminal, need: Need, now: Instant) -> Wait | None:
    if need.urgency == "hard" and _mid_turn(state, terminal):
        return None
    if not availability.at_boundary(state, terminal):
        return Wait(WaitCode.BOUNDARY, "the current work is not finished")
    if need.urgency != "hard" and availability.in_group(state, terminal):
        return Wait(WaitCode.GROUP, f"the group {terminal.group} is not finished")
    if need.optional and (terminal.paused or state.fleet.paused):
        return Wait(WaitCode.PAUSED, "it is paused")
    if (
        state.fleet.over_budget
        and need.code is not RotationCause.MANUAL
        and not state.policy_of(terminal).is_personal
    ):
        return Wait(WaitCode.BUDGET, "today's budget is spent")
    if need.optional and (reserved := pacing.reserve_wait(state, terminal.provider, None, now.steady)):
        return reserved
    if _attended_seconds(state, terminal, need, now):
        return Wait(WaitCode.ATTENDED, "a person is using the terminal")
    if need.overrides_cooldown:
        return None
    cooling = _cooldown(state, terminal, need, now.steady)
    if cooling and not _cache_expiring(state, terminal, now):
        return Wait(WaitCode.COOLDOWN, cooling)
    other = availability.slot_holder(state)
    return Wait(WaitCode.SLOT, f"{other.name} is rotating") if other else None


def _mid_turn(state: State, terminal: Terminal) -> bool:
    dispatch, reading = state.dispatch(terminal), state.reading(terminal)
    if terminal.block or not reading or reading.over:
        return False
    return dispatch.state is DispatchState.RUNNING if dispatch else reading.activity is Activity.BUSY


def _cooldown(state: State, terminal: Terminal, need: Need, now: float) -> str | None:
    """Say how much of the cooldown is left, if it holds this rotation back."""
    if not (remaining := state.cooldown_remaining(now)):
        return None
    # Kept strictly, a cooldown would let the fleet shed less context than busy workers produce.
    if (
        need.urgency == "due"
        and not state.policy.strict_cooldown
        and Eligibility(state, now).has_work_for(terminal)
    ):
        return None
    return f"{format_duration(remaining)} of cooldown left"


def _cache_seconds_left(state: State, terminal: Terminal, now: Instant) -> float:
    """Return how much longer the prompt cache holds the session, or 0 if that is unknown or of no account."""
    reading = state.reading(terminal)
    expires_at = reading.cache_expires_at_utc if reading and not state.policy.strict_cooldown else None
    return max(0.0, expires_at - now.utc) if expires_at else 0.0


def _cache_expiring(state: State, terminal: Terminal, now: Instant) -> bool:
    """Return whether the cache is about to expire, and would do so before the cooldown ends."""
    left = _cache_seconds_left(state, terminal, now)
    return 0 < left <= min(CACHE_MARGIN_SECONDS, state.cooldown_remaining(now.steady))


def _attended_seconds(state: State, terminal: Terminal, need: Need, now: Instant) -> float:
    """Return how much longer a person at the terminal holds the rotation off.

    In their own session they hold off all but their own request, and on a worker only an early one.
    """
    reading, policy = state.reading(terminal), state.policy_of(terminal)
    theirs = need.code is not RotationCause.MANUAL if policy.is_personal else need.urgency == "early"
    if not theirs or not reading or not reading.attended_at_utc:
        return 0.0
    return max(0.0, reading.attended_at_utc + policy.rotation.unattended_seconds - now.utc)


def request_handovers(decision: Decision) -> None:
    """Ask for the handovers that are wanted and allowed, the most urgent and the fullest first."""
    state, now = decision.state, decision.now
    if state.stopping:
        return
    wanted = []
    for terminal in (each for each in state.fleet.terminals.values() if each.ready):
        if expiry := age.expires_at(state, terminal):
            decision.due_or_wake(expiry)
        if found := due(state, terminal, now):
            rank = (
                RANK[found.need.urgency],
                not found.need.optional,
                context.gauge(state, terminal).used_pct or 0,
            )
            wanted.append((rank, terminal, found))
    recorded = len(decision.receipts)
    for _, terminal, found in sorted(wanted, key=lambda entry: entry[0], reverse=True):
        # Asking one terminal changes the answer for the next.
        latest = due(state, terminal, now) if len(decision.receipts) > recorded else found
        if latest and latest.waits_for:
            _defer(decision, terminal, latest.need, latest.waits_for)
        elif latest:
            _ask(decision, terminal, latest.need)


def _ask(decision: Decision, terminal: Terminal, need: Need) -> None:
    """Ask for a handover, unless a rotation has just made this session and another would do no better."""
    state = decision.state
    reading, gauge = state.reading(terminal), context.gauge(state, terminal)
    if need.urgency == "hard" and reading and terminal.session and terminal.session.rotated:
        first = reading.first_context_tokens
        too_full = need.code is not RotationCause.LOOP if first is None else gauge.band_of(first) == "hard"
        if too_full:
            why = validation.too_full(context.Gauge(first, gauge.window))
            decision.end_agent(terminal, why.code, why.detail)
            return
    held_back = not need.overrides_cooldown and _cooldown(state, terminal, need, decision.now.steady)
    handover.ask(
        decision, terminal, need, mid_turn=_mid_turn(state, terminal), cache_expiring=bool(held_back)
    )


def _defer(decision: Decision, terminal: Terminal, need: Need, wait: Wait) -> None:
    now, remaining = decision.now, decision.state.cooldown_remaining(decision.now.steady)
    until_expiring = _cache_seconds_left(decision.state, terminal, now) - CACHE_MARGIN_SECONDS
    for seconds in (remaining, until_expiring, _attended_seconds(decision.state, terminal, need, now)):
        decision.due_or_wake(now.steady + seconds)
    news = wait.code is not WaitCode.BOUNDARY and not need.optional
    if news and terminal.session and terminal.session.deferred != wait.code:
        decision.record(
            r.RotationDeferred(
                **decision.about(terminal),
                reason=wait.code,
                detail=f"{need.detail}; {wait.detail}",
                cause=need.code,
                cooldown_remaining_seconds=round(remaining, 3),
            )
        )


def grant_slot(decision: Decision) -> None:
    """Give the slot, if it is free, to one terminal. Hard causes go first."""
    state = decision.state
    rotating = [(each, each.rotation) for each in state.fleet.terminals.values() if each.rotation]
    if state.stopping or any(rotation.replacing and not rotation.paused for _, rotation in rotating):
        return
    for terminal, rotation in sorted(
        rotating, key=lambda pair: (-RANK[pair[1].need.urgency], pair[1].requested_at)
    ):
        if rotation.paused and not terminal.block and terminal.process is not Process.ENDING:
            decision.record(r.RotationResumed(**decision.about(terminal)))
            return
        if rotation.phase is Phase.READY and _replaceable(decision, terminal, rotation):
            _replace(decision, terminal, rotation)
            return


def _replaceable(decision: Decision, terminal: Terminal, rotation: Rotation) -> bool:
    state, now, reading = decision.state, decision.now, decision.state.reading(terminal)
    if not terminal.ready or not reading or reading.over:
        return False
    if seconds := _attended_seconds(state, terminal, rotation.need, now):
        return decision.due_or_wake(now.steady + seconds)
    if (
        rotation.cut_short
        and reading.activity is Activity.BUSY
        and _later_cooldown(decision, terminal, rotation)
    ):
        # It may hang, so the rotation waits and is not called off.
        return decision.due_or_wake(now.steady + state.cooldown_remaining(now.steady))
    if reading.activity is Activity.DIALOG:
        return rotation.cut_short  # Nobody answered it in time, and a respawn answers it neither way.
    return not terminal.block and not reading.obstacle


def _later_cooldown(decision: Decision, terminal: Terminal, rotation: Rotation) -> str | None:
    """Say what is left of the cooldown of another rotation, which has ended since this one was asked for."""
    state, need = decision.state, rotation.need
    since = state.fleet.rotated_at is not None and state.fleet.rotated_at > rotation.requested_at
    return (
        _cooldown(state, terminal, need, decision.now.steady)
        if since and not need.overrides_cooldown
        else None
    )


def _replace(decision: Decision, terminal: Terminal, rotation: Rotation) -> None:
    state, need, override = decision.state, rotation.need, None
    policy, reading = state.policy_of(terminal), state.reading(terminal)
    if cooling := _later_cooldown(decision, terminal, rotation):
        validation.abandon(decision, terminal, rotation, Reason(Cause.COOLDOWN, cooling))
        return
    if state.cooldown_remaining(decision.now.steady):
        why = "cache_expiring" if rotation.cache_expiring else "work_waiting"
        override = need.urgency if need.overrides_cooldown else why
    method = policy.rotation.method
    if rotation.handover_may_be_stale or policy.lane == "headless":
        method = "respawn"  # Only an ended session's handover can be brought up to date.
    if trial.needs_launch(state, terminal):
        method = "respawn"
    if not state.idle(terminal) or (reading and reading.background):
        method = "respawn"  # A clear waits for the turn to end, and background work survives it.
    decision.record(
        r.RotationStarted(
            **decision.about(terminal),
            reason=need.code,
            detail=need.detail,
            urgency=need.urgency,
            method=method,
            handover_path=rotation.handover_path,
            handover_source=rotation.handover_source,
            cooldown_override=override,
        )
    )
