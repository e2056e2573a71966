"""What follows from the agent's word on its work, from the lack of one, or from a person's in its place."""

from vnxd.core import children
from vnxd.core import receipts as r
from vnxd.core.asks import texts
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings, result_line, running, words, workspace
from vnxd.core.dispatch.result_line import Account
from vnxd.core.effects import FinalMessage
from vnxd.core.model.dispatch import Delivering, Dispatch, Running
from vnxd.core.model.readings import Outcome, Reading
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Reason
from vnxd.core.review import verdict_line
from vnxd.core.terminal import blocks

ACCEPTED = "its work was accepted as done"


def conclude(decision: Decision, terminal: Terminal) -> None:
    """Act on the end of a running dispatch's turn."""
    state = decision.state
    dispatch, reading, answer = state.dispatch(terminal), state.reading(terminal), state.answer(terminal)
    if not (dispatch and reading and answer and isinstance(dispatch.status, Running)):
        return
    if blocks.given_up(state, terminal):
        endings.fail(decision, dispatch, Reason(Cause.API_ERROR, answer.message))
        return
    if answer.outcome is not Outcome.ANSWERED or blocks.stopped_at_limit(decision, terminal):
        return
    asked = dispatch.status.result_request
    account = (verdict_line if dispatch.review else result_line).read(answer, asked=asked is not None)
    if (child := children.rules_for(dispatch)) and child.take_turn(
        decision, terminal, dispatch, account.word
    ):
        return
    if words.send_unheard(decision, terminal, dispatch):
        return
    if account.word:
        _take_word(decision, terminal, dispatch, reading, account)
    elif not _waits_for_word(decision, terminal, reading, account, asked):
        _lack_word(decision, terminal, dispatch, reading, account, asked is not None)


def _waits_for_word(
    decision: Decision,
    terminal: Terminal,
    reading: Reading,
    account: Account,
    asked: r.ResultRequested | None,
) -> bool:
    """Return whether the word may yet come: after the agent's background commands, or in another session."""
    if reading.over or not terminal.ready:
        return reading.background_is_new or not asked
    waited = asked is not None and asked.reason is Cause.BACKGROUND_TIMEOUT
    if account.has_result_line or waited or not reading.background_is_new:
        return False
    since = decision.state.live(terminal).progress_at
    return not decision.due_or_wake(since + decision.state.policy.limits.background_seconds)


def _lack_word(
    decision: Decision,
    terminal: Terminal,
    dispatch: Dispatch,
    reading: Reading,
    account: Account,
    asked: bool,
) -> None:
    """Ask for the word once, and after that hold the dispatch."""
    if asked and decision.state.policy.completes_without_result and not dispatch.review:
        _take_word(decision, terminal, dispatch, reading, account)
        return
    decision.messages.append(FinalMessage(dispatch.id, account.text))
    if asked and dispatch.review:
        detail = f"the reviewer gave no verdict: {account.summary}".removesuffix(": ")
        endings.fail(decision, dispatch, Reason(Cause.NO_VERDICT, detail))
    elif asked:
        _hold(decision, terminal, Cause.NO_RESULT, "the agent gave no clear result", account)
    else:
        reason = (
            Cause.BACKGROUND_TIMEOUT if reading.background_is_new and not account.has_result_line else None
        )
        decision.record(r.ResultRequested(**decision.about(terminal), reason=reason))


def _take_word(
    decision: Decision, terminal: Terminal, dispatch: Dispatch, reading: Reading, account: Account
) -> None:
    decision.messages.append(FinalMessage(dispatch.id, account.text))
    said = r.DispatchChecking(
        **decision.about(terminal),
        detail=account.summary or None,
        reported=account.word,
        context_growth_tokens=running.growth(dispatch, reading),
        response_seconds=reading.response_seconds,
    )
    if account.word == "blocked":
        _hold(decision, terminal, Cause.BLOCKED, "the agent is blocked", account)
    elif has_checks(decision.state, dispatch) or terminal.checked_out:
        decision.record(said)
    else:
        endings.end_as_said(decision, dispatch, said)


def _hold(decision: Decision, terminal: Terminal, cause: Cause, what: str, account: Account) -> None:
    """Hold the dispatch, with the agent's last message as the question for a person."""
    why = Reason(cause, f"{what}: {account.summary}" if account.summary else what)
    question = texts.for_next_receipt(decision, account.text) if account.summary else None
    decision.hold(terminal, why, account.word, question)


def check_accepted(decision: Decision, terminal: Terminal) -> None:
    """Send work that has been accepted straight to its checks, with no word to the agent."""
    state, dispatch = decision.state, decision.state.dispatch(terminal)
    if not (dispatch and isinstance(dispatch.status, Delivering) and dispatch.status.accepted):
        return
    if terminal.ready and not workspace.unprepared(state, terminal):
        fields = decision.about(terminal) | {"session_id": None}  # This session has not seen the dispatch.
        said = dispatch.attempt.unreviewed or r.DispatchChecking(
            reason=Cause.ACCEPTED, detail=ACCEPTED, reported=None
        )
        decision.record(
            r.DispatchChecking(**fields, reason=said.reason, detail=said.detail, reported=said.reported)
        )


def has_checks(state: State, dispatch: Dispatch) -> bool:
    return bool(dispatch.spec.checks or state.policy.rule_checks)
