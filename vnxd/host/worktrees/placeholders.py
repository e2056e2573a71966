"""Recognising the empty files on which Claude Code's sandbox mounts the paths that it protects.

They exist while a sandboxed command runs, and stay if the CLI is killed. Measured: bubblewrap
creates each read-only, whereas a file that an agent makes is writable, or is made read-only later.
"""

import contextlib
import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path

_ALWAYS_PROTECTED = re.compile(
    r"(^|/)\.(claude/[^/]+|mcp\.json|git(config|modules)|idea|vscode|ripgreprc|(ba|z)shrc|(bash_|z)?profile)$"
)


def among(root: Path, untracked: Iterable[str]) -> set[str]:
    """List the placeholders among these paths. Those for a user's deny rules lie beside the usual ones."""
    paths = list(untracked)
    usual = {path for path in paths if _ALWAYS_PROTECTED.search(path) and _is_blank(root / path)}
    return usual and usual | {path for path in paths if _is_blank(root / path, untouched=True)}


def remove_config_lock(common_dir: Path) -> None:
    """Remove the placeholder at `.git/config.lock`, which makes every `git config` of the user's fail.

    Git's own lock is writable. One that a live sandbox has mounted stays, as it guards the user's settings.
    """
    lock = common_dir.resolve() / "config.lock"
    if not _is_blank(lock, untouched=True):
        return
    mounted = re.sub(rb"[ \t\n\\]", lambda found: b"\\%03o" % found[0][0], os.fsencode(lock))
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # The process has ended.
            if b" %b " % mounted in (process / "mountinfo").read_bytes():
                return
    lock.unlink(missing_ok=True)


def _is_blank(path: Path, *, untouched: bool = False) -> bool:
    try:
        status = path.lstat()
    except OSError:
        return False
    blank = stat.S_ISREG(status.st_mode) and not status.st_size and not status.st_mode & 0o333
    return blank and (not untouched or status.st_ctime_ns == status.st_mtime_ns)
