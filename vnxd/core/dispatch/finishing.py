"""The stages between the agent's last word and the ending.

A stage returns True while the dispatch is at it, and False once the dispatch may go past. Each time
the stages are asked again from the first, so none needs to remember where it was.
"""

from vnxd.core import children
from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import checks, endings, merges, words, workspace
from vnxd.core.landing import repair_work
from vnxd.core.model.dispatch import Checking, Dispatch
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Reason
from vnxd.core.review import stage as review


def proceed(decision: Decision, terminal: Terminal) -> None:
    """Take a dispatch that is `checking` to its next stage, and end it after the last."""
    dispatch = decision.state.dispatch(terminal)
    if not dispatch or not (checking := dispatch.checking) or terminal.ending_for(Cause.CANCELLED):
        return
    if not any(stage(decision, terminal, dispatch, checking) for stage in STAGES):
        endings.end_as_said(decision, dispatch, checking.said)


def _await_parent(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> bool:
    """Keep a child back until its parent has named the commit to judge, and again once that is judged."""
    return dispatch.parent_id is not None and (checking.judged or not checking.commit)


def _run_checks(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> bool:
    """Run the commands that the dispatch names, unless its agent has given up or its merge is refused."""
    lost = checking.said.reported == "failed" or isinstance(checking.merge, r.MergeRefused)
    names = () if lost else repair_work.checks(decision.state, dispatch)
    policy = decision.state.policy
    later = {*policy.rule_checks, *(each.name for each in policy.reviews(names))}
    return checks.run_next(
        decision, terminal, dispatch, checking, [name for name in names if name not in later]
    )


def _ask_for_fix(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> bool:
    """Send failed checks back to the agent, or to a new one if its session is gone, while fixes are left."""
    fixes, names = dispatch.attempt.fixes, tuple(each.check for each in dispatch.failing)
    if not names or fixes >= dispatch.spec.fixes:
        return False
    same_session = terminal.session and terminal.session.id == checking.said.session_id
    if terminal.ready and same_session and (terminal.checked_out or not dispatch.branch):
        decision.record(r.FixRequested(**decision.about(terminal), fix=fixes + 1, failed_checks=names))
    else:
        detail = f"{', '.join(names)} failed, and the session that could fix it is gone"
        decision.requeue(terminal, Reason(Cause.CHECKS_FAILED, detail))
    return True


def _run_rule_checks(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> bool:
    return checks.run_next(decision, terminal, dispatch, checking, decision.state.policy.rule_checks)


def _have_parent_judge(
    decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking
) -> bool:
    if child := children.rules_for(dispatch):
        child.judge(decision, terminal, dispatch, checking)
    return child is not None


def _commit(decision: Decision, terminal: Terminal, dispatch: Dispatch, checking: Checking) -> bool:
    if terminal.checked_out and terminal.alive:
        workspace.commit(decision, terminal)
        return True
    return terminal.checked_out is not None


STAGES = (
    _await_parent,
    merges.examine,
    _run_checks,
    review.proceed,
    _ask_for_fix,
    _run_rule_checks,
    words.back_to_agent,
    _have_parent_judge,
    _commit,
    merges.require_concluded,
    words.back_to_queue,
)
