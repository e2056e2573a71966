"""Measures what a rotation's successor spent on reading again what its predecessor had read."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from vnxd.agents.transcripts import shell, trace
from vnxd.agents.transcripts.source import Source
from vnxd.billing.prices import Prices, cost
from vnxd.billing.request import Request
from vnxd.core.model.rereading import Rereading
from vnxd.insight.analysis import Analysis
from vnxd.insight.shown import ShownLines, lines_of
from vnxd.insight.window import estimate


def measure(predecessor: Path, successor: Path, prices: Prices) -> Rereading:
    """Compare the reads of two transcripts. Raises `NoTranscript` if either is none.

    A line counts the first time that the successor reads it: after that, the rotation is not to blame.
    """
    earlier: dict[str, ShownLines] = defaultdict(ShownLines)
    for event in Source(predecessor):
        if found := _read_in(event):
            earlier[found[0].path].add(lines_of(*found), found[0].start)
    source, analysis = Source(successor), Analysis()
    repeats, read_tokens, reread_tokens, files = _Repeats(earlier), 0, 0, set()
    for event in source:
        analysis.take(event, source.tracer.place)
        if found := _read_in(event):
            read_tokens += estimate(found[1])
            if again := estimate("".join(repeats.lines(*found))):
                reread_tokens += min(again, estimate(found[1]))
                files.add(found[0].path)
    scaled = analysis.figures().scaled
    return Rereading(
        tokens=scaled(reread_tokens),
        files=len(files),
        all_read_tokens=scaled(read_tokens),
        usd=_cost(scaled(reread_tokens), source.tracer.model, prices),
    )


class _Repeats:
    """The predecessor's lines, and those of them that the successor has read by now."""

    def __init__(self, earlier: dict[str, ShownLines]) -> None:
        self._earlier = earlier
        self._counted: set[tuple[str, int]] = set()

    def lines(self, read: trace.Read, text: str) -> Iterator[str]:
        """Yield the lines, as they were shown, that this read is the first to repeat."""
        if read.path not in self._earlier:
            return
        shown = text.split("\n")
        repeated = dict(self._earlier[read.path].shown_again(lines_of(read, text), read.start, changed=True))
        for index, position in repeated.items():
            if (read.path, position) not in self._counted:
                self._counted.add((read.path, position))
                yield shown[index] + "\n"


def _read_in(event: trace.Event) -> tuple[trace.Read, str] | None:
    """Return the read and its text, if the event is the result of a call that only showed one file."""
    match event:
        case trace.Returned(effects=[trace.Read() as read], failed=False):
            return read, event.answer
        case trace.Returned(effects=[trace.Ran(command, directory)], failed=False):
            printed = shell.parse(command, directory).read
            return (printed, event.answer) if printed else None
    return None


def _cost(tokens: int, model: str | None, prices: Prices) -> float | None:
    """Price the tokens as one write to the cache.

    Later reads of the cache are left out, as the predecessor would have paid for those too.
    """
    usd = cost(Request(time.time(), "", model, cache_write_5m=tokens), prices) if tokens else 0.0
    return None if usd is None else round(usd, 6)
