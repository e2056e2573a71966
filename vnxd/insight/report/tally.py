"""Handing each receipt to the parts of the report that need it."""

import contextlib
from collections.abc import Sequence

from vnxd.insight.forks import Forks
from vnxd.insight.report import events, quality, rotations
from vnxd.insight.report.attention import Attention
from vnxd.insight.report.events import Event
from vnxd.insight.report.landing import Landings
from vnxd.insight.report.quality import Rule
from vnxd.insight.report.spend import Spend
from vnxd.insight.report.trial import Trial
from vnxd.insight.report.work import Work
from vnxd.ledger import reader
from vnxd.ledger.reader import Row


class Tally:
    """Follows the receipts in order. Each goes only to the parts that watch its type, as most need few."""

    def __init__(self, cut: float) -> None:
        self.cut = cut
        self.work, self.rotated, self.attention = Work(cut), rotations.Rotations(cut), Attention(cut)
        self.landings, self.trial, self.spend = Landings(cut), Trial(cut), Spend()
        self.rules: dict[str, Rule] = {}
        self.forks, self.mentioned_forks = Forks(), set[str]()
        self.damaged: list[bytes] = []
        """The receipts that have no time, or a field of the wrong type."""
        self._has_forks = False

    def read(self, block: Sequence[bytes]) -> None:
        """Hand the receipts to one part after another, which is quicker than each receipt to all in turn."""
        found = events.in_full(block)
        timed = [(event.event_type, event, event.timestamp.timestamp()) for event in found if event]
        self._follow_work(timed)
        for part in (self.rotated, self.attention, self.landings):
            watched, see = frozenset(part.WATCHES), part.see
            for kind, event, at in timed:
                if kind in watched:
                    see(event, at)
        trial, watched = self.trial, self.trial.WATCHES
        for kind, event, at in timed:
            if kind in watched or trial.has_begun:
                trial.see(event, at)
        for line, each in zip(block, found, strict=True):
            if not each:
                self.damaged += [line] * (_row(line) is not None)
            elif self._has_forks or each.fork is not None:
                self._follow_forks(each, line)

    def _follow_work(self, timed: list[tuple[str, Event, float]]) -> None:
        """Follow the dispatches, and with them the spend, which goes by the type of each."""
        work, watched = self.work, frozenset(self.work.WATCHES)
        for kind, event, at in timed:
            if kind in watched:
                work.see(event, at)
            if event.token_usage and at >= self.cut:
                self.spend.see(event, work.open.get(event.dispatch_id or ""))
            if kind == "governance_violation" and at >= self.cut:
                quality.count_violation(self.rules, event)

    def _follow_forks(self, event: Event, line: bytes) -> None:
        self._has_forks, of_fork = True, event.event_type.startswith("fork_")
        if (of_fork or event.fork or self.forks.has_branch(event.dispatch_id)) and (row := _row(line)):
            with contextlib.suppress(LookupError, TypeError):  # A damaged receipt costs its part of a tree.
                self.forks.take(row)
            if of_fork and event.timestamp.timestamp() >= self.cut:
                self.mentioned_forks.add(str(row.get("fork_id") or event.dispatch_id))


def _row(line: bytes) -> Row | None:
    return next((row for _, row in reader.rows([line])), None)
