"""A reviewer on its terminal: placed, read for its verdict, and closed.

This module is the `ChildRules` of a reviewer.
"""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.effects import FinalMessage, ForkNotice
from vnxd.core.model.dispatch import Checking, Dispatch
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Reported
from vnxd.core.reasons import Cause, Fate, Reason, aftermath
from vnxd.core.review import verdict_line


def notice(state: State, child: Dispatch) -> ForkNotice | None:
    return None


def out_of_budget(state: State, child: Dispatch, now: float) -> bool:
    return False


def worth_rotating(state: State, child: Dispatch, now: float) -> bool:
    return False


def take_turn(decision: Decision, terminal: Terminal, child: Dispatch, word: Reported | None) -> bool:
    """Close a reviewer that has given its verdict. One that has not is asked, as any agent is."""
    if not word or not (answer := decision.state.answer(terminal)):
        return False
    account = verdict_line.read(answer)
    decision.messages.append(FinalMessage(child.id, account.text))
    _record_close(decision, child, "approve" if word == "done" else "changes", verdict_line.summary(account))
    return True


def judge(decision: Decision, terminal: Terminal, child: Dispatch, checking: Checking) -> None:
    raise AssertionError("a reviewer has no checks")


def fate(state: State, child: Dispatch, ending: Reason) -> Fate:
    # Each try has a new terminal, so no breaker would stop a reviewer whose worktree cannot be made.
    return Fate.HELD if aftermath(ending).trips_breaker else aftermath(ending).dispatch


def close(decision: Decision, child: Dispatch, reason: Reason) -> None:
    _record_close(decision, child, None, reason.detail or reason.code, reason.code)


def _record_close(
    decision: Decision,
    child: Dispatch,
    verdict: r.ReviewVerdict | None,
    detail: str,
    cause: Cause | None = None,
) -> None:
    review = child.review
    assert review
    started_at = child.attempt.started_at
    decision.record(
        r.ReviewClosed(
            **decision.metered_dispatch(child),
            author_id=review.author_id,
            check=review.check,
            commit=review.commit,
            verdict=verdict,
            reason=cause,
            detail=detail or None,
            needs_person=child.held is not None and cause is not Cause.CANCELLED,
            duration_seconds=0 if started_at is None else round(decision.now.steady - started_at, 3),
        )
    )
