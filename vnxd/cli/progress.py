"""Showing how far a long job has got."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

import click

QUIET_SECONDS = 0.5
_STEP_PCT_IN_A_LOG = 25


@contextlib.contextmanager
def progress(job: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function to call with how much is done, of how much. A quick job shows nothing.

    A terminal gets one line on standard error, which is wiped at the end. A log gets a few.
    """
    began, at_terminal, shown = time.monotonic(), sys.stderr.isatty(), list[int]()

    def advance(done: int, total: int) -> None:
        pct = 100 * done // max(total, done, 1)
        step = 1 if at_terminal else _STEP_PCT_IN_A_LOG
        if pct < 100 and time.monotonic() - began >= QUIET_SECONDS and (not shown or pct >= shown[-1] + step):
            shown.append(pct)
            click.echo("\r" * at_terminal + f"{job}: {pct}%", err=True, nl=not at_terminal)

    try:
        yield advance
    finally:
        if shown and at_terminal:
            click.echo("\r\x1b[K", err=True, nl=False)
