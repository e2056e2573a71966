"""Keeping the garbage collector's pauses short, however long the queue grows."""

import gc

MOST_OBJECTS = 20_000
_OLDEST_GENERATION = 2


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
