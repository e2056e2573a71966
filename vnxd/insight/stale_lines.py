"""Finds the lines of a file's reads that are dead: those that were changed since, or were shown again."""

import bisect
from collections import deque
from typing import Literal

from msgspec import Struct

from vnxd.agents.transcripts.trace import Read, Wrote
from vnxd.insight.shown import ShownLines, lines_of

Reason = Literal["duplicate_read", "superseded_read"]
_MOST_LINES_SHOWN = 2000
"""Claude Code and Gemini CLI show no more of a file, unless they are asked to."""


class Copy(Struct, gc=False):
    """What one read showed of a file."""

    at: int
    """The index of its entry."""
    read: Read
    text: str
    reason: Reason | None = None
    """Why the first of its lines died."""
    dead_share: float = 0.0


class FileCopies:
    """The reads of one file. Most are never needed again, so they are split into lines only on demand."""

    def __init__(self) -> None:
        self.copies: list[Copy] = []
        self._forget_lines()

    def _forget_lines(self) -> None:
        self._first_alive = len(self.copies)
        self._unsplit: deque[Copy] = deque()
        self._shown = ShownLines()
        self._starts: list[int] = []
        self._split: list[Copy] = []
        self._shares: dict[int, float] = {}
        """Each live line's share of its read, by its position."""

    def read(self, copy: Copy, changed_at: int) -> None:
        """Take in a read. `changed_at` is the index of the entry that last changed the file."""
        if self._first_alive < len(self.copies):
            lines = lines_of(copy.read, copy.text)
            if copy.read.whole and 0 < len(lines) < _MOST_LINES_SHOWN and self.copies[-1].at < changed_at:
                self._supersede_all()
            else:
                changed = self.copies[self._first_alive].at < changed_at
                for _, position in self._lines().shown_again(lines, copy.read.start, changed=changed):
                    self._kill(position, changed_at)
        self.copies.append(copy)
        self._unsplit.append(copy)

    def write(self, write: Wrote, at: int) -> None:
        if write.whole:
            self._supersede_all()
        for old, new in write.edits:
            for position in self._lines().replaced(old, new) if old else ():
                self._kill(position, at)

    def _supersede_all(self) -> None:
        for copy in self.copies[self._first_alive :]:
            copy.reason, copy.dead_share = "superseded_read", 1.0
        self._forget_lines()

    def _kill(self, position: int, changed_at: int) -> None:
        if share := self._shares.pop(position, 0):
            copy = self._split[bisect.bisect(self._starts, position) - 1]
            copy.reason = copy.reason or ("superseded_read" if copy.at < changed_at else "duplicate_read")
            copy.dead_share += share

    def _lines(self) -> ShownLines:
        while self._unsplit:
            copy = self._unsplit.popleft()
            lines = lines_of(copy.read, copy.text)
            positions = self._shown.add(lines, copy.read.start)
            self._starts.append(positions.start)
            self._split.append(copy)
            sizes = [(len(line) + 1) / (len(copy.text) + 1) for line in copy.text.split("\n")]
            self._shares.update(zip(positions, sizes, strict=False))
        return self._shown
