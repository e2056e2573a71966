"""Receipts about repairs. A repair is a dispatch of its own, and `landing_id` is the one that it mends."""

from vnxd.core.reasons import Cause
from vnxd.core.receipts.dispatches import DispatchSpec, Result


class RepairOpened(DispatchSpec, frozen=True, kw_only=True):
    """An agent is to merge a landing with the landed branch of `base`, and make that pass `checks`."""

    landing_id: str


class RepairClosed(Result, frozen=True, kw_only=True):
    """A repair is over. Without a `reason`, its `commit` has kept both sides and passed their checks."""

    landing_id: str
    reason: Cause | None = None
    passed: tuple[str, ...] = ()
    """The SHA-256 of each check's command that has passed on the commit's tree."""
    checks: tuple[str, ...] = ()
    proposed: bool = False
    """Its commit has a finished merge, which may land only on a person's word."""
