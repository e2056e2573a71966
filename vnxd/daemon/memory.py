"""Keeping the daemon's memory level and the garbage collector's pauses short, however long it runs."""

import ctypes
import gc

MOST_OBJECTS = 20_000
_OLDEST_GENERATION = 2
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Make all threads allocate from one heap. Call it before there is a second thread.

    glibc gives threads up to eight heaps for each core, and each keeps the most that it ever held. Work goes
    to whichever thread is free, so in time every one of them would grow to the size of the largest job.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def keep_collections_short() -> None:
    """Leave out of later collections what exists now, and whatever outlives a full one in bulk.

    A full collection walks every object, which for 100,000 dispatches takes a good part of a second. The
    state has no cycles, so what is left out is still freed by its reference count.
    """
    gc.freeze()
    gc.callbacks.append(_freeze_survivors)


def _freeze_survivors(phase: str, info: dict[str, int]) -> None:
    if phase == "stop" and info["generation"] == _OLDEST_GENERATION and len(gc.get_objects()) > MOST_OBJECTS:
        gc.freeze()
