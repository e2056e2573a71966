"""The order of dispatches by what they are after."""

import contextlib
from graphlib import CycleError, TopologicalSorter


def dependency_places(after: dict[str, list[str]]) -> dict[str, int]:
    """Number the dispatches so that each comes after its predecessors. A cycle has no such order."""
    with contextlib.suppress(CycleError):
        return {name: at for at, name in enumerate(TopologicalSorter(after).static_order())}
    return {}
