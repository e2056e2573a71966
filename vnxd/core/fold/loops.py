"""How receipts move a dispatch through the steps against a loop."""

from vnxd.core import receipts as r
from vnxd.core.fold.routing import by_receipt
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.loops import Loop
from vnxd.core.model.terminal import Terminal


@by_receipt
def apply(fleet: Fleet, dispatch: Dispatch, terminal: Terminal | None, receipt: r.Receipt, at: float) -> None:
    attempt = dispatch.attempt
    match receipt:
        case r.LoopDetected():
            attempt.loop = Loop(
                step=receipt.step,
                seq=fleet.seq,
                detail=receipt.detail or "",
                session_id=receipt.session_id,
                calls_finished=receipt.calls_finished,
                trees=receipt.trees,
            )
        case r.LoopEnded() | r.DispatchReleased() | r.DispatchChecking():
            attempt.loop = None
