"""What the ledger says of a landing's latest repair."""

from msgspec import Struct

from vnxd.core import receipts as r


class Repair(Struct, kw_only=True):
    """One try at mending a landing. It is requested, opened when its turn comes, and closed."""

    request: r.LandingRepairRequested
    onto: str
    """The commit that the landing is merged with: the landed tip as it was when an agent took the repair."""
    onto_branch: str
    """The branch that had it: the base, if nothing had landed yet."""
    overtaken: bool = False
    """An earlier repair succeeded, but other work landed first. So nothing else lands until this has."""
    earlier_failure: str | None = None
    outdated: bool = False
    """The landed branch was moved by hand since, so this may hold work that its person has taken off it."""
    opened: bool = False
    closed: r.RepairClosed | None = None

    @property
    def id(self) -> str:
        """The id of its dispatch."""
        return self.request.repair_id

    @property
    def succeeded(self) -> bool:
        return self.closed is not None and not self.closed.reason
