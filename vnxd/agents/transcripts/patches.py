"""Reads what a patch does to each file, in the format of Codex's `apply_patch`."""

import re
from collections.abc import Iterator

from vnxd.agents.transcripts.tools import resolve
from vnxd.agents.transcripts.trace import Edit, Wrote

TOOL = "apply_patch"
_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+))?", re.M)
_HUNK = re.compile(r"^(?:@@|\*\*\* ).*$", re.M)


def writes(patch: str, directory: str) -> Iterator[Wrote]:
    """Yield a write for each file that the patch names. A file that it moves has two names."""
    parts = _FILE.split(patch)[1:]
    for verb, path, moved_to, body in zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True):
        yield write(resolve(path.strip(), directory), verb.lower(), body)
        if moved_to:
            yield write(resolve(moved_to.strip(), directory), "add", "")


def write(path: str, verb: str, diff: str) -> Wrote:
    """Build the write of one file, which a patch adds, deletes or updates by the hunks of `diff`."""
    if verb in ("add", "delete"):
        return Wrote(TOOL, path, whole=True)
    hunks = (each.strip("\n").split("\n") for each in _HUNK.split(diff) if each.strip())
    return Wrote(TOOL, path, [Edit(_without(lines, "+"), _without(lines, "-")) for lines in hunks])


def _without(lines: list[str], sign: str) -> str:
    return "\n".join(line[1:] for line in lines if not line.startswith(sign))
