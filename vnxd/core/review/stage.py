"""The stage at which a dispatch waits for its reviewers, one after another.

The author keeps its terminal, so that findings go back to the session that did the work. Its reviewer works
in its stead, on a terminal of its own that counts against no lane, so no review waits for a worker.
"""

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings, workspace
from vnxd.core.effects import BeginReview, EndReview, FreezeWork, Reviewable
from vnxd.core.model.dispatch import Checking, Dispatch
from vnxd.core.model.policy import Check
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Placing, Reason
from vnxd.core.review import reviewer
from vnxd.core.scheduling import scheduler

_RESULTS: dict[r.ReviewVerdict | None, type[r.CheckRun]] = {
    "approve": r.CheckPassed,
    "changes": r.CheckFailed,
    None: r.CheckError,
}


def proceed(decision: Decision, terminal: Terminal, author: Dispatch, checking: Checking) -> bool:
    """Have the next review done, unless a check has failed. Return whether the dispatch is at this stage."""
    if checking.review:
        if checking.verdict:
            _conclude(decision, terminal, author, checking, checking.verdict)
        return True
    if author.failing or author.parent_id or checking.said.reported == "failed":
        return False
    committing = any(
        isinstance(job, BeginReview) and job.author_id == author.id for job in decision.state.jobs
    )
    if author.unheard and not committing:
        return False  # A later stage takes the addition to its agent, and the work comes here again.
    done = {each.check for each in checking.results}
    due = [each for each in decision.state.policy.reviews(author.spec.checks) if each.name not in done]
    if due and not decision.state.stopping:
        _open(decision, terminal, author, checking, due[0])
    return bool(due)


def tend_reviewers(decision: Decision) -> None:
    """Place each reviewer, and close one that is held, or whose author no longer waits for it."""
    fleet = decision.fleet
    for child in [fleet.dispatches[each] for each in fleet.reviewers]:
        author = fleet.dispatches.get(child.parent_id or "")
        terminal = fleet.terminals.get(author.terminal or "") if author else None
        awaited = author and author.checking and author.checking.review == child.spec
        if not awaited or not terminal or terminal.ending_for(Cause.CANCELLED):
            endings.cancel(decision, child, f"{child.parent_id} no longer waits for it")
        elif child.held:
            reviewer.close(decision, child, child.held)
        elif not child.terminal and _frozen(decision, terminal, child):
            scheduler.place_child(decision, child, Placing.REVIEW)


def _frozen(decision: Decision, terminal: Terminal, child: Dispatch) -> bool:
    """Have the state of the author's branch and worktree noted, and return whether that is done.

    This waits until the review is opened, because only a review's end undoes it.
    """
    if not (terminal.checked_out and child.review):
        return True
    job = FreezeWork(terminal.name, child.id, terminal.checked_out.branch, child.review.commit)
    return bool(decision.run_job(job))


def _open(decision: Decision, terminal: Terminal, author: Dispatch, checking: Checking, check: Check) -> None:
    if not (branch := author.branch):
        why = Reason(
            Cause.NO_WORKTREE, f"a review needs a worktree, and {terminal.name} works in your checkout"
        )
        decision.record(_error(decision, terminal, checking, check.name, why))
        return
    # `b` marks a second review, needed when the commit that let go of the branch is not the approved one.
    name = f"{author.id}.{check.name.replace(':', '-')}-{checking.seq}{'' if terminal.checked_out else 'b'}"
    work = workspace.commit_job(decision.state, terminal, checking.seq) if terminal.checked_out else None
    job = BeginReview(
        terminal=terminal.name,
        author_id=author.id,
        reviewer_id=name,
        base_commit=branch.base_commit,
        work=work or branch.commit or "",
    )
    begun, rejection = decision.run_job(job), author.attempt.rejection
    if isinstance(begun, Reason):
        decision.record(_error(decision, terminal, checking, check.name, begun))
    elif begun and rejection and (rejection.check, rejection.commit) == (check.name, begun.commit):
        # Asking again about the same commit would only go on until some reviewer missed the fault.
        decision.record(replace(rejection, **decision.about(terminal), duration_seconds=0))
    elif begun:
        decision.record(_opening(name, author, check, begun))


def _opening(name: str, author: Dispatch, check: Check, begun: Reviewable) -> r.ReviewOpened:
    spec = author.spec
    return r.ReviewOpened(
        dispatch_id=name,
        author_id=author.id,
        check=check.name,
        commit=begun.commit,
        start=begun.copy,
        provider=check.provider,
        model=check.model,
        timeout_seconds=check.timeout_seconds,
        lane="spawn",
        fresh=True,
        type="review",
        title=f"Review of {author.id}",
        claim=spec.claim,
        source=spec.source,
        body_sha256=spec.body_sha256,
        priority=spec.priority,
    )


def _conclude(
    decision: Decision, terminal: Terminal, author: Dispatch, checking: Checking, closed: r.ReviewClosed
) -> None:
    """Make the verdict the check's result, once the reviewer's process is gone and can touch nothing more."""
    if any(each.parent_id == author.id and not each.gone for each in decision.fleet.terminals.values()):
        return
    reviewer_id = closed.dispatch_id or ""
    if not (findings_path := decision.run_job(EndReview(terminal.name, reviewer_id))):
        return
    if closed.needs_person:
        why = Reason(closed.why.code, f"its reviewer cannot go on: {closed.detail}")
        decision.hold(terminal, why, checking.said.reported)
        return
    result, cause, detail = _RESULTS[closed.verdict], closed.reason, closed.detail
    if closed.verdict == "changes":
        cause = Cause.CHANGES_REQUESTED
        detail = f"the reviewer asks for changes: {detail or 'it gave no findings'}"
    decision.record(
        result(
            **decision.about(terminal) | {"session_id": checking.said.session_id},
            check=closed.check,
            kind="review",
            reason=cause,
            detail=detail,
            commit=closed.commit,
            reviewer_id=reviewer_id,
            duration_seconds=closed.duration_seconds,
            output_path=findings_path,
        )
    )


def _error(
    decision: Decision, terminal: Terminal, checking: Checking, name: str, why: Reason
) -> r.CheckError:
    return r.CheckError(
        **decision.about(terminal) | {"session_id": checking.said.session_id},
        check=name,
        kind="review",
        reason=why.code,
        detail=why.detail,
        duration_seconds=0,
        output_path="",
    )


def progress(author: Dispatch) -> str | None:
    """Say where a dispatch stands with its reviewer, if it waits for one or works on its findings."""
    if author.checking and (review := author.checking.review):
        return f"waits for {review.dispatch_id} to review {review.commit[:10]}"
    findings = (each.detail for each in author.failing if each.kind == "review")
    return None if author.checking else next(findings, None)
