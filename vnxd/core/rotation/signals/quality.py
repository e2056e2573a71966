"""The scores that checks have given a terminal's work."""

from itertools import pairwise, takewhile

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause


def decline(state: State, terminal: Terminal) -> tuple[list[float], int] | None:
    """Return the latest scores and how many times in a row they have fallen, if that is too many."""
    policy = state.policy.signals
    scores = terminal.scores[-policy.quality_window :]
    falls = sum(1 for _ in takewhile(lambda pair: pair[0] < pair[1], pairwise(reversed(scores))))
    return (scores, falls) if falls >= policy.quality_falls else None


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    session, least = terminal.session, state.policy.signals.low_score
    if session and session.lowest_score is not None and session.lowest_score < least:
        return Need(
            "forced", RotationCause.LOW_SCORE, f"a dispatch scored {session.lowest_score:g}, under {least:g}"
        )
    if session and session.quality_warning:
        return Need("early", RotationCause.QUALITY_DECLINING, session.quality_warning)
    return None
