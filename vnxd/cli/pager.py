"""Paging long output as git does, with the pager that the user has chosen for git."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import click

no_pager_option = click.option("--no-pager", is_flag=True, help="Print straight to the terminal.")


@contextlib.contextmanager
def paged(directory: Path, *, off: bool) -> Iterator[IO[bytes]]:
    """Yield the stream to write to: a pager's input on a terminal, and otherwise standard output."""
    if off or not sys.stdout.isatty():
        yield sys.stdout.buffer
        return
    asked = subprocess.run(["git", "var", "GIT_PAGER"], cwd=directory, capture_output=True, check=False)
    # The shell's status 127 means that there is no such pager, as on a machine without `less`.
    command = f"{os.fsdecode(asked.stdout).strip() or 'cat'}\n[ $? != 127 ] || cat"
    environment = {"LESS": "FRX", "LV": "-c", **os.environ}
    pager = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, bufsize=0, env=environment)
    assert pager.stdin
    try:
        with contextlib.suppress(BrokenPipeError):  # The reader has seen enough.
            yield pager.stdin
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the pager's while it has the terminal.
        pager.communicate()
