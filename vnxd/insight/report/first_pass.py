"""The first pass over the ledger, which takes from every receipt its time and its terminal's context."""

import math
from collections import defaultdict
from collections.abc import Iterable

from vnxd.insight.report import events, timeline
from vnxd.insight.report.timeline import Trace

ROUTINE = frozenset(
    {
        "dispatch_assigned",
        "workspace_prepared",
        "dispatch_checking",
        "check_passed",
        "workspace_committed",
        "landing_checking",
        "landed_branch_moving",
        "landed_branch_moved",
    }
)
"""The types that make up half of a ledger, and have nothing else for the report unless they are of a rule."""


class FirstPass:
    def __init__(self, cut: float) -> None:
        self.cut = cut
        self.traces: dict[str, Trace] = defaultdict(Trace)
        self.start, self.end, self.count = math.inf, -math.inf, 0

    def sift(self, block: list[bytes]) -> list[bytes]:
        """Take in these receipts, and return those that are more than routine."""
        outlines = events.outlines(block)
        found = list(filter(None, outlines))
        times = [each.timestamp.timestamp() for each in found]
        if times and min(times) < self.cut:
            found = [each for each, at in zip(found, times, strict=True) if at >= self.cut]
            times = [at for at in times if at >= self.cut]
        if times:
            self.count += len(times)
            self.start, self.end = min(self.start, *times), max(self.end, *times)
            timeline.extend(self.traces, found, times)
        return [
            line
            for line, each in zip(block, outlines, strict=True)
            if not each or each.event_type not in ROUTINE or each.kind == "rule"
        ]

    def discount(self, damaged: Iterable[bytes]) -> None:
        """Take out of the count the receipts that proved damaged when they were read in full."""
        outlines = filter(None, events.outlines(list(damaged)))
        self.count -= sum(each.timestamp.timestamp() >= self.cut for each in outlines)
