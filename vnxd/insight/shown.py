"""The lines that reads have shown of a file, and where a later text has them again."""

import re
from collections.abc import Iterator

from vnxd.agents.transcripts.trace import Read

_LINE_NUMBER = re.compile(r"^ *\d+(?:[\t→]|$)", re.M)
_CUT = re.compile(r"\d (?:tokens|chars|lines) truncated|<persisted-output>|Output too large")
_RUN_LINES = 8
"""Fewer equal lines in a row, at other line numbers, may be an idiom that the file has in many places."""
_SEARCHED_LINES = 2000


def lines_of(read: Read, text: str) -> list[str]:
    """Return a read's lines without their numbers, or none if it was cut or cannot be placed."""
    if read.first_line is None or (("trunc" in text or "utput" in text[:30]) and _CUT.search(text)):
        return []
    if read.numbered:
        if "unchanged since" in text[:200] and not _LINE_NUMBER.match(text):
            return []  # The CLI has put a note in the file's place.
        text = _LINE_NUMBER.sub("", text)
    return text.rstrip("\n").split("\n")


class ShownLines:
    """The lines of one file's reads, end to end. A line's *position* is its place among all of them.

    An edit moves the lines below it, so lines are found by their text. Each look-up takes time in
    proportion to the text that is looked for.
    """

    def __init__(self) -> None:
        self._lines: list[str | None] = [None]
        """None stands between two reads, so that no run of lines passes from one to the next."""
        self._numbers: list[int] = [0]
        self._latest: dict[str, int] = {}

    def add(self, lines: list[str], first_line: int) -> range:
        """Add a read's lines, and return their positions."""
        positions = range(len(self._lines), len(self._lines) + len(lines))
        self._lines += [*lines, None]
        self._numbers += range(first_line, first_line + len(lines) + 1)
        self._latest.update(zip(lines, positions, strict=True))
        return positions

    def shown_again(self, lines: list[str], first_line: int, *, changed: bool) -> Iterator[tuple[int, int]]:
        """Yield the index and the earlier position of each of a read's lines that was shown before.

        Unless the file has `changed`, equal lines at other numbers are another part of it.
        """
        for indexes, shift in self._runs(lines):
            in_place = self._numbers[indexes[0] + shift] == first_line + indexes[0]
            if in_place or (changed and len(indexes) >= _RUN_LINES):
                yield from ((index, index + shift) for index in indexes)

    def replaced(self, old: str, new: str) -> Iterator[int]:
        """Yield the position of each line that an edit has changed or removed."""
        lines, kept = old.strip("\n").split("\n"), set(new.split("\n"))
        runs = list(self._runs(lines))
        longest, its_shift = max(runs, key=lambda run: len(run[0]), default=(range(0), 0))
        if len(longest) >= min(_RUN_LINES, len(lines) / 2):
            for indexes, shift in runs:
                if len(indexes) >= _RUN_LINES or abs(shift - its_shift) <= len(lines):
                    yield from (index + shift for index in indexes if lines[index] not in kept)
        elif len(lines) == 1 and lines[0].strip() and lines[0] not in kept:
            yield from self._holding(lines[0])

    def _holding(self, part: str) -> list[int]:
        """Find the latest line that has this as a part, among the latest that were shown."""
        latest = reversed(range(len(self._lines))[-_SEARCHED_LINES:])
        return next(([at] for at in latest if part in (self._lines[at] or "")), [])

    def _runs(self, lines: list[str]) -> Iterator[tuple[range, int]]:
        """Yield each run of `lines` that a read has too: its indexes, and what to add for its positions.

        A common line such as `}` leads to the wrong place, but only to a short run, which the next
        rare line takes back.
        """
        index = taken = 0
        while index < len(lines):
            if not lines[index].strip() or (position := self._latest.get(lines[index])) is None:
                index += 1
                continue
            shift, start = position - index, index
            while (
                start > max(taken, index - 4 * _RUN_LINES)
                and lines[start - 1] == self._lines[start - 1 + shift]
            ):
                start -= 1
            while index < len(lines) and lines[index] == self._lines[index + shift]:
                index += 1
            taken = index if index - start >= _RUN_LINES else taken
            yield range(start, index), shift
