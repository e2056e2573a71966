"""Reading a large state in a forked copy of the process, while the original goes on changing it.

A thread would see the state change, and would keep the interpreter from the daemon's loop.
"""

import gc
import os
import signal
import traceback
from collections.abc import Callable


def start(work: Callable[[], bytes | None]) -> Callable[[], bytes]:
    """Run `work` on the memory as it is now. Return a function that waits for its bytes; call that once.

    Only this thread is copied, so `work` must take no lock, and therefore must not log.
    """
    reading, writing = os.pipe()
    try:
        if not (pid := os.fork()):
            _run(work, writing)
    except OSError:
        os.close(reading)
        raise
    finally:
        os.close(writing)

    def result() -> bytes:
        with open(reading, "rb", buffering=0) as pipe:
            data = pipe.read()
        if code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
            raise ChildProcessError(f"a copy of the daemon ended with status {code}")
        return data

    return result


def _run(work: Callable[[], bytes | None], writing: int) -> None:
    """Run `work` in the child and exit. It first closes what it inherited, such as the daemon's lock."""
    try:
        gc.disable()
        signal.set_wakeup_fd(-1)
        os.closerange(3, writing)
        os.closerange(writing + 1, os.sysconf("SC_OPEN_MAX"))
        with open(writing, "wb") as pipe:
            pipe.write(work() or b"")
        os._exit(0)
    except BrokenPipeError:
        pass  # The daemon has gone.
    except Exception:
        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        os._exit(1)
