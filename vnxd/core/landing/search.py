"""Finding how much of a batch is green, and whose fault the rest is, in as few check runs as possible.

Each candidate holds those before it, so the last is tried first, and a red one is halved. The search
keeps no state: it is asked again after each run, and reads the verdicts that the ledger has by tree.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vnxd.core.model.landing import TreeVerdict, verdict_key
from vnxd.core.model.policy import Check
from vnxd.core.receipts import LandingChecked

FAILURES_TO_BLAME = 2
"""A check fails twice on one tree before anything is blamed. If it passes instead, it is flaky."""


class Tree(NamedTuple):
    """A commit that may be checked."""

    commit: str
    tree: str
    checks: Sequence[Check] = ()
    """Those that it must pass."""
    own_passes: Sequence[str] = ()
    """The commands that passed on this very tree as a dispatch's own checks."""


class Run(NamedTuple):
    on: Tree
    check: Check
    failures: int


class Finding(NamedTuple):
    green: int
    """How many candidates may land."""
    failure: LandingChecked | None = None
    """What is red: the next candidate, or with `red_base` that which it was merged into."""
    red_base: bool = False


class Search:
    def __init__(self, verdicts: Mapping[str, TreeVerdict], target: Tree, candidates: Sequence[Tree]) -> None:
        self._verdicts = verdicts
        self._line = [target, *candidates]

    def next(self) -> Run | Finding:
        line, last = self._line, len(self._line) - 1
        green = next((at for at in range(last, 0, -1) if not self._lacking(line[at])), 0)
        if green == last:
            return Finding(green)
        failed = ((at, check) for at in range(green + 1, last + 1) for check in self._failed(line[at]))
        if not (first_red := next(failed, None)):
            return Run(line[last], self._lacking(line[last])[0], 0)
        red, check = first_red
        if trouble := self.confirm(line[green], check):
            return trouble if isinstance(trouble, Run) else Finding(green, trouble, red_base=True)
        if red > green + 1:
            middle = line[(green + red) // 2]
            lacking = self._lacking(middle)
            return Run(middle, check if check in lacking else lacking[0], 0)
        trouble = self.confirm(line[red], check)
        return trouble if isinstance(trouble, Run) else Finding(green, trouble)

    def confirm(self, tree: Tree, check: Check) -> Run | LandingChecked | None:
        """Return None if the tree has passed, its failure if that is beyond doubt, or else the run to do."""
        verdict = self._verdict(tree, check)
        if verdict.passed:
            return None
        if verdict.failures >= FAILURES_TO_BLAME:
            return verdict.last_failure
        return Run(tree, check, verdict.failures)

    def _verdict(self, tree: Tree, check: Check) -> TreeVerdict:
        if (command := check.command_sha256) in tree.own_passes:
            return TreeVerdict(passed=True)
        return self._verdicts.get(verdict_key(tree.tree, command)) or TreeVerdict()

    def _lacking(self, tree: Tree) -> list[Check]:
        return [check for check in tree.checks if not self._verdict(tree, check).passed]

    def _failed(self, tree: Tree) -> list[Check]:
        return [check for check in self._lacking(tree) if self._verdict(tree, check).failures]
