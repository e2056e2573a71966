"""How receipts change what the night shift has to hear of, and its turn."""

from vnxd.core import receipts as r
from vnxd.core.fold.routing import by_receipt
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.night_shift import NightShift, NightTurn, Trouble
from vnxd.core.model.terminal import Prompt, Purpose, Terminal
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.core.reasons import Cause

CAP_SECONDS = 86400
"""The time over which `night_shift.max_turns` counts."""
MAX_TROUBLES = 50
DETAIL_CHARACTERS = 600


@by_receipt
def follow_turn(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    shift = fleet.night_shift
    match receipt:
        case r.NightShiftSwitched():
            shift.enabled, shift.troubles, shift.work_ended, shift.own_work = receipt.enabled, {}, False, []
        case r.TerminalLaunched() if receipt.terminal == ORCHESTRATOR:
            shift.launched_for_it = shift.enabled
        case r.NightShiftPrompted() if terminal:
            shift.turn, shift.started = _take(shift, receipt), False
            shift.turns_at = [*(each for each in shift.turns_at if at - each < CAP_SECONDS), at]
            terminal.prompt = Prompt(Purpose.NIGHT_SHIFT, fleet.seq)
        case r.NightShiftSkipped():
            _take(shift, receipt)
        case r.NightShiftStarted():
            shift.started = True
        case r.NightShiftEnded():
            if receipt.reason == "withdrawn":
                shift.turns_at = shift.turns_at[:-1]
            if shift.turn and receipt.reason in ("undelivered", "withdrawn"):
                shift.troubles = {each.id: each for each in shift.turn.troubles} | shift.troubles
                shift.work_ended |= shift.turn.drained
            shift.turn = None
            if terminal and terminal.prompted(Purpose.NIGHT_SHIFT):
                terminal.prompt = None


@by_receipt
def follow_work(
    fleet: Fleet, dispatch: Dispatch | None, terminal: Terminal | None, receipt: r.Receipt, at: float
) -> None:
    shift = fleet.night_shift
    match receipt:
        case r.DispatchQueued() | r.DispatchRetried() | r.DispatchReleased() if shift.enabled:
            _note_start(shift, receipt)
        case r.DispatchHeld() | r.DispatchEnded(final=True) if shift.enabled and dispatch:
            _note_stop(shift, dispatch, receipt, at)
        case r.LandingChange() if shift.enabled and receipt.dispatch_id:
            _note_landing(fleet, receipt, at)
        case r.ForkBranchClosed() | r.ReviewClosed() | r.RepairClosed():
            shift.troubles.pop(receipt.dispatch_id or "", None)


def _take(shift: NightShift, receipt: r.NightShiftPrompted | r.NightShiftSkipped) -> NightTurn:
    troubles, shift.troubles = tuple(shift.troubles.values()), {}
    shift.work_ended &= not receipt.drained
    return NightTurn(troubles, receipt.drained)


def _note_start(shift: NightShift, receipt: r.Receipt) -> None:
    """Note whether T0 set this dispatch going in its turn.

    A queue file names nobody, so one that comes during a turn is taken as T0's.
    """
    name, by_person = receipt.dispatch_id or "", receipt.actor and receipt.actor.kind == "person"
    shift.troubles.pop(name, None)
    if name in shift.own_work:
        shift.own_work.remove(name)
    if shift.turn and not by_person:
        shift.own_work.append(name)


def _note_stop(shift: NightShift, dispatch: Dispatch, receipt: r.Receipt, at: float) -> None:
    own, held = (dispatch.parent_id or dispatch.id) in shift.own_work, isinstance(receipt, r.DispatchHeld)
    shift.troubles.pop(dispatch.id, None)
    lands = isinstance(receipt, r.DispatchCompleted) and receipt.lands
    if not (held or lands) and dispatch.id in shift.own_work:
        shift.own_work.remove(dispatch.id)
    if own or dispatch.review or isinstance(receipt, r.DispatchCancelled):
        return
    if isinstance(receipt, r.DispatchFailed) and receipt.predecessor_id:
        return  # It only follows from another's end.
    if not shift.troubles:
        shift.news_at = at
    shift.work_ended = True
    if (held or isinstance(receipt, r.DispatchFailed)) and len(shift.troubles) < MAX_TROUBLES:
        detail = (receipt.detail or "")[:DETAIL_CHARACTERS]
        shift.troubles[dispatch.id] = Trouble(
            dispatch.id, "held" if held else "failed", str(receipt.reason), dispatch.spec.title, detail
        )


def _note_landing(fleet: Fleet, receipt: r.LandingChange, at: float) -> None:
    """Note work that cannot land. What only waits for a person's approval is none of T0's business."""
    shift, name = fleet.night_shift, receipt.landing_id
    shift.troubles.pop(name, None)
    if name in shift.own_work:
        if isinstance(receipt, r.LandingCompleted | r.LandingWithdrawn):
            shift.own_work.remove(name)
        return
    landing = fleet.merge_queue.landings.get(name)
    held = isinstance(receipt, r.LandingHeld) and receipt.reason is not Cause.UNVERIFIED
    if landing and held and len(shift.troubles) < MAX_TROUBLES:
        if not shift.troubles:
            shift.news_at = at
        detail = (receipt.detail or "")[:DETAIL_CHARACTERS]
        shift.troubles[name] = Trouble(
            name, "held", str(receipt.reason), landing.spec.title, detail, landing=True
        )
