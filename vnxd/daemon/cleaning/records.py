"""Listing the files that are spent once their terminal has closed, or after `storage.keep`."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from vnxd.daemon.cleaning.candidate import LANDING, Candidate, last_change
from vnxd.host.paths import Home
from vnxd.host.worktrees.branches import branch_name

LOG_BYTES = 2**20
_IDENTITY = (".claim", "shared.md")
"""The files that are never removed, as they keep a dispatch's id from being used again."""


def run_files(home: Home) -> Iterator[Candidate]:
    for launch in sorted(home.run.glob("[A-Z][0-9]*/[0-9]*/")):
        terminal = launch.parent.name
        yield Candidate(
            "run_files", f"{terminal}/{launch.name}", (terminal,), (launch,), None, last_change([launch])
        )


def of_past_work(home: Home, staying: set[str]) -> Iterator[Candidate]:
    """List the records that `show`, `log` and `retry` read. A dispatch whose branch stays keeps its own."""
    for directory in home.dispatches.glob("*/"):
        paths = tuple(each for each in directory.iterdir() if each.name not in _IDENTITY)
        if paths and branch_name(directory.name) not in staying:
            yield _record(home, directory, directory.name, paths)
    for path in home.conversations.glob("*/*.ndjson"):
        yield _record(home, path, path.stem)
    for path in (home.path / LANDING).glob("*"):
        yield _record(home, path, LANDING)
    for path in (home.path / "asks").glob("*"):
        yield _record(home, path, path.stem)
    for path in (*home.rejected.glob("*"), *(home.path / "validations").glob("*")):
        yield _record(home, path, str(path))


def handovers(home: Home) -> Iterator[Candidate]:
    return (_record(home, path, str(path)) for path in home.handovers.glob("*"))


def _record(home: Home, path: Path, user: str, paths: tuple[Path, ...] = ()) -> Candidate:
    paths = paths or (path,)
    return Candidate("record", str(path.relative_to(home.path)), (user,), paths, None, last_change(paths))


def trim_logs(home: Home) -> None:
    """Cut each log down to its last lines. That is done in place, as its writer may have it open."""
    for path in (home.log, home.waits):
        with contextlib.suppress(FileNotFoundError), path.open("rb+") as file:
            if file.seek(0, os.SEEK_END) > LOG_BYTES:
                file.seek(-LOG_BYTES, os.SEEK_END)
                last = file.read().partition(b"\n")[2]
                file.seek(0)
                file.write(last)
                file.truncate()
