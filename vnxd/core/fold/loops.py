"""How receipts move a dispatch through the steps against a loop."""

from vnxd.core import receipts as r
from vnxd.core.fold.routing import by_receipt
from vnxd.core.model.dispatch import Attempt
from vnxd.core.model.loops import Loop


@by_receipt
def apply(attempt: Attempt, receipt: r.Receipt, seq: int) -> None:
    match receipt:
        case r.LoopDetected():
            attempt.loop = Loop(
                step=receipt.step,
                seq=seq,
                detail=receipt.detail or "",
                session_id=receipt.session_id,
                calls_finished=receipt.calls_finished,
                trees=receipt.trees,
            )
        case r.LoopEnded() | r.DispatchReleased() | r.DispatchChecking():
            attempt.loop = None
