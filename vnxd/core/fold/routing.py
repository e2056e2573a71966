"""Sparing a receipt the `match` statements that have no case for it.

Each case that fails costs a call of `isinstance`, and those calls were most of a replay's time.
"""

import functools
from collections.abc import Callable
from typing import TypeVarTuple

from vnxd.core import receipts as r

Arguments = TypeVarTuple("Arguments")


def by_receipt(fold: Callable[[*Arguments], None]) -> Callable[[*Arguments], None]:
    """Call `fold` only if its `receipt` is of a class that its own code names as `r.Class`.

    So it must be one `match receipt`, of which every case names its classes.
    """
    place = fold.__code__.co_varnames.index("receipt")
    named = tuple(each for name in fold.__code__.co_names if isinstance(each := getattr(r, name, None), type))
    kinds = frozenset(kind for kind in r.TYPES.values() if issubclass(kind, named))

    @functools.wraps(fold)
    def routed(*arguments: *Arguments) -> None:
        if type(arguments[place]) in kinds:
            fold(*arguments)

    return routed
