"""Reading the dispatches in a file, a directory or standard input."""

import sys
from pathlib import Path
from typing import Any

import msgspec

from vnxd.queue import formats, scan, vnx
from vnxd.queue.fields import Draft
from vnxd.queue.validator import ResolvedFields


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
