"""Handing each receipt to the parts of the report that need it."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable

from vnxd.insight.forks import Forks
from vnxd.insight.report import events, quality, rotations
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

    def read(self, receipts: Iterable[bytes | Row]) -> None:
        watchers, traces, trial, has_forks = self._watchers, self.traces, self.trial, False
        for receipt in receipts:
            if not (event := events.read(receipt)):
                self.unreadable += _row(receipt) is not None
                continue
            kind, at = event.event_type, event.timestamp.timestamp()
            for see in watchers[kind]:
                see(event, at)
            if trial.has_begun and kind not in trial.WATCHES:
                trial.see(event, at)
            if has_forks := has_forks or event.fork is not None:
                self._follow_forks(event, at, receipt)
            if at < self.cut:
                continue
            self.count += 1
            if at > self.end:
                self.end = at
            if at < self.start:
                self.start = at
            if event.token_usage:
                self.spend.see(event, self.work.open.get(event.dispatch_id or ""))
            # A spec's terminal and provider are only those that it asks for.
            if event.terminal and kind not in ("dispatch_queued", "dispatch_retried"):
                traces[event.terminal].see(event, at)
            if kind == "governance_violation":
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
