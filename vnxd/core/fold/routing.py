"""Sparing a receipt the steps of the fold that have nothing to do with it, which are most of them."""

from collections.abc import Callable
from typing import Any, TypeVar

from vnxd.core import receipts as r
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.terminal import Terminal

TerminalStep = Callable[[Fleet, Terminal, Any, float], None]
"""Takes the fleet, the terminal, the receipt and the time."""
Step = TypeVar("Step", bound=Callable[..., None])
Kinds = tuple[type[r.Receipt], ...]

_kinds_of: dict[object, Kinds] = {}


def only(*kinds: type[r.Receipt]) -> Callable[[Step], Step]:
    """Mark a step as one for these receipts alone."""

    def mark(step: Step) -> Step:
        _kinds_of[step] = kinds
        return step

    return mark


def by_receipt(step: Step) -> Step:
    """Mark a step as one for the receipts that its own code names.

    So it must be one `match receipt`, of which every case names its classes.
    """
    return only(*named_by(step))(step)


def named_by(function: Callable[..., Any]) -> Kinds:
    """List the receipts that a function's own code names as `r.Class`."""
    named = (getattr(r, name, None) for name in function.__code__.co_names)
    return tuple(each for each in named if isinstance(each, type) and issubclass(each, r.Receipt))


def route(*steps: Step) -> dict[type[r.Receipt], tuple[Step, ...]]:
    """List the steps for each type of receipt, in the given order. One with no mark is for all."""
    return {
        kind: tuple(step for step in steps if issubclass(kind, _kinds_of.get(step, r.Receipt)))
        for kind in r.TYPES.values()
    }
