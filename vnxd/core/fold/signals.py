"""How receipts add up to the signs of rot on a terminal."""

from vnxd.core import receipts as r
from vnxd.core.fold.routing import named_by, only
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.terminal import ResponseTimes, Session, Terminal

KEPT_SCORES = 100
KEPT_RESPONSE_TIMES = 200
TIMED_TYPES = 50


def _apply_to_session(terminal: Terminal, session: Session, receipt: r.Receipt) -> None:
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
                session.forcing_violation = receipt.detail or receipt.check
        case r.QualityDeclining():
            session.quality_warning = receipt.detail or "its scores are falling"
            del terminal.scores[:-1]  # So that the same falls do not warn again.
        case r.ResponsesSlow():
            session.latency_warning = receipt.detail or "its responses are slow"
            terminal.response_times.get(receipt.type or "", ResponseTimes()).since_warning = 0
        case r.NudgeIssued():
            session.nudge, session.nudge_detail = receipt.tier, receipt.detail or ""
        case r.OrchestratorGated():
            session.gate_path = receipt.handover_path


@only(*named_by(_apply_to_session))
def follow_session(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    if terminal.session and receipt.session_id == terminal.session.id:
        _apply_to_session(terminal, terminal.session, receipt)


@only(r.Result)
def add_samples(fleet: Fleet, terminal: Terminal, receipt: r.Result, at: float) -> None:
    if receipt.score is not None:
        terminal.scores = [*terminal.scores, receipt.score][-KEPT_SCORES:]
    if receipt.response_seconds is not None:
        by_type = terminal.response_times
        times = by_type[receipt.type or ""] = by_type.pop(receipt.type or "", ResponseTimes())
        times.seconds = [*times.seconds, receipt.response_seconds][-KEPT_RESPONSE_TIMES:]
        times.since_warning += 1
        if len(by_type) > TIMED_TYPES:
            del by_type[next(iter(by_type))]
