"""What follows from the agent's word on its work, from the lack of one, or from a person's in its place."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, Fields
from vnxd.core.dispatch import endings, result_line, running, workspace
from vnxd.core.dispatch.result_line import Account
from vnxd.core.effects import FinalMessage
from vnxd.core.forks import branches
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Dispatch, Terminal
from vnxd.core.model.readings import Outcome, Reading
from vnxd.core.model.state import State
from vnxd.core.model.values import Reason
from vnxd.core.terminal import blocks

ACCEPTED = Reason("accepted", "a person accepted its work as done")


def conclude(decision: Decision, terminal: Terminal) -> None:
    """Act on the end of a running dispatch's turn."""
    state = decision.state
    dispatch, reading, answer = state.dispatch(terminal), state.reading(terminal), state.answer(terminal)
    if not (dispatch and reading and answer) or dispatch.state is not DispatchState.RUNNING:
        return
    if blocks.given_up(state, terminal):
        endings.fail(decision, dispatch, Reason("api_error", answer.message))
        return
    if answer.outcome is not Outcome.ANSWERED:
        return
    account = result_line.read(answer, despite_later_work=dispatch.asked_for_result)
    if dispatch.fork_id and (account.word != "blocked" or running.in_round(state, dispatch)):
        branches.turn_ended(decision, terminal, dispatch, reading, account.word)
    elif account.word:
        _take_word(decision, terminal, dispatch, reading, account)
    else:
        _lack_word(decision, terminal, dispatch, reading, account)


def _lack_word(
    decision: Decision, terminal: Terminal, dispatch: Dispatch, reading: Reading, account: Account
) -> None:
    """Wait for the agent's background commands, then ask it once, and then hold the dispatch."""
    state = decision.state
    alive = terminal.process is Process.READY and not reading.over
    if not alive and (reading.background_is_new or not dispatch.asked_for_result):
        return  # It goes on in another session.
    deadline = state.live(terminal).progress_at + state.policy.limits.background_seconds
    if (
        reading.background_is_new
        and not dispatch.waited_for_background
        and not decision.due_or_wake(deadline)
    ):
        return
    if dispatch.asked_for_result and state.policy.completes_without_result:
        _take_word(decision, terminal, dispatch, reading, account)
        return
    decision.messages.append(FinalMessage(dispatch.id, account.text))
    if dispatch.asked_for_result:
        detail = "the agent gave no clear result" + (f": {account.summary}" if account.summary else "")
        decision.record(r.DispatchHeld(**decision.metered(terminal), reason="no_result", detail=detail))
    else:
        reason = "background_timeout" if reading.background_is_new else None
        decision.record(r.ResultRequested(**decision.about(terminal), reason=reason))


def _take_word(
    decision: Decision, terminal: Terminal, dispatch: Dispatch, reading: Reading, account: Account
) -> None:
    decision.messages.append(FinalMessage(dispatch.id, account.text))
    word, detail = account.word, account.summary or None
    said: Fields = {"reported": word, "response_seconds": reading.response_seconds}
    grown = running.growth(dispatch, reading)
    if word == "blocked":
        detail = f"the agent is blocked: {detail}" if detail else "the agent is blocked"
        decision.record(
            r.DispatchHeld(**decision.metered(terminal), reason="blocked", detail=detail, reported=word)
        )
    elif has_checks(decision.state, dispatch) or terminal.checked_out:
        fields = decision.about(terminal, detail=detail, context_growth_tokens=grown, **said)
        decision.record(r.DispatchChecking(**fields))
    elif word == "failed":
        endings.fail(decision, dispatch, Reason("reported_failed", detail or ""), **said)
    else:
        fields = decision.ending(dispatch, detail=detail, context_growth_tokens=grown, **said)
        decision.record(r.DispatchCompleted(**fields))


def check_accepted(decision: Decision, terminal: Terminal) -> None:
    """Send work that a person has accepted straight to its checks, with no word to the agent."""
    state, dispatch = decision.state, decision.state.dispatch(terminal)
    if not dispatch or not dispatch.accepted or dispatch.state is not DispatchState.DELIVERING:
        return
    if terminal.process is Process.READY and not workspace.unprepared(state, terminal):
        fields = decision.about(terminal, session_id=None, reason=ACCEPTED.code, detail=ACCEPTED.detail)
        decision.record(r.DispatchChecking(**fields, reported=None))


def rule_checks(state: State) -> list[str]:
    return [name for name, check in state.policy.checks.items() if check.kind == "rule"]


def has_checks(state: State, dispatch: Dispatch) -> bool:
    return bool(dispatch.spec.checks or rule_checks(state))
