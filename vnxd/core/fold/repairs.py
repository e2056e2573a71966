"""How receipts change a landing's repair. They are applied after the landing and the dispatch have them."""

from vnxd.core import receipts as r
from vnxd.core.fold import dispatches
from vnxd.core.fold.routing import by_receipt, only
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.landing import Landing
from vnxd.core.model.repair import Repair
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause


@by_receipt
def apply(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    queue = fleet.merge_queue
    match receipt:
        case r.LandingRepairRequested() if landing := queue.landings.get(receipt.landing_id):
            _request(landing, receipt)
            queue.in_repair = [*(each for each in queue.in_repair if each != landing.id), landing.id]
        case r.RepairOpened():
            _open(fleet, receipt, at)
        case r.DispatchAssigned() if dispatch and (landing := queue.mended_by(dispatch)):
            target = queue.targets[landing.base_branch]
            tip = target.move.receipt.commit if target.move else target.tip
            if landing.repair and tip and not dispatch.branch:
                landing.repair.onto, landing.repair.onto_branch = tip, target.branch
        case r.LandedBranchMoved(reason=Cause.MOVED_BY_HAND):
            for each in queue.landings.values():
                if each.repair and each.base_branch == receipt.base_branch:
                    each.repair.outdated = True
        case r.RepairClosed():
            queue.repairers = [each for each in queue.repairers if each != receipt.dispatch_id]
            landing = queue.landings.get(receipt.landing_id)
            if landing and landing.repair and landing.repair.id == receipt.dispatch_id:
                landing.repair.closed = receipt
                landing.words = tuple(dispatch.words) if dispatch else landing.words


@only(r.LandingChange, r.DispatchRetried)
def drop_ended(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    queue = fleet.merge_queue
    queue.in_repair = [each for each in queue.in_repair if _is_in_repair(queue.landings.get(each))]


def _is_in_repair(landing: Landing | None) -> bool:
    return landing is not None and landing.repair is not None and landing.state is not LandingState.HELD


def _request(landing: Landing, receipt: r.LandingRepairRequested) -> None:
    earlier = landing.repair
    failed = earlier.closed if earlier and not earlier.succeeded else None
    landing.words += receipt.words
    landing.repair = Repair(
        request=receipt,
        onto=receipt.onto,
        onto_branch=landing.base_branch,
        overtaken=earlier is not None and (earlier.succeeded or earlier.overtaken),
        earlier_failure=failed.detail or failed.reason if failed else None,
    )


def _open(fleet: Fleet, receipt: r.RepairOpened, at: float) -> None:
    dispatch, landing = (
        dispatches.create(fleet, receipt, at),
        fleet.merge_queue.landings.get(receipt.landing_id),
    )
    fleet.merge_queue.repairers.append(dispatch.id)
    if landing and (repair := landing.repair):
        repair.opened, request = True, repair.request
        dispatch.failing = tuple(
            r.CheckFailed(
                check=name,
                kind="quality",
                detail="it fails on the merge",
                duration_seconds=0,
                output_path=request.output_path or "",
            )
            for name in request.failed_checks
        )
