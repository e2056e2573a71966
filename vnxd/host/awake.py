"""The clock for deadlines, which counts only the time for which this process could act.

The system's monotonic clock stops while the machine sleeps, but runs on through SIGSTOP and a paused
container or virtual machine. Those show here as a long gap between two readings, so whoever waits on this
clock must read it every `BEAT_SECONDS`.
"""

import contextlib
import threading
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from subprocess import CompletedProcess

BEAT_SECONDS = 0.5
_LONGEST_GAP_SECONDS = 2.0


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._read_at = time.monotonic()
        self._away_seconds = 0.0

    def now(self) -> float:
        """Return the monotonic clock, less the gaps."""
        with self._lock:
            earlier, self._read_at = self._read_at, time.monotonic()
            if (gap := self._read_at - earlier) > _LONGEST_GAP_SECONDS:
                self._away_seconds += gap - BEAT_SECONDS
            return self._read_at - self._away_seconds


now = _Clock().now


def run(command: list[str], seconds: float, given: bytes = b"", **options: Any) -> "CompletedProcess[bytes]":
    """Do as `subprocess.run` does with captured output, but with the timeout on this clock."""
    import tempfile  # Both are slow to load, and `status` runs nothing.
    from subprocess import DEVNULL, PIPE, CompletedProcess, Popen, TimeoutExpired

    with contextlib.ExitStack() as stack:
        # Once it has timed out, `communicate` sends no more input, so that comes from a file.
        if source := stack.enter_context(tempfile.TemporaryFile()) if given else None:
            source.write(given)
            source.seek(0)
        process = Popen(command, stdin=source or DEVNULL, stdout=PIPE, stderr=PIPE, **options)
        stack.enter_context(process)
        stack.callback(process.kill)
        deadline = now() + seconds
        while (left := deadline - now()) > 0:
            with contextlib.suppress(TimeoutExpired):
                output = process.communicate(timeout=min(left, BEAT_SECONDS))
                return CompletedProcess(command, process.returncode, *output)
        raise TimeoutExpired(command, seconds)
