"""Finds the entries of a window that are dead weight.

Each test is a heuristic, and in doubt keeps an entry.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from vnxd.agents.transcripts import shell, tools
from vnxd.agents.transcripts.trace import Delegated, Planned, Ran, Read, Wrote
from vnxd.insight import reuse
from vnxd.insight.shown import lines_of
from vnxd.insight.stale_lines import Copy, FileCopies
from vnxd.insight.window import Entry, estimate

Key = Literal[
    "duplicate_read",
    "superseded_read",
    "repeated_tool_call",
    "stale_todo",
    "dead_reminder",
    "unreferenced_output",
]
MEANINGS: dict[Key, str] = {
    "duplicate_read": "lines that the context has twice",
    "superseded_read": "lines since changed, or read anew",
    "repeated_tool_call": "the same call, with nothing changed",
    "stale_todo": "a newer todo list exists",
    "dead_reminder": "a newer reminder of its kind exists",
    "unreferenced_output": "counts only with --strict",
}
"""The kinds of waste and what each means, in the order of the tests. The first that matches decides."""
STRICT_MEANINGS: dict[Key, str] = MEANINGS | {
    "superseded_read": "the agent has changed the file since",
    "unreferenced_output": "large output, never used again",
}
LARGE_OUTPUT_TOKENS = 800


def judge(entries: list[Entry], *, strict: bool = False) -> Iterator[tuple[Key, Entry, int]]:
    """Yield each entry that has waste, with its kind of waste and the tokens of it that are waste.

    Waste is what is stale or shown again. If `strict`, any change to a file makes all of each earlier read
    waste, and so is large output that shows no sign of use.
    """
    changes = _Changes(entries)
    verdicts: dict[int, Key] = {}
    tests: dict[Key, Iterator[int] | list[int]] = {
        "duplicate_read": changes.duplicates,
        "superseded_read": changes.superseded if strict else [],
        "repeated_tool_call": changes.repeats,
        "stale_todo": _stale_todos(entries),
        "dead_reminder": _dead_reminders(entries),
    }
    for key, found in tests.items():
        for at in found:
            verdicts.setdefault(at, key)
    for at, key in verdicts.items():
        yield key, entries[at], entries[at].estimate
    if strict:
        large = {at for at, each in enumerate(entries) if each.output_tokens >= LARGE_OUTPUT_TOKENS}
        for at in reuse.unused(entries, large - verdicts.keys(), changes.paths):
            yield "unreferenced_output", entries[at], entries[at].output_tokens
    else:
        for copy in changes.copies():
            if copy.reason and copy.at not in verdicts:
                yield copy.reason, entries[copy.at], round(min(1, copy.dead_share) * estimate(copy.text))


def _is_todo_list(entry: Entry) -> bool:
    return entry.todos or any(isinstance(each, Planned) and each.listed for each in entry.effects)


def _stale_todos(entries: list[Entry]) -> list[int]:
    return [at for at, each in enumerate(entries) if (each.todos or each.effects) and _is_todo_list(each)][
        :-1
    ]


def _dead_reminders(entries: list[Entry]) -> Iterator[int]:
    later: set[str] = set()
    for at in reversed(range(len(entries))):
        if (entry := entries[at]).kind == "reminder":
            if entry.name in later and not entry.todos:
                yield at
            later.add(entry.name)


class _Held:
    """What the context shows of one file, as it last stood."""

    def __init__(self) -> None:
        self._texts: set[tuple[int | None, str]] = set()
        self._unsplit: list[tuple[Read, str]] = []
        self._lines: dict[int, str] = {}

    def compare(self, read: Read, text: str) -> Literal["held", "new", "changed"]:
        """Compare a read with what the context already holds of the file.

        Most files are read once, so none is split into lines before it is read again.
        """
        if (read.first_line, text) in self._texts:
            return "held"
        self._texts.add((read.first_line, text))
        if len(self._texts) == 1:
            self._unsplit.append((read, text))
            return "new"
        while self._unsplit:
            self._lines |= _lines(*self._unsplit.pop())
        shown = _lines(read, text)
        if shown and shown.items() <= self._lines.items():
            return "held"
        if any(self._lines.get(number, line) != line for number, line in shown.items()):
            self._texts, self._lines = {(read.first_line, text)}, shown
            return "changed"
        self._lines |= shown
        return "new"


def _lines(read: Read, text: str) -> dict[int, str]:
    return dict(enumerate(lines_of(read, text), read.start))


class _Changes:
    """The three tests for waste that depend on what was changed between two calls."""

    def __init__(self, entries: list[Entry]) -> None:
        self.duplicates: list[int] = []
        self.superseded: list[int] = []
        self.repeats: list[int] = []
        self.paths: dict[int, str] = {}
        self._held: dict[str, _Held] = defaultdict(_Held)
        self._reads: dict[str, list[int]] = defaultdict(list)
        self._answers: dict[tuple[str, str], str] = {}
        self._stirred_at = -1
        self._files: dict[str, FileCopies] = defaultdict(FileCopies)
        self._changed_at: dict[str, int] = {}
        for at, entry in enumerate(entries):
            if entry.answer is not None or entry.effects:
                self._take(at, entry)
            elif entry.kind == "tool" and tools.may_write(entry.name):
                self._answers = {}

    def copies(self) -> Iterator[Copy]:
        return (copy for file in self._files.values() for copy in file.copies)

    def _take(self, at: int, entry: Entry) -> None:
        """Take in one call.

        A command that may have changed things still repeats itself, if it was run just before.
        """
        call, wrote, stirred, read = (entry.name, entry.text), False, False, None
        for effect in entry.effects:
            written: list[Wrote] = []
            if isinstance(effect, Ran):
                command = shell.parse(effect.command, effect.directory)
                read, paths = command.read, () if effect.status else command.rewrites
                written = [Wrote(entry.name, path, whole=path in command.replaces) for path in paths]
                stirred |= not command.harmless
                wrote |= bool(command.writes)
            elif isinstance(effect, Read):
                read = effect
            elif isinstance(effect, Wrote):
                written = [effect]
            stirred |= isinstance(effect, Delegated)
            wrote |= bool(written) or isinstance(effect, Planned)
            for write in written:
                self._write(at, write)
                stirred = True
        if read and len(entry.effects) == 1 and entry.answer and not entry.failed and not entry.images:
            self._read(at, read, entry.answer)
        if entry.name and not wrote and not entry.images and self._answers.get(call) == entry.answer:
            self.repeats.append(at)
        if stirred:
            self._answers, self._stirred_at = {}, at
        elif not entry.effects and tools.may_write(entry.name):
            self._answers = {}
        if entry.answer is not None:
            self._answers[call] = entry.answer

    def _write(self, at: int, write: Wrote) -> None:
        self.superseded += self._reads.pop(write.path, ())
        self._held.pop(write.path, None)
        self._changed_at[write.path] = at
        if write.path in self._files:
            self._files[write.path].write(write, at)

    def _read(self, at: int, read: Read, text: str) -> None:
        self.paths[at], earlier = read.path, self._reads[read.path]
        likeness = self._held[read.path].compare(read, text)
        if likeness == "changed" and earlier and earlier[-1] < self._stirred_at:  # Else someone else did it.
            self._changed_at[read.path] = self._stirred_at
            self.superseded += earlier
            earlier.clear()
        if likeness == "held":
            self.duplicates.append(at)
        else:
            self._files[read.path].read(Copy(at, read, text), self._changed_at.get(read.path, -1))
        earlier.append(at)
