"""Child dispatches, and the points at which the general rules leave a child to its parent's rules.

A child is a dispatch that works for another. It is delivered, rotated, checked and metered like any,
but its parent opens it, places it and decides what its work is worth. A new kind of child is a
module with the functions of `ChildRules`, named in `rules_for`.
"""

from typing import Protocol

from vnxd.core.decision import Decision
from vnxd.core.effects import ForkNotice
from vnxd.core.forks import branches
from vnxd.core.model.dispatch import Checking, Dispatch
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Reported
from vnxd.core.reasons import Fate, Reason
from vnxd.core.review import reviewer


class ChildRules(Protocol):
    def notice(self, state: State, child: Dispatch) -> ForkNotice | None:
        """Build what its prompts tell it of its parent."""

    def out_of_budget(self, state: State, child: Dispatch, now: float) -> bool:
        """Return whether its tools are to be denied."""

    def worth_rotating(self, state: State, child: Dispatch, now: float) -> bool:
        """Return whether to rotate it in mid-task at the threshold, as it comes to no boundary."""

    def take_turn(
        self, decision: Decision, terminal: Terminal, child: Dispatch, word: Reported | None
    ) -> bool:
        """Act on the end of its turn. Return False to leave that to the general rule."""

    def judge(self, decision: Decision, terminal: Terminal, child: Dispatch, checking: Checking) -> None:
        """Record its parent's verdict, once its checks have run."""

    def fate(self, state: State, child: Dispatch, ending: Reason) -> Fate:
        """Return what becomes of it now that its agent's process has ended."""

    def close(self, decision: Decision, child: Dispatch, reason: Reason) -> None:
        """End it where another dispatch would fail or be cancelled. Its parent goes on."""


def rules_for(dispatch: Dispatch | None) -> ChildRules | None:
    """Return the rules of this kind of child, or None if the dispatch is no child."""
    if dispatch and dispatch.review:
        return reviewer
    return branches if dispatch and dispatch.parent_id else None
