"""Receipts about an agent that repeats itself without progress."""

from vnxd.core.model.loops import LoopStep
from vnxd.core.receipts.base import Receipt


class LoopDetected(Receipt, frozen=True, kw_only=True):
    """The agent repeats `calls` with the same results, and its files stay in the states that `trees` name.

    `step` is what vnxd does about it: tell the agent, rotate its session, or hold the dispatch.
    """

    step: LoopStep
    calls: tuple[str, ...]
    calls_finished: int
    trees: tuple[str, ...] = ()


class LoopEnded(Receipt, frozen=True, kw_only=True):
    """The dispatch has made progress, so that another loop would begin at the first step."""
