"""How receipts keep track of a terminal's latest rotation, for as long as its successor may read."""

from vnxd.core import receipts as r
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.rereading import Succession
from vnxd.core.model.terminal import Terminal


def apply(fleet: Fleet, terminal: Terminal, receipt: r.Receipt, at: float) -> None:
    """Apply a receipt, before it ends the terminal's session or its rotation."""
    rotation, session, succession = terminal.rotation, terminal.session, terminal.succession
    if rotation and session and session.id == rotation.first_session_id:
        rotation.first_transcript_path = session.transcript_path
    if type(receipt) is r.RotationCompleted:
        terminal.succession = _begin(terminal, receipt)
    elif succession and receipt.session_id == succession.session_id:
        match receipt:
            case r.TranscriptMoved():
                succession.transcript_path = receipt.transcript_path
            case r.Metered() if session and receipt.token_usage.total:
                succession.worked_seq, succession.transcript_path = fleet.seq, session.transcript_path
            case r.RereadingMeasured():
                succession.worked_seq, succession.rereading = 0, receipt.rereading


def _begin(terminal: Terminal, receipt: r.RotationCompleted) -> Succession | None:
    rotation = terminal.rotation
    if not (rotation and rotation.first_transcript_path and receipt.session_id):
        return None
    return Succession(
        rotation_id=rotation.id,
        previous_session_id=receipt.previous_session_id,
        previous_transcript_path=rotation.first_transcript_path,
        session_id=receipt.session_id,
    )
