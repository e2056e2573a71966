"""One launch's time, which never runs backwards, and onto which the stamps of its hooks and logs are put.

Hook events and log lines are ordered against each other by their stamps, which are from the wall clock. A
timeline is UTC plus all that this clock has been set back by since the launch. It finds such a step by
comparison with the monotonic clock, which every daemon shares for as long as an agent can live.
"""

import contextlib
import math
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from vnxd.host import files

_SMALLEST_STEP_SECONDS = 0.05
_DISORDER_SECONDS = 2.0
"""How far a line's stamp may lie before that of the line above it, or before the moment of its writing."""


class Era(Struct):
    """A stretch in which the wall clock was not set back. Its bounds are as wide as what is known of them."""

    shift: float = 0.0
    """What is added to its stamps."""
    began: float = 0.0
    ended: float | None = None


class _Stored(Struct):
    eras: list[Era]
    lead: float
    """The least that the wall clock was ahead of the monotonic one, when they were last compared."""
    seen_at: float


class Timeline:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._stored = _Stored([Era()], -math.inf, 0.0)
        with contextlib.suppress(ValueError):
            stored = msgspec.json.decode(files.read_text(path), type=_Stored)
            self._stored = stored if stored.eras else self._stored

    @property
    def eras(self) -> list[Era]:
        return self._stored.eras

    def now(self) -> float:
        stored, (before, utc, after) = self._stored, (time.monotonic(), time.time(), time.monotonic())
        back_by, forward_by = stored.lead - (utc - before), (utc - after) - stored.lead
        if back_by > _SMALLEST_STEP_SECONDS:
            shift = self.eras[-1].shift + back_by
            self.eras[-1].ended = utc + shift
            self.eras.append(Era(shift, stored.seen_at))
        stored.seen_at = now = utc + self.eras[-1].shift
        if max(back_by, forward_by) > _SMALLEST_STEP_SECONDS:
            stored.lead = utc - after
            with contextlib.suppress(OSError):
                files.write(self._path, msgspec.json.encode(stored), durable=False)
        return now

    def utc(self, at: float) -> float:
        """Return a moment of the timeline as the wall clock would name it now."""
        return at and at - self.eras[-1].shift


class Stamps:
    """Puts the stamps of one file on the timeline, in the file's order."""

    def __init__(self, timeline: Timeline, earliest: float = 0.0) -> None:
        self._timeline = timeline
        self._earliest = earliest
        self._read_at = 0.0

    def begin_reading(self) -> None:
        """Note that all that comes now was written since the previous reading began."""
        self._earliest, self._read_at = max(self._earliest, self._read_at), self._timeline.now()

    def place(self, stamp: float) -> float:
        """Return the first moment at which the wall clock showed this, and that keeps the file's order."""
        now, eras = self._timeline.now(), self._timeline.eras
        if len(eras) == 1 and stamp <= now + _DISORDER_SECONDS:
            self._earliest = max(self._earliest, min(stamp, now))
            return stamp
        disorder = min(_DISORDER_SECONDS, eras[-1].shift / 2)
        moments = [
            at
            for era in eras
            if era.began - disorder <= (at := stamp + era.shift) <= (era.ended or now + _DISORDER_SECONDS)
        ]
        if not moments:  # It is from a clock of its own, as on a file server.
            return self._earliest or min(stamp, now)
        at = next((each for each in moments if each >= self._earliest - disorder), moments[-1])
        self._earliest = max(self._earliest, at)
        return at
