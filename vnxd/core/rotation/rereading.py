"""Recording what a rotation's successor has read again.

`rotation_completed` is written before the successor has done any work, and the ledger is never
rewritten. So the figures follow in receipts of their own, under the rotation's id.
"""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.effects import MeasureRereading
from vnxd.core.model.rereading import Rereading
from vnxd.core.model.terminal import Terminal


def record(decision: Decision, terminal: Terminal) -> None:
    """Measure whenever the successor's spend has been recorded. Nothing waits for the result."""
    succession = terminal.succession
    if not succession or not succession.worked_seq or not succession.transcript_path:
        return
    job = MeasureRereading(
        terminal.name, succession.previous_transcript_path, succession.transcript_path, succession.worked_seq
    )
    found = decision.run_job(job)
    if isinstance(found, Rereading) and found != succession.rereading:
        decision.record(
            r.RereadingMeasured(
                terminal=terminal.name,
                rotation_id=succession.rotation_id,
                session_id=succession.session_id,
                previous_session_id=succession.previous_session_id,
                rereading=found,
            )
        )
