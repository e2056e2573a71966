"""What a shell command plainly does to files. Whatever is not plain may have done anything."""

import functools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from vnxd.agents.transcripts.tools import resolve
from vnxd.agents.transcripts.trace import Read

_LONGEST = 4000
_HERE_DOCUMENT = re.compile(
    r"""(?<!<)<<-?[ \t]*['"\\]?(\w++)['"]?+([^\n]*+)(?:\n.*?(?:^\t*+\1$|\Z)|\Z)""", re.S | re.M
)
_TOKEN = re.compile(
    r"""#[^\n]*|(\d?>&[\d-]|[\d&]?>>?|&&|\|\||[|;&\n()<])"""
    r"""|((?>(?:[^\s'"|;&<>()\\]++|\\.|'[^']*+'|"(?>(?:[^"\\]++|\\.)*)")+))|['"].*""",
    re.S,
)
"""An operator or a word. A comment is neither, nor is a quotation that never ends."""
_EXPANDED = re.compile(r"[$*?`]|^~")
_CONTROL = frozenset(("if", "for", "while", "until", "case", "function", "{", "[[", "!", "exit", "return"))
_LOOKING = frozenset(
    re.split(
        " ",
        "cat nl head tail ls tree pwd wc grep egrep rg fd stat file diff cut tr jq which echo printf true",
    )
)
_GIT_LOOKING = ("status", "log", "diff", "show", "blame", "grep", "ls-files", "rev-parse")
_LINES = re.compile(r"(\d{1,9})(?:,(?:\d+|\$))?p")
_IN_PLACE = re.compile(r"-[npErl0]*i|--in-place")


class Command(NamedTuple):
    read: Read | None
    """Set if all that it does is print one file."""
    writes: tuple[str, ...]
    """The files that it sets out to make or change."""
    rewrites: tuple[str, ...]
    """Those of them whose content it has changed, if it succeeded."""
    harmless: bool
    replaces: tuple[str, ...]
    """Those of `rewrites` that it has deleted, or written from the start with `>`."""


class _Simple(NamedTuple):
    words: list[str]
    sources: list[str]
    targets: list[str]
    appends: bool
    before: str
    after: str
    """The operators on either side. `after` is empty at the end."""


class _Flow:
    """Where each simple command runs, and whether the success of the whole shows that it ran."""

    def __init__(self, directory: str) -> None:
        self.directory: str | None = directory
        self.followed = True
        """False once there is no telling what runs, or where."""
        self.sure: list[str] = []
        self.pending: list[str] = []
        """Changed behind an `&&`, so only sure if nothing follows that could hide a failure."""
        self._guard = ""
        self._outer: list[tuple[str | None, str]] = []

    def place(self, path: str) -> str | None:
        if not path or _EXPANDED.search(path) or (self.directory is None and not path.startswith("/")):
            return None
        return resolve(path, self.directory or "")

    def take(self, simple: _Simple, changed: list[str]) -> None:
        words = simple.words
        if (words or simple.targets) and simple.before == ";":
            self.pending = []
        if words and words[0] in _CONTROL:
            self.followed = False
        elif words[:1] in (["cd"], ["pushd"], ["popd"]):
            self._move(simple)
        if self.followed and self._guard != "||":
            (self.pending if self._guard else self.sure).extend(changed)
        self._pass(simple)

    def _move(self, simple: _Simple) -> None:
        if simple.before != "|" and simple.after not in ("|", "&"):  # Else it is in a subshell.
            operands = _operands(simple.words)
            self.directory = self.place(operands[-1]) if operands and simple.words[0] != "popd" else None
            self.followed &= not self._guard

    def _pass(self, simple: _Simple) -> None:
        """Follow the operator after a command. A `cd` is taken to succeed, so it guards nothing."""
        if simple.after in ("||", ")", "&"):
            self.pending = []
        match simple.after:
            case "(":
                self._outer.append((self.directory, self._guard))
                self.followed &= simple.before != "(" or bool(simple.words)  # `((` opens arithmetic.
            case ")" if self._outer:
                self.directory, self._guard = self._outer.pop()
                self.followed &= simple.before != "(" or bool(simple.words)  # `()` opens a function.
            case "||":
                self._guard = "||"
            case "&&" if simple.words[:1] != ["cd"]:
                self._guard = self._guard or "&&"
            case ";" | "&":
                self._guard = self._outer[-1][1] if self._outer else ""


