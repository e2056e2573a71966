"""Making a tree of a conflicted merge as one side has it, from which that side's tests are taken."""

import re
from collections.abc import Collection
from pathlib import Path

from vnxd.core.receipts import Side
from vnxd.host import git

_LINES = r"((?:(?![<=>|]{7}[ \r\n]).*\n)*)"
_INNERMOST = re.compile(
    rf"^<{{7}} .*\n{_LINES}(?:\|{{7}} .*\n{_LINES})?={{7}}\r?\n{_LINES}>{{7}} (.*)\n", re.M
)
_MARKER = re.compile(r"^[<>]{7}", re.M)


def write(directory: Path, index: Path, merged: str, side: Side, conflicts: Collection[str]) -> str:
    """Return the tree of `merged` with this side of each conflict, and without others' new files."""
    index.with_suffix(".lock").unlink(missing_ok=True)
    git.run(directory, "read-tree", merged, index=index)
    added = git.paths(
        directory, "diff-tree", "-r", "-M", "--name-only", "--diff-filter=A", side.commit, merged
    )
    entries = [f"0 {'0' * len(merged)}\t{path}" for path in (*conflicts, *added)]
    for entry in git.paths(directory, "ls-tree", "-r", side.commit):
        header, _, path = entry.partition("\t")
        if path in conflicts:
            mode, kind, own = header.split()
            chosen = _choose(directory, f"{merged}:{path}", side) if kind == "blob" else None
            entries.append(f"{mode} {chosen or own}\t{path}")
    given = "".join(f"{each}\0" for each in entries)
    git.run(directory, "update-index", "-z", "--index-info", given=given, index=index)
    return git.run(directory, "write-tree", index=index)


def _choose(directory: Path, name: str, side: Side) -> str | None:
    """Return a blob with the side's part of each conflict and all that merged cleanly, or None."""
    if not git.succeeds(directory, "cat-file", "-e", name):
        return None
    content = original = git.run(directory, "cat-file", "blob", name) + "\n"
    count = 1
    while count:
        content, count = _INNERMOST.subn(
            lambda found: found[3] if found[4].strip() in (side.name, side.commit) else found[1], content
        )
    if content == original or _MARKER.search(content):
        return None
    return git.run(directory, "hash-object", "-w", "--stdin", given=content)
