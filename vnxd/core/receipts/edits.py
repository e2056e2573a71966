"""The receipt of a change to a dispatch that has not started."""

from vnxd.core.model.values import Priority
from vnxd.core.reasons import Cause, Reason
from vnxd.core.receipts.base import Receipt
from vnxd.core.receipts.dispatches import Predecessor

EDITABLE = ("priority", "predecessors", "title", "body_sha256")
"""The fields that replace those of the same name in the receipt that queued the dispatch."""


class DispatchEdited(Receipt, frozen=True, kw_only=True):
    """`vnxd edit` changed a dispatch that had not started. It has only the fields that changed."""

    priority: Priority | None = None
    predecessors: tuple[Predecessor, ...] | None = None
    hold: bool | None = None
    title: str | None = None
    body_sha256: str | None = None

    @property
    def why(self) -> Reason:
        return Reason(Cause.HOLD, "it was put on hold with `vnxd edit`")
