"""Receipts about dispatches that are shared between hosts."""

from typing import Literal

from vnxd.core.model.values import Priority
from vnxd.core.reasons import Cause
from vnxd.core.receipts.base import Receipt
from vnxd.core.receipts.dispatches import DispatchEnded, Predecessor, Result

Outcome = Literal["completed", "failed", "cancelled"]


class DispatchShared(Receipt, frozen=True, kw_only=True):
    """A dispatch was accepted for the shared queue. The host that claims it writes `dispatch_queued`."""

    dispatch_id: str
    claim: str
    source: str
    title: str
    body_sha256: str
    priority: Priority


class DispatchReporting(Result, frozen=True, kw_only=True):
    """A shared dispatch is over here, and has left its terminal. It ends once the claim is confirmed."""

    outcome: Outcome


class ClaimLost(Receipt, frozen=True, kw_only=True):
    """This host may no longer work on the dispatch. Its agent is ended, and its work stays on its branch."""

    reason: Cause


class DispatchSuperseded(DispatchEnded, frozen=True, kw_only=True):
    """This host's part in a shared dispatch is over. `outcome` is the result that came too late, if any."""

    outcome: Outcome | None = None


class PredecessorReported(Receipt, frozen=True, kw_only=True):
    """News of a shared dispatch that one of this host's waits for."""

    predecessor: Predecessor
