"""Working in a forked copy of the process, while the original goes on.

A thread would see the state change, and would have to share the interpreter. Only the calling thread is
copied, so the work must take no lock, and therefore must not log.
"""

import contextlib
import gc
import os
import pickle
import signal
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, TypeVar

T = TypeVar("T")


def start(work: Callable[[], bytes | None]) -> Callable[[], bytes]:
    """Run `work` on the memory as it is now. Return a function that waits for its bytes; call that once."""
    pid, reading = _fork(lambda pipe: pipe.write(work() or b""))

    def result() -> bytes:
        with open(reading, "rb", buffering=0) as pipe:
            data = pipe.read()
        _wait(pid)
        return data

    return result


def stream(work: Callable[[], Iterable[T]]) -> Iterator[T]:
    """Yield what `work` yields in a copy, which stays a little ahead. Raise the OSError that stops it."""

    def send(pipe: BinaryIO) -> None:
        try:
            for item in work():
                pickle.dump(item, pipe)
                pipe.flush()  # Else the two would take turns, as the item's end would wait for the next.
        except OSError as error:
            pickle.dump(error, pipe)

    pid, reading = _fork(send)
    with open(reading, "rb") as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while not isinstance(item := pickle.load(pipe), OSError):
            yield item
        _wait(pid)
        raise item
    _wait(pid)


def _fork(work: Callable[[BinaryIO], object]) -> tuple[int, int]:
    """Return the copy's pid, and the descriptor of the pipe that `work` writes to."""
    reading, writing = os.pipe()
    try:
        if not (pid := os.fork()):
            _run(work, writing)
    except OSError:
        os.close(reading)
        raise
    finally:
        os.close(writing)
    return pid, reading


def _wait(pid: int) -> None:
    if code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
        raise ChildProcessError(f"a forked copy of vnxd ended with status {code}")


def _run(work: Callable[[BinaryIO], object], writing: int) -> None:
    """Run `work` in the child and exit. It first closes what it inherited, such as the daemon's lock."""
    try:
        gc.disable()
        signal.set_wakeup_fd(-1)
        os.closerange(3, writing)
        os.closerange(writing + 1, os.sysconf("SC_OPEN_MAX"))
        with open(writing, "wb") as pipe:
            work(pipe)
        os._exit(0)
    except BrokenPipeError:
        pass  # The original has gone.
    except Exception:
        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        os._exit(1)
