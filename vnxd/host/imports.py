"""Loading large libraries quickly."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def without_gc() -> Iterator[None]:
    """Pause the garbage collector during imports, and keep what they made out of later collections.

    Imports make no garbage, yet looking for it takes a quarter of their time, and more at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
