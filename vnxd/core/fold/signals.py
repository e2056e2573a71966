"""How receipts add up to the signs of rot on a terminal."""

from vnxd.core import receipts as r
from vnxd.core.model.fleet import Pace, Terminal

KEPT_SCORES = 100
KEPT_PACES = 200
PACE_TYPES = 50


def apply(terminal: Terminal, receipt: r.Receipt) -> None:
    if isinstance(receipt, r.Result):
        _measure(terminal, receipt)
    session = terminal.session
    if not session or receipt.session_id != session.id:
        return
    match receipt:
        case r.ContextPressure():
            session.band = receipt.band
        case r.ContextUnknown():
            session.band = "unknown"
        case r.ContextCompacted():
            session.compactions += 1
            session.band, session.deferred, session.has_rules = "ok", None, False
            session.nudge = session.gate_path = None
        case r.Result(score=float(score)):
            session.lowest_score = min(score, 1.0 if session.lowest_score is None else session.lowest_score)
        case r.GovernanceViolation():
            session.violations = receipt.violations
            if receipt.forces_rotation:
                session.violated = receipt.why
        case r.QualityDeclining():
            session.declining = receipt.why
            del terminal.scores[:-1]  # These falls have had their answer.
        case r.ResponsesSlow():
            session.slow = receipt.why
            terminal.paces.get(receipt.type or "", Pace()).fresh = 0
        case r.NudgeIssued():
            session.nudge, session.nudge_detail = receipt.tier, receipt.detail or ""
        case r.OrchestratorGated():
            session.gate_path = receipt.handover_path


def _measure(terminal: Terminal, receipt: r.Result) -> None:
    if receipt.score is not None:
        terminal.scores = [*terminal.scores, receipt.score][-KEPT_SCORES:]
    if receipt.response_seconds is not None:
        pace = terminal.paces.pop(receipt.type or "", Pace())
        pace.seconds, pace.fresh = [*pace.seconds, receipt.response_seconds][-KEPT_PACES:], pace.fresh + 1
        terminal.paces[receipt.type or ""] = pace
        if len(terminal.paces) > PACE_TYPES:
            del terminal.paces[next(iter(terminal.paces))]
