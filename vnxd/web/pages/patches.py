"""Splitting a unified diff into files and numbered lines, to be coloured."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_UNSHOWN = ("index ", "--- ", "+++ ", "similarity index")


class Line(NamedTuple):
    kind: Literal["added", "removed", "same", "hunk"]
    number: int | None
    """In the new file, or for a removed line in the old one."""
    text: str


@dataclass
class File:
    name: str
    added: int = 0
    removed: int = 0
    lines: list[Line] = field(default_factory=list)
    left_out: int = 0


def files_of(patch: str, most_lines: int) -> list[File]:
    """Return each file of a diff. Once there have been `most_lines`, the others are only counted."""
    files: list[File] = []
    old = new = None
    for text in patch.rstrip("\n").split("\n") if patch else ():
        if text.startswith("diff --git "):
            files.append(File(_name(text.removeprefix("diff --git "))))
            old = new = None
            continue
        if hunk := _HUNK.match(text):
            old, new, line = int(hunk[1]), int(hunk[2]), Line("hunk", None, text)
        elif old is None or new is None or text.startswith("\\"):
            if text.startswith(_UNSHOWN):
                continue
            line = Line("hunk", None, text)
        elif text.startswith("+"):
            new, line = new + 1, Line("added", new, text)
        elif text.startswith("-"):
            old, line = old + 1, Line("removed", old, text)
        else:
            old, new, line = old + 1, new + 1, Line("same", new, text)
        file, most_lines = files[-1], most_lines - 1
        file.added += line.kind == "added"
        file.removed += line.kind == "removed"
        if most_lines < 0:
            file.left_out += 1
        else:
            file.lines.append(line)
    return files


def _name(both: str) -> str:
    """Return the path in `a/PATH b/PATH`. A path may hold ` b/` itself, so the halves are tried first."""
    half = len(both) // 2
    if both[2:half] == both[half + 3 :]:
        return both[2:half]
    return re.split(' "?b/', both)[-1].removesuffix('"')
