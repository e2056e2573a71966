"""How receipts keep track of a terminal's latest rotation, for as long as its successor may read."""

from vnxd.core import receipts as r
from vnxd.core.model.rereading import Succession
from vnxd.core.model.terminal import Terminal


def apply(terminal: Terminal, receipt: r.Receipt, seq: int) -> None:
    """Apply a receipt, before it ends the terminal's rotation."""
    succession = terminal.succession
    match receipt:
        case r.RotationCompleted():
            terminal.succession = _begin(terminal, receipt)
        case _ if not succession or receipt.session_id != succession.session_id:
            pass
        case r.TranscriptMoved():
            succession.transcript_path = receipt.transcript_path
        case r.Metered() if receipt.token_usage.total:
            succession.worked_seq = seq
        case r.RereadingMeasured():
            succession.worked_seq, succession.rereading = 0, receipt.rereading


def _begin(terminal: Terminal, receipt: r.RotationCompleted) -> Succession | None:
    rotation, session = terminal.rotation, terminal.session
    if not (rotation and rotation.first_transcript_path and session and session.transcript_path):
        return None
    return Succession(
        rotation_id=rotation.id,
        previous_session_id=receipt.previous_session_id,
        previous_transcript_path=rotation.first_transcript_path,
        session_id=session.id,
        transcript_path=session.transcript_path,
    )
