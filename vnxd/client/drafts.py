"""Reading the dispatches in a file, a directory or standard input."""

import re
import sys
from pathlib import Path
from typing import Any

import msgspec

from vnxd.host.text import visible
from vnxd.queue import fields, formats, scan, vnx
from vnxd.queue.fields import Draft
from vnxd.queue.validator import ResolvedFields

_OPEN_BOX = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)]) \[ \]", re.M)


def read_drafts(path: Path) -> list[Draft]:
    if path.is_dir() or path.name == vnx.SPEC_NAME:
        return scan.load((path if path.is_dir() else path.parent).resolve())
    with open(sys.stdin.fileno() if str(path) == "-" else path, "rb", closefd=str(path) != "-") as file:
        return formats.parse(path.name, file.read(formats.MAX_FILE_BYTES + 1))


def describe(dispatch_id: str, draft: Draft, spec: ResolvedFields) -> dict[str, Any]:
    """Return a dispatch as `parse --json` and `import --json` print it."""
    return {
        "id": dispatch_id,
        **msgspec.to_builtins(spec),
        "timeout": spec.timeout or None,
        "instruction": draft.instruction,
    }


def remarks(draft: Draft) -> list[str]:
    """Return a warning for each part of a draft that will not do what its writer may expect."""
    metadata = draft.fields.get("metadata", {})
    found = [
        f"`{key}` is kept as metadata and does nothing; vnxd's own field is `{field}`."
        for key in draft.foreign
        if (field := fields.HINTS.get(fields.canonical(key))) and metadata.get(key)
    ]
    found += [
        f"`{key}` is kept as metadata, as vnxd's own `{field}` cannot have that value here."
        for key in draft.foreign
        if (field := fields.canonical(key)) in fields.KNOWN
    ]
    if (count := len(_OPEN_BOX.findall(draft.instruction))) > 1:
        found.append(f"This is one dispatch, with {count} open checkboxes; `vnxd import` makes one of each.")
    return [visible(each) for each in found]
