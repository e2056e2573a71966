"""Stopping an agent that repeats itself without progress: it is told, then rotated, and then held."""

from enum import Enum, auto

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.hook_policy import ContextNote
from vnxd.core.model.loops import CallHistory, Loop, LoopStep, Repetition
from vnxd.core.model.readings import Activity, Reading
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Purpose, Terminal
from vnxd.core.reasons import Cause

VARIED_CALLS: dict[LoopStep, int] = {"tell": 15, "rotate": 50}
"""So many new calls are progress, even if no file changes. A fresh session makes many to get its bearings."""
_NAMED_CALLS = 4


class Watch(Enum):
    """What the daemon must look at for these rules."""

    NOTHING = auto()
    CALLS = auto()
    CALLS_AND_FILES = auto()


def watch(state: State, terminal: Terminal) -> Watch:
    dispatch = state.dispatch(terminal)
    if not dispatch or not state.policy.loop_repeats or state.policy_of(terminal).is_personal:
        return Watch.NOTHING
    return Watch.CALLS_AND_FILES if dispatch.attempt.loop else Watch.CALLS


def current(state: State, terminal: Terminal) -> Loop | None:
    """Return the latest step against a loop of the terminal's dispatch, unless it has made progress since."""
    dispatch = state.dispatch(terminal)
    return dispatch.attempt.loop if dispatch and state.policy.loop_repeats else None


def calls_needed(repetition: Repetition, repeats: int) -> int:
    """Return how many repeated calls make a loop. A cycle must also come round twice more."""
    return max(repeats, 2 * len(repetition.calls))


def follow(decision: Decision, terminal: Terminal) -> None:
    """Take the next step against a loop, or record that it is over."""
    state = decision.state
    dispatch, reading = state.dispatch(terminal), state.reading(terminal)
    if not dispatch or not reading or watch(state, terminal) is Watch.NOTHING or not terminal.ready:
        return
    loop, history = dispatch.attempt.loop, reading.calls
    if dispatch.state is not DispatchState.RUNNING or terminal.rotation:
        return
    if loop and loop.step == "hold":
        decision.end_agent(terminal, Cause.LOOP, _why_held(dispatch, loop))
    elif history.prompt_ref < terminal.assigned_seq:
        return  # Those calls were for an earlier dispatch.
    elif loop and (progress := _progress(loop, history)):
        decision.record(r.LoopEnded(**decision.about(terminal), detail=progress))
    elif history.repetition and (step := _next_step(decision, terminal, loop, reading, history.repetition)):
        decision.record(
            r.LoopDetected(
                **decision.about(terminal),
                detail=describe(history.repetition),
                step=step,
                calls=history.repetition.calls,
                calls_finished=history.finished,
                trees=tuple(dict.fromkeys((*(loop.trees if loop else ()), *history.trees))),
            )
        )


def _progress(loop: Loop, history: CallHistory) -> str | None:
    if loop.trees and history.trees and history.trees[-1] not in loop.trees:
        return "its files have changed"
    if history.varied >= VARIED_CALLS[loop.step]:
        return f"it has made {history.varied} new calls"
    return None


def _next_step(
    decision: Decision, terminal: Terminal, loop: Loop | None, reading: Reading, repetition: Repetition
) -> LoopStep | None:
    """Return the step that is due. Each needs a whole new run of repeats after the one before."""
    policy = decision.state.policy_of(terminal)
    needed = calls_needed(repetition, decision.state.policy.loop_repeats or 0)
    if repetition.count < needed or reading.activity is not Activity.BUSY or terminal.block:
        return None
    if not loop:
        return "tell"
    if loop.session_id == reading.session_id:
        # A call that the CLI itself rejects runs no hook, so the note may never get through.
        patience = needed + 1 if _note_key(loop) in reading.heard else 2 * needed
        if reading.calls.finished - loop.calls_finished < patience:
            return None
        if loop.step == "rotate" and policy.rotates:
            return None  # That is about to happen.
    attended = reading.attended_at_utc
    if attended and decision.now.utc - attended < policy.rotation.unattended_seconds:
        return None
    return "rotate" if loop.step == "tell" and policy.rotates else "hold"


def describe(repetition: Repetition) -> str:
    """Name the approach that fails, for the agent, its successor and a person alike."""
    calls = repetition.calls
    named = ", then ".join(f"`{each}`" for each in calls[:_NAMED_CALLS])
    named += f" and {len(calls) - _NAMED_CALLS} more" if calls[_NAMED_CALLS:] else ""
    results = "results" if calls[1:] else "result"
    failure = f"; it fails with: {repetition.failure}" if repetition.failure else ""
    return f"repeating {named} with the same {results}, and no lasting change to any file{failure}"


def _why_held(dispatch: Dispatch, loop: Loop) -> str:
    name = dispatch.repair.landing_id if dispatch.repair else dispatch.parent_id or dispatch.id
    return (
        f"the agent kept {loop.detail}\n"
        f'Mend what is in its way, or give it another approach: `vnxd release {name} -m "..."`'
    )


def _note_key(loop: Loop) -> str:
    return f"loop{loop.seq}"


def notes(state: State, terminal: Terminal) -> list[ContextNote]:
    """List the note for the session that loops, or for a later one that is given its dispatch."""
    loop, session = current(state, terminal), terminal.session
    if not loop or not session or state.policy_of(terminal).is_personal:
        return []
    key, detail = _note_key(loop), loop.detail
    if session.id == loop.session_id and loop.step == "tell":
        return [ContextNote(key=key, topic="loop", detail=detail, urgent=True)]
    if session.id != loop.session_id and terminal.prompted(Purpose.DISPATCH):
        return [ContextNote(key=key, topic="failed_approach", detail=detail, urgent=True)]
    return []
