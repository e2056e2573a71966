"""Reading the dispatches in a file, a directory or standard input."""

import sys
from pathlib import Path

from vnxd.queue import formats, scan, vnx
from vnxd.queue.fields import Draft


def read_drafts(path: Path) -> list[Draft]:
    if path.is_dir() or path.name == vnx.SPEC_NAME:
        return scan.load((path if path.is_dir() else path.parent).resolve())
    with open(sys.stdin.fileno() if str(path) == "-" else path, "rb", closefd=str(path) != "-") as file:
        return formats.parse(path.name, file.read(formats.MAX_FILE_BYTES + 1))
