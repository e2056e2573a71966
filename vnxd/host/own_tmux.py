"""The place where a bare `tmux` finds its server, when an agent, a check or a set-up command runs it.

With `$TMUX` it would reach the fleet's server, and with nothing the user's, so a `tmux kill-server` in a
project's tests would end either. Each launch gets a `TMUX_TMPDIR` of its own, named by its marker. That is
under /tmp, as a socket's path has room for only about 100 bytes.
"""

import hashlib
import os
import shutil
from pathlib import Path

from vnxd.host import paths


def _directory(marker: str) -> Path:
    return Path(f"/tmp/vnxd-{os.getuid()}-tmux-{hashlib.sha256(os.fsencode(marker)).hexdigest()[:10]}")


def create(marker: str) -> dict[str, str]:
    """Make the directory, without which tmux would fall back on the user's, and return the variable."""
    paths.make_private(_directory(marker))
    return {"TMUX_TMPDIR": str(_directory(marker))}


def remove(marker: str) -> None:
    shutil.rmtree(_directory(marker), ignore_errors=True)
