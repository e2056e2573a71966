"""Giving an unattended T0 one turn about what was held, has failed, or has drained."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.fold.night_shift import CAP_SECONDS
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.readings import Outcome
from vnxd.core.model.state import State
from vnxd.core.model.status import NightShiftStatus
from vnxd.core.model.terminal import Purpose, Terminal
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.core.quota import pacing
from vnxd.core.reasons import Cause
from vnxd.core.scheduling import availability
from vnxd.core.terminal import blocks, delivery


def switch(decision: Decision) -> None:
    """Record that the settings have turned the night shift on or off."""
    if (enabled := decision.state.policy.night_shift.enabled) != decision.fleet.night_shift.enabled:
        decision.record(r.NightShiftSwitched(enabled=enabled))


def prompt(decision: Decision) -> None:
    """Begin a turn if there is news and T0 is free, or leave the news to a person if the cap is reached."""
    state, shift, now = decision.state, decision.fleet.night_shift, decision.now.steady
    policy, terminal = state.policy.night_shift, decision.fleet.terminals.get(ORCHESTRATOR)
    if shift.turn or not (shift.troubles or shift.work_ended) or not terminal:
        return
    if not _is_free(state, terminal, now) or not decision.due_or_wake(state.live(terminal).obstructed_until):
        return
    drained = shift.work_ended and _drained(state)
    if not (shift.troubles or drained) or not decision.due_or_wake(shift.news_at + policy.gather_seconds):
        return
    fields, dispatches = decision.about(terminal), tuple(shift.troubles)
    news = [
        f"{each.id} {'is held' if each.state == 'held' else 'failed'}" for each in shift.troubles.values()
    ]
    detail = ", ".join(news + ["the queue is drained"] * drained)
    if _turns_left(state, now):
        decision.record(r.NightShiftPrompted(**fields, detail=detail, dispatches=dispatches, drained=drained))
    else:
        detail = f"night_shift.max_turns is {policy.max_turns}, so T0 gets no turn about this: {detail}"
        decision.record(r.NightShiftSkipped(**fields, detail=detail, dispatches=dispatches, drained=drained))


def status(state: State, now: float) -> NightShiftStatus | None:
    shift, terminal = state.fleet.night_shift, state.fleet.terminals.get(ORCHESTRATOR)
    if not shift.enabled:
        return None
    needs_restart = bool(terminal and terminal.alive and not shift.launched_for_it)
    return NightShiftStatus(turns_left=_turns_left(state, now), needs_restart=needs_restart)


def _turns_left(state: State, now: float) -> int:
    had = sum(now - each < CAP_SECONDS for each in state.fleet.night_shift.turns_at)
    return max(0, state.policy.night_shift.max_turns - had)


def _is_free(state: State, terminal: Terminal, now: float) -> bool:
    """Return whether T0 is idle with nobody attached, and the pause, budget and reserve allow a turn."""
    reading = state.reading(terminal)
    return (
        state.may_start_work
        and reading is not None
        and not reading.attended_at_utc
        and availability.at_boundary(state, terminal)
        and not availability.out_of_service(state, terminal, now)
        and not pacing.reserve_wait(state, terminal.provider, None, now)
    )


def _drained(state: State) -> bool:
    """Return whether nothing runs or lands, and nothing will without someone's word."""
    if len(state.backlog) or any(each.dispatch_id for each in state.fleet.terminals.values()):
        return False
    queue = state.fleet.merge_queue
    landing = queue.due or any(each.state is not LandingState.HELD for each in queue.landings.values())
    return not landing and state.backlog.stands_still()


def follow(decision: Decision, terminal: Terminal) -> None:
    """Record that T0 has taken its turn's prompt, and that the turn is over."""
    state, shift = decision.state, decision.fleet.night_shift
    if not shift.turn or terminal.name != ORCHESTRATOR:
        return
    if not shift.started and terminal.prompted(Purpose.NIGHT_SHIFT) and state.acknowledged(terminal):
        decision.record(r.NightShiftStarted(**decision.about(terminal)))
    elif _person_in_the_way(state, terminal):
        state.live(terminal).obstructed_until = decision.now.steady + delivery.SETTLE_SECONDS
        decision.record(r.NightShiftEnded(**decision.about(terminal), reason="withdrawn"))
    elif ending := _ending(state, terminal):
        decision.record(r.NightShiftEnded(**decision.about(terminal), reason=ending))


def _person_in_the_way(state: State, terminal: Terminal) -> bool:
    """Return whether the delivery has met a person, with nothing of the prompt in the input box."""
    live = state.live(terminal)
    if state.fleet.night_shift.started or not live.delivering(terminal) or not live.delivery:
        return False
    obstacle = live.delivery.last.obstacle if live.delivery.last else None
    if not obstacle or live.delivery.in_flight or not terminal.prompted(Purpose.NIGHT_SHIFT):
        return False
    return obstacle.code is Cause.ATTACHED or not live.delivery.touched


def _ending(state: State, terminal: Terminal) -> r.NightEnding | None:
    if not terminal.prompted(Purpose.NIGHT_SHIFT):  # Its session or its process is gone.
        unknown = terminal.gone and terminal.ending and terminal.ending.code is Cause.DELIVERY_UNKNOWN
        return "cut_short" if state.fleet.night_shift.started or unknown else "undelivered"
    if terminal.given_up_prompt() or blocks.given_up(state, terminal):
        return "cut_short"
    answer = state.answer(terminal)
    if not answer or blocks.refused(state, terminal, answer):
        return None  # A refused turn is tried again, as any is.
    return "answered" if answer.outcome is Outcome.ANSWERED else "cut_short"
