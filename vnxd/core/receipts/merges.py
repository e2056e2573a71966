"""Receipts about a merge that an agent resolves: that of a dispatch's predecessors, or of a landing."""

from msgspec import Struct

from vnxd.core.receipts.base import Receipt


class Side(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One of the lines of work that a merge brings together. `name` is its branch.

    `dispatch_ids` are of the work that only it has, and `subjects` of its commits that are no dispatch's.
    Those that touch a file in conflict come first, and both lists are cut short.
    """

    name: str
    commit: str
    dispatch_ids: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()


class Merge(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A merge that is left to an agent. `commit` has it as git left it, markers and all, and is on no branch.

    `conflicts` names the first hundred files in conflict. Each of `versions` is the merge with those files
    as one side has them, so that each side's tests can be run.
    """

    sides: tuple[Side, ...]
    commit: str
    conflicts: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()


class Dropped(Struct, frozen=True):
    """The files in which a resolution has thrown away the change of the side with that name."""

    side: str
    files: tuple[str, ...]


class MergeResolved(Receipt, frozen=True, kw_only=True):
    """The agent has left no conflict marker, and kept every side. A person has accepted what is `dropped`."""

    dropped: tuple[Dropped, ...] = ()


class MergeRefused(Receipt, frozen=True, kw_only=True):
    """The agent has left conflict markers in the `unresolved` files, or thrown a side's change away."""

    unresolved: tuple[str, ...] = ()
    dropped: tuple[Dropped, ...] = ()
