"""Receipts about reviews. A reviewer is a dispatch of its own, and `author_id` is the one that it judges."""

from typing import Literal

from vnxd.core.reasons import Cause
from vnxd.core.receipts.base import Metered
from vnxd.core.receipts.dispatches import DispatchSpec

ReviewVerdict = Literal["approve", "changes"]


class ReviewOpened(DispatchSpec, frozen=True, kw_only=True):
    """A reviewer is to judge `commit`. It works at `start`, a copy without the author's messages."""

    author_id: str
    check: str
    commit: str


class ReviewClosed(Metered, frozen=True, kw_only=True):
    """A reviewer is over. `detail` begins its findings, or without a `verdict` says why there is none."""

    author_id: str
    check: str
    commit: str
    verdict: ReviewVerdict | None
    reason: Cause | None = None
    needs_person: bool = False
    """It stopped for something that only a person can clear, so its author is held."""
    duration_seconds: float = 0.0
