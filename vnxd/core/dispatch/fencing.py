"""Ending a shared dispatch only once its claim is confirmed, so that no two hosts both complete it."""

from typing import Any, TypeVar

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.values import Usage
from vnxd.core.reasons import Reason

R = TypeVar("R", bound=r.Result)
_ENDINGS: dict[r.Outcome, type[r.DispatchEnded]] = {
    "completed": r.DispatchCompleted,
    "failed": r.DispatchFailed,
    "cancelled": r.DispatchCancelled,
}


def substitute(fleet: Fleet, receipt: r.Receipt) -> r.Receipt:
    """Return the report that is recorded in place of a shared dispatch's ending. Other receipts pass."""
    if not isinstance(receipt, r.DispatchEnded) or not receipt.final:
        return receipt
    dispatch = fleet.dispatches[receipt.dispatch_id or ""]
    if not dispatch.spec.shared or dispatch.report:
        return receipt
    outcome = next(word for word, kind in _ENDINGS.items() if isinstance(receipt, kind))
    if dispatch.claim_lost:
        return _superseded(receipt, dispatch.claim_lost, None if outcome == "cancelled" else outcome)
    return _recast(receipt, r.DispatchReporting, outcome=outcome)


def ending(report: r.DispatchReporting, lost: Reason | None = None) -> r.DispatchEnded:
    """Build the ending of a shared dispatch. Its spend is left out, as the report has counted it."""
    result = replace(report, token_usage=Usage(), cost_usd=0.0, session_usage=None)
    return (
        _superseded(result, lost, report.outcome)
        if lost
        else _recast(result, _ENDINGS[report.outcome], final=True)
    )


def _superseded(result: r.Result, why: Reason, outcome: r.Outcome | None) -> r.DispatchSuperseded:
    result = replace(result, reason=why.code, detail=why.detail)
    return _recast(result, r.DispatchSuperseded, final=True, outcome=outcome)


def _recast(result: r.Result, kind: type[R], **own: Any) -> R:
    """Copy the fields that all results share into a receipt of another type."""
    return kind(**{name: getattr(result, name) for name in r.Result.__struct_fields__} | own)
