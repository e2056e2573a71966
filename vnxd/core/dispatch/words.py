"""Additions to a dispatch's instruction: taking them, and seeing that its agent hears each once.

A prompt that opens a session has all of them. Later ones go by the hook of the next tool call, or by a
prompt if the turn ends first. Only a reading that shows one in the conversation counts as its delivery.
"""

from collections.abc import Sequence

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, subject
from vnxd.core.effects import CommitWorkspace
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.actor import PERSON
from vnxd.core.model.dispatch import Checking, Dispatch, Held
from vnxd.core.model.hook_policy import WordsOffer
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Purpose, Terminal
from vnxd.core.model.words import MAX_TELL_CHARACTERS, MAX_TOTAL_CHARACTERS, Words
from vnxd.core.reasons import Cause, Reason

_NOT_ABOUT_THE_TASK = (Purpose.HANDOVER, Purpose.BOOTSTRAP, Purpose.CLEAR)


def refusal(dispatch_id: str, text: str, earlier: Sequence[Words]) -> str | None:
    """Say why this text cannot be added to a dispatch that has been told these words."""
    if not text.strip():
        return f"the message for {dispatch_id} is empty; give the text"
    if len(text) > MAX_TELL_CHARACTERS:
        return (
            f"cannot tell {dispatch_id} {len(text):,} characters; "
            f"keep it to {MAX_TELL_CHARACTERS:,}, or name a file in it"
        )
    if len(text) + sum(len(each.text) + len(each.question or "") for each in earlier) > MAX_TOTAL_CHARACTERS:
        return (
            f"cannot tell {dispatch_id} more: its additions would pass {MAX_TOTAL_CHARACTERS:,} characters; "
            "add another dispatch after it"
        )
    return None


def tell(decision: Decision, dispatch: Dispatch, text: str) -> str | None:
    """Carry out `vnxd tell`, or return why not."""
    if dispatch.report or (dispatch.fork and dispatch.fork.ending):
        return f"cannot tell {dispatch.id}: it is over, and only its ending is left to record"
    if dispatch.claim_lost:
        return f"cannot tell {dispatch.id} just now: it is leaving this host; try again in a moment"
    terminal = decision.fleet.terminals.get(dispatch.terminal or "")
    if terminal and terminal.ending_for(Cause.CANCELLED):
        return f"cannot tell {dispatch.id}: it is being cancelled"
    if not (why := refusal(dispatch.id, text, dispatch.words)):
        decision.record(r.InstructionAdded(**subject(dispatch), detail=text))
    return why


def question(dispatch: Dispatch) -> str | None:
    """Return what a held dispatch's agent has asked. An older vnxd recorded only the start of it."""
    if dispatch.unanswered:
        return "\n\n".join(ask.question for ask in dispatch.unanswered)
    if isinstance(dispatch.status, Held) and dispatch.status.question:
        return dispatch.status.question
    why = dispatch.held
    return why.detail if why and why.code in (Cause.BLOCKED, Cause.NO_RESULT) else None


def follow(decision: Decision, terminal: Terminal) -> None:
    """Record what a person has typed at a dispatch's agent, and which additions its model has had."""
    state, session = decision.state, terminal.session
    dispatch, reading = state.dispatch(terminal), state.reading(terminal)
    if not (dispatch and reading and session):
        return
    for typed in reading.typed:
        if typed.number > session.typed and typed.after_ref >= terminal.assigned_seq:
            decision.record(
                r.InstructionAdded(
                    **decision.about(terminal),
                    kind="typed",
                    detail=typed.text,
                    typed_number=typed.number,
                    actor=PERSON,
                )
            )
            return
    ids = tuple(
        each.id
        for each in _out_of_context(state, terminal, dispatch)
        if each.id in reading.words - reading.dropped_words
    )
    if ids and dispatch.state is DispatchState.RUNNING:
        decision.record(r.InstructionDelivered(**decision.about(terminal), words_ids=ids))


def _out_of_context(state: State, terminal: Terminal, dispatch: Dispatch) -> tuple[Words, ...]:
    """List the additions that the session has not had since it was last compacted, or has lost again."""
    reading = state.reading(terminal)
    dropped = reading.dropped_words if reading else frozenset()
    compactions = terminal.session.compactions if terminal.session else 0
    return tuple(
        each for each in dispatch.words if dispatch.heard.get(each.id) != compactions or each.id in dropped
    )


def for_prompt(state: State, terminal: Terminal, purpose: Purpose) -> tuple[Words, ...]:
    """List the additions that a prompt carries. Whenever the task is given, all of them go with it."""
    dispatch = state.dispatch(terminal)
    if not dispatch or purpose in _NOT_ABOUT_THE_TASK:
        return ()
    return (
        tuple(dispatch.words) if purpose is Purpose.DISPATCH else _out_of_context(state, terminal, dispatch)
    )


def for_hooks(state: State, terminal: Terminal) -> WordsOffer | None:
    """Return what the next tool call is to bring. A prompt that is on its way brings it instead."""
    dispatch, reading, prompt = state.dispatch(terminal), state.reading(terminal), terminal.prompt
    if not (dispatch and dispatch.words and reading and prompt):
        return None
    round_ = f"p{prompt.ref}c{len(reading.compactions)}s{reading.swallowed}"
    if not state.acknowledged(terminal):
        carried = () if prompt.pastes_words else for_prompt(state, terminal, prompt.purpose)
        return WordsOffer(dispatch.id, carried, round_, beside_prompt=True) if carried else None
    if dispatch.state is not DispatchState.RUNNING or reading.delegating:
        return None
    words = _out_of_context(state, terminal, dispatch)
    return WordsOffer(dispatch.id, words, round_) if words else None


def send_unheard(decision: Decision, terminal: Terminal, dispatch: Dispatch) -> bool:
    """Prompt an agent whose turn has ended with what it has not heard. Return whether there is any such.

    If its session is over, the next one gets it.
    """
    reading = decision.state.reading(terminal)
    if dispatch.unheard and terminal.ready and reading and not reading.over:
        decision.record(r.InstructionSent(**decision.about(terminal), words_ids=dispatch.unheard))
    return bool(dispatch.unheard)


def back_to_agent(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> bool:
    """The stage that takes what was added during the checks to the agent, while it still has the branch."""
    state = decision.state
    if not dispatch.unheard or dispatch.parent_id:
        return False
    # A commit lets go of the branch, and one that began before a restart may have done so unrecorded.
    may_have_committed = terminal.worktree and (
        not terminal.checked_out
        or checking.seq <= state.started_seq
        or any(isinstance(job, CommitWorkspace) and job.dispatch_id == dispatch.id for job in state.jobs)
    )
    same_session = terminal.ready and terminal.session and terminal.session.id == checking.said.session_id
    if may_have_committed or not same_session:
        return False
    decision.record(r.InstructionSent(**decision.about(terminal), words_ids=dispatch.unheard))
    return True


def back_to_queue(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> bool:
    """The last stage, which queues a dispatch again if it would otherwise end with an addition unheard."""
    if dispatch.unheard:
        decision.requeue(
            terminal, Reason(Cause.TOLD, "its instruction was added to after its turn had ended")
        )
    return bool(dispatch.unheard)
