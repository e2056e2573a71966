"""Finds what a compaction or a handover dropped: facts from before it that were not passed on."""

from msgspec import Struct

from vnxd.agents.transcripts import trace
from vnxd.agents.transcripts.mentions import SummaryIndex
from vnxd.agents.transcripts.source import Source
from vnxd.insight import facts
from vnxd.insight.analysis import STRETCH_BYTES
from vnxd.insight.facts import Facts
from vnxd.insight.rot import Transcript
from vnxd.insight.window import Entry, Window, estimate

_LISTED = 200
_KEPT_FACTS = 20_000


class Dropped(Struct, frozen=True, kw_only=True):
    before: int
    dropped: int
    items: list[str]
    """The first 200 of the facts that were dropped."""


class Loss(Struct, frozen=True, kw_only=True):
    trigger: str | None
    """The cause: `auto` or `manual` for a compaction whose log says, and `handover` for a handover."""
    tokens_before: int | None
    summary_tokens: int
    """The summary's estimated size.

    It is 0 if the log has no readable one, and the loss may be overstated.
    """
    files: Dropped
    commands: Dropped
    errors: Dropped
    instructions: Dropped


class LossReport(Struct, frozen=True, kw_only=True):
    file: str
    format: str
    losses: list[Loss]
    unreadable_lines: int
    first_unreadable_lines: list[int]
    heuristic: bool = True


class _History:
    def __init__(self, transcript: Transcript) -> None:
        self._source = Source(transcript)
        self._window = Window()
        self._known: Facts = {kind: {} for kind in facts.KINDS}
        self._cut: trace.Compacted | None = None
        self._tokens: int | None = None
        self.compactions: list[Loss] = []
        for event in self._source:
            self._take(event)
        self._source.require_readable()
        self._close()

    def _take(self, event: trace.Event) -> None:
        """Take in one event.

        A summary may follow its compaction in the log, so the comparison waits for whatever is next.
        """
        window, summary = self._window, isinstance(event, trace.Said) and event.role == "summary"
        if not summary:
            self._close()
        if isinstance(event, trace.Measured):
            self._tokens = trace.plausible(event.context_tokens)
        if isinstance(event, trace.Compacted):
            self._gather()
            self._cut = event
        elif window.weight_bytes > STRETCH_BYTES and not isinstance(event, trace.Returned):
            self._gather()
            window.clear()
        window.take(event, self._source.tracer.place)

    def _gather(self) -> None:
        facts.gather(self._window.entries, self._known)
        self._known = {kind: dict.fromkeys(list(its)[-_KEPT_FACTS:]) for kind, its in self._known.items()}

    def _close(self) -> None:
        if cut := self._cut:
            kept = self._window.entries
            summary = "\n".join(each.text for each in kept if each.kind == "summary")
            self.compactions.append(
                self._compare(cut.trigger, trace.plausible(cut.tokens_before) or self._tokens, summary, kept)
            )
            self._cut = self._tokens = None

    def handover(self, text: str) -> Loss:
        self._gather()
        return self._compare("handover", self._tokens, text, [])

    def _compare(self, trigger: str | None, tokens: int | None, summary: str, kept: list[Entry]) -> Loss:
        """Work out which known facts a summary drops.

        What survives stays known, so that the next compaction answers for it in turn.
        """
        index = SummaryIndex(summary, self._source.tracer.directory)
        verbatim: Facts = {kind: {} for kind in facts.KINDS}
        facts.gather(kept, verbatim)
        found = {}
        for kind, known in self._known.items():
            omitted = index.omits_files(known) if kind == "files" else index.omits(known)
            lost = [each for each in omitted if each not in verbatim[kind]]
            items = [index.short(each) for each in lost[:_LISTED]]
            found[kind] = Dropped(before=len(known), dropped=len(lost), items=items)
            for each in lost:
                del known[each]
        return Loss(trigger=trigger, tokens_before=tokens, summary_tokens=estimate(summary), **found)

    def report(self, losses: list[Loss]) -> LossReport:
        source = self._source
        return LossReport(
            file=source.name,
            format=source.tracer.name,
            losses=losses,
            unreadable_lines=source.unreadable,
            first_unreadable_lines=source.first_unreadable,
        )


def compaction_losses(transcript: Transcript) -> LossReport:
    """Report what each compaction in the transcript dropped, the oldest first."""
    history = _History(transcript)
    return history.report(history.compactions)


def handover_loss(transcript: Transcript, handover: str) -> LossReport:
    """Report what the text of a handover drops of the session that it was written for."""
    history = _History(transcript)
    return history.report([history.handover(handover)])
