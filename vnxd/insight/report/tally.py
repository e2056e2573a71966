"""Handing each receipt to the parts of the report that need it."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice

from vnxd.insight.forks import Forks
from vnxd.insight.report import events, quality, rotations, timeline
from vnxd.insight.report.attention import Attention
from vnxd.insight.report.events import Event
from vnxd.insight.report.landing import Landings
from vnxd.insight.report.quality import Rule
from vnxd.insight.report.spend import Spend
from vnxd.insight.report.timeline import Trace
from vnxd.insight.report.trial import Trial
from vnxd.insight.report.work import Work
from vnxd.ledger import reader
from vnxd.ledger.reader import Row

_BLOCK_RECEIPTS = 500


class Tally:
    """One pass over the ledger. Each receipt goes only to those that watch its type, as most need few."""

    def __init__(self, cut: float) -> None:
        self.cut = cut
        self.work, self.rotated, self.attention = Work(cut), rotations.Rotations(cut), Attention(cut)
        self.landings, self.trial, self.spend = Landings(cut), Trial(cut), Spend()
        self.traces: dict[str, Trace] = defaultdict(Trace)
        self.rules: dict[str, Rule] = {}
        self.forks, self.mentioned_forks = Forks(), set[str]()
        self.start, self.end, self.count, self.unreadable = math.inf, -math.inf, 0, 0
        self._watchers: dict[str, list[Callable[[Event, float], None]]] = defaultdict(list)
        for each in (self.work, self.rotated, self.attention, self.landings, self.trial):
            for event_type in each.WATCHES:
                self._watchers[event_type].append(each.see)
        self._watchers["governance_violation"].append(self._count_violation)
        self._has_forks = False

    def read(self, receipts: Iterable[bytes | Row]) -> None:
        rest = iter(receipts)
        while block := list(islice(rest, _BLOCK_RECEIPTS)):
            self._read_block(block)

    def _read_block(self, block: list[bytes | Row]) -> None:
        """Take each step for many receipts at once, which is far quicker than all steps for each in turn."""
        found, unread = events.read_all(block)
        if unread:
            self.unreadable += sum(_row(block[at]) is not None for at in unread)
            block = [each for at, each in enumerate(block) if at not in unread]
        times = [event.timestamp.timestamp() for event in found]
        self._tell_watchers(found, times)
        self._has_forks = self._has_forks or any(event.fork is not None for event in found)
        if self._has_forks:
            for event, at, receipt in zip(found, times, block, strict=True):
                self._follow_forks(event, at, receipt)
        if times and min(times) < self.cut:
            found = [event for event, at in zip(found, times, strict=True) if at >= self.cut]
            times = [at for at in times if at >= self.cut]
        if times:
            self.count += len(times)
            self.start, self.end = min(self.start, *times), max(self.end, *times)
            timeline.extend(self.traces, found, times)

    def _tell_watchers(self, found: list[Event], times: list[float]) -> None:
        watchers, trial = self._watchers, self.trial
        for event, at in zip(found, times, strict=True):
            for see in watchers[event.event_type]:
                see(event, at)
            if trial.has_begun and event.event_type not in trial.WATCHES:
                trial.see(event, at)
            if event.token_usage and at >= self.cut:
                self.spend.see(event, self.work.open.get(event.dispatch_id or ""))

    def _count_violation(self, event: Event, at: float) -> None:
        if at >= self.cut:
            quality.count_violation(self.rules, event)

    def _follow_forks(self, event: Event, at: float, receipt: bytes | Row) -> None:
        of_fork = event.event_type.startswith("fork_")
        if (of_fork or event.fork or self.forks.has_branch(event.dispatch_id)) and (row := _row(receipt)):
            with contextlib.suppress(LookupError, TypeError):  # A damaged receipt costs its part of a tree.
                self.forks.take(row)
            if of_fork and at >= self.cut:
                self.mentioned_forks.add(str(row.get("fork_id") or event.dispatch_id))


def _row(receipt: bytes | Row) -> Row | None:
    return next((row for _, row in reader.rows([receipt])), None) if isinstance(receipt, bytes) else receipt
