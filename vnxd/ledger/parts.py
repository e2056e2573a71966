"""Splitting what is to be queued into parts, so that no step of the core is long."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from vnxd.core.receipts import DispatchSpec, Receipt

R = TypeVar("R", bound=Receipt)
MAX_PREDECESSORS = 1000


def split(receipts: Sequence[R], most: int) -> Iterator[list[R]]:
    """Yield the receipts in order, in parts of at most `most` that name few predecessors in all."""
    part: list[R] = []
    named = 0
    for receipt in receipts:
        its = len(receipt.predecessors) if isinstance(receipt, DispatchSpec) else 0
        if part and (len(part) == most or named + its > MAX_PREDECESSORS):
            yield part
            part, named = [], 0
        part.append(receipt)
        named += its
    if part:
        yield part
