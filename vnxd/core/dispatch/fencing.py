"""A shared dispatch ends only with the word that its claim still holds, so no two hosts both complete it."""

from typing import Any

from msgspec.structs import asdict

from vnxd.core import receipts as r
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.values import Reason, Usage

_ENDINGS: dict[r.Outcome, type[r.DispatchEnded]] = {
    "completed": r.DispatchCompleted,
    "failed": r.DispatchFailed,
    "cancelled": r.DispatchCancelled,
}


def _result(receipt: r.Result) -> dict[str, Any]:
    return {name: value for name, value in asdict(receipt).items() if name in r.Result.__struct_fields__}


def stand_in(fleet: Fleet, receipt: r.Receipt) -> r.Receipt:
    """What is recorded in place of a rule's ending of a shared dispatch. Other receipts pass."""
    if not isinstance(receipt, r.DispatchEnded) or not receipt.final:
        return receipt
    dispatch = fleet.dispatches[receipt.dispatch_id or ""]
    if not dispatch.spec.shared or dispatch.report:
        return receipt
    outcome = next(word for word, kind in _ENDINGS.items() if isinstance(receipt, kind))
    if dispatch.lost:
        return _superseded(_result(receipt), dispatch.lost, None if outcome == "cancelled" else outcome)
    return r.DispatchReporting(**_result(receipt), outcome=outcome)


def ending(report: r.DispatchReporting, lost: Reason | None = None) -> r.DispatchEnded:
    """The report has carried the spend."""
    fields: dict[str, Any] = _result(report)
    fields |= {"token_usage": Usage(), "cost_usd": 0.0, "session_usage": None}
    return (
        _superseded(fields, lost, report.outcome) if lost else _ENDINGS[report.outcome](**fields, final=True)
    )


def _superseded(fields: dict[str, Any], why: Reason, outcome: r.Outcome | None) -> r.DispatchSuperseded:
    fields |= {"reason": why.code, "detail": why.detail}
    return r.DispatchSuperseded(**fields, final=True, outcome=outcome)