@functools.lru_cache(maxsize=256)
def parse(command: str, directory: str) -> Command:
    if "<<" in command:
        command = _HERE_DOCUMENT.sub(lambda found: found[2] if "\n" in found[0] else found[0], command)
    whole = len(command) <= _LONGEST
    harmless = whole and "$(" not in command and "`" not in command
    flow, read = _Flow(directory), None
    writes: list[str] = []
    emptied: set[str] = set()
    parts: list[tuple[list[str], bool]] = []
    for simple in _simple_commands(command if whole else command[:_LONGEST].rpartition(" ")[0]):
        words = simple.words
        changed = [each for each in (*simple.targets, *_changed(words)) if not each.startswith("/dev/")]
        placed = list(filter(None, map(flow.place, changed)))
        writes += placed
        if changed:
            emptied.update(filter(None, map(flow.place, _emptied(simple))))
        if changed or (words and words[0] != "cd"):
            harmless = harmless and not changed and _only_looks(words)
            parts.append(([*words, *simple.sources], simple.before == "|"))
            read = _read(parts, flow) if harmless else None
        flow.take(simple, [] if words[:1] == ["touch"] else placed)
    rewrites = (*flow.sure, *(flow.pending if whole else ()))
    return Command(read, tuple(writes), rewrites, harmless, tuple(filter(emptied.__contains__, rewrites)))


def _simple_commands(command: str) -> Iterator[_Simple]:
    """Split a command line into its simple commands.

    One may be empty, as before a bracket. The end of a line counts as `;`.
    """
    words: list[str] = []
    sources: list[str] = []
    targets: list[str] = []
    into, before, appends = words, ";", False
    for operator, word in _TOKEN.findall(command):
        if word:
            into.append(word[1:-1] if word[0] in "'\"" and word[0] == word[-1] else word)
            into = words
        elif ">" in operator or operator == "<":
            into = sources if operator == "<" else targets if operator.endswith(">") else words
            appends |= operator.endswith(">>")
        elif operator and (operator != "\n" or words or targets or before == ")"):
            after = ";" if operator == "\n" else operator
            yield _Simple(words, sources, targets, appends, before, after)
            words, sources, targets, before, appends = [], [], [], after, False
            into = words
    yield _Simple(words, sources, targets, appends, before, "")


def _operands(words: list[str]) -> list[str]:
    return [word for word in words[1:] if not word.startswith("-")]


def _has(words: list[str], letters: str, *names: str) -> bool:
    """Return whether any of these short or long options is given."""
    return any(
        word.partition("=")[0] in names if word.startswith("--") else not set(letters).isdisjoint(word)
        for word in words
        if word.startswith("-")
    )


def _changed(words: list[str]) -> list[str]:
    match words:
        case ["git", "rm" | "mv", *rest] if _has(rest, "n", "--cached", "--dry-run"):
            return []
        case ["git", "restore", *rest] if _has(rest, "S", "--staged") and not _has(rest, "W", "--worktree"):
            return []
        case ["cp" | "mv", *rest] if _has(rest, "inu", "--interactive", "--no-clobber", "--update"):
            return []
        case ["tee" | "rm" | "mv" | "touch", *_] | ["git", "rm" | "mv" | "restore", *_]:
            return _operands(words)[words[0] == "git" :]
        case ["cp", *rest] if not _has(rest, "t", "--target-directory"):
            return _operands(words)[-1:]
        case ["sed" | "perl", *rest] if any(map(_IN_PLACE.match, rest)):
            scripts = max(1, sum(bool(re.fullmatch(r"-\w*[ef]|--expression|--file", word)) for word in rest))
            return [word for word in _operands(words) if word][scripts:]
        case ["git", "checkout", *rest] if "--" in rest:
            return rest[rest.index("--") + 1 :]
    return []


def _emptied(simple: _Simple) -> list[str]:
    """List the files of whose content the command leaves nothing."""
    deletes = simple.words[:1] == ["rm"] or simple.words[:2] == ["git", "rm"]
    return [*(() if simple.appends else simple.targets), *(_changed(simple.words) if deletes else ())]


def _only_looks(words: list[str]) -> bool:
    match words:
        case ["git", verb, *_]:
            return verb in _GIT_LOOKING
        case ["sed", *rest]:
            return not any(map(_IN_PLACE.match, rest))
        case ["find", *rest]:
            return not any(word.startswith(("-exec", "-delete", "-ok", "-fprint")) for word in rest)
    return not words or os.path.basename(words[0]) in _LOOKING


def _read(parts: list[tuple[list[str], bool]], flow: _Flow) -> Read | None:
    match parts:
        case [([*words, path], _)]:
            first, numbered = _first_line(words), words[:1] == ["nl"] or words == ["cat", "-n"]
        case [([*source, path], _), (words, True)] if source[:1] in (["cat"], ["nl"]) and _first_line(source):
            first, numbered = _first_line(words), source != ["cat"]
        case _:
            return None
    if first is None or path.startswith("-") or not (placed := flow.place(path)):
        return None
    return Read(placed, first or None, numbered, whole=words[0] in ("cat", "nl"))


def _first_line(words: list[str]) -> int | None:
    """Return the line at which these words begin to print their input: 0 if that is unknown, None if they do
    not.
    """
    match words:
        case ["cat"] | ["cat", "-n"] | ["nl", "-ba"]:
            return 1
        case ["head" | "tail", *rest] if re.fullmatch(r"(-n? ?\+?\d+)?", " ".join(rest)):
            return int(words[0] == "head")
        case ["sed", "-n", script] if lines := _LINES.fullmatch(script):
            return int(lines[1])
    return None
