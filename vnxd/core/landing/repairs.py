"""What becomes of a landing that conflicts, or turns the checks red."""

from vnxd.core.decision import Decision
from vnxd.core.landing import records
from vnxd.core.model.landing import Landing, Trouble


def begin(decision: Decision, landing: Landing, trouble: Trouble) -> None:
    """Take a landing that is at fault out of its batch, so that the rest of the queue goes on."""
    records.hold(decision, landing, trouble.why, trouble)
