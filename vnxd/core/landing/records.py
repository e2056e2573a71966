"""Recording the steps of one landing."""

from typing import TypedDict

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.model.landing import Landing, Trouble
from vnxd.core.reasons import Reason


class Subject(TypedDict):
    """The fields of a receipt that name its landing."""

    dispatch_id: str | None
    base_branch: str


def subject(landing: Landing) -> Subject:
    return Subject(dispatch_id=landing.dispatch_id, base_branch=landing.base_branch)


def hold(decision: Decision, landing: Landing, why: Reason, trouble: Trouble | None = None) -> None:
    """Leave the landing to a person."""
    decision.record(
        r.LandingHeld(
            **subject(landing),
            reason=why.code,
            detail=why.detail + (f" (see {trouble.output_path})" if trouble and trouble.output_path else ""),
            conflicts=trouble.conflicts if trouble else (),
            failed_checks=trouble.failed_checks if trouble else (),
            output_path=trouble.output_path if trouble else None,
        )
    )


def requeue(decision: Decision, landing: Landing, why: Reason | None = None) -> None:
    """Take the landing out of its batch, to wait for another."""
    decision.record(
        r.LandingRequeued(
            **subject(landing), reason=why.code if why else None, detail=why.detail if why else None
        )
    )


def own_commits(base_branch: str, commit: str) -> r.LandingQueued:
    """Build the receipt that queues the user's own new commits."""
    title = f"Your new commits on {base_branch}"
    return r.LandingQueued(base_branch=base_branch, title=title, branch=base_branch, commit=commit)
