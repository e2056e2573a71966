"""Receipts about landing: one piece of work in the merge queue, and the branch that it lands on."""

from msgspec import Struct

from vnxd.core.model.values import Priority
from vnxd.core.model.words import Words
from vnxd.core.reasons import Cause
from vnxd.core.receipts.base import Receipt


class Carried(Struct, frozen=True):
    """A predecessor's work, which a dispatch's branch may hold."""

    dispatch_id: str
    commit: str


class LandingChange(Receipt, frozen=True, kw_only=True):
    """A step of one landing. Without a `dispatch_id`, it is that of the user's own new commits."""

    reason: Cause | None = None
    base_branch: str

    @property
    def landing_id(self) -> str:
        return self.dispatch_id or f"base:{self.base_branch}"


class LandingQueued(LandingChange, frozen=True, kw_only=True):
    """The `commit` of `branch` is to land. Without a `dispatch_id`, these are the user's own new commits."""

    title: str
    branch: str
    commit: str
    base_commit: str | None = None
    priority: Priority = "P1"
    queued_seq: int = 0
    """The `seq` at which its dispatch was queued, which says which work is the oldest."""
    after: tuple[Carried, ...] = ()
    checks: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    """The SHA-256 of each check's command that has already passed on this commit's tree."""
    doubt: str | None = None
    """Why it may land only on a person's word."""
    approved: bool = False
    """A person has named it."""


class LandingChecking(LandingChange, frozen=True, kw_only=True):
    """It is in the batch that is being merged and checked."""


class LandingRequeued(LandingChange, frozen=True, kw_only=True):
    """It waits for another batch, through no fault of its own."""


class LandingRepairRequested(LandingChange, frozen=True, kw_only=True):
    """It conflicts with `onto` or turns a check red there, and goes to an agent for the `repair`th time."""

    repair: int
    repair_id: str
    """The id of the dispatch that is to make the repair."""
    words: tuple[Words, ...] = ()
    """What a person said as they asked for it."""
    onto: str
    conflicts: tuple[str, ...] = ()
    failed_checks: tuple[str, ...] = ()
    output_path: str | None = None


class LandingRepaired(LandingChange, frozen=True, kw_only=True):
    """A repair has made `commit`, which the queue tries in its place. `checks` must pass as well."""

    commit: str
    checks: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()


class LandingHeld(LandingChange, frozen=True, kw_only=True):
    """It waits for a person: `vnxd land` tries it again, and `vnxd cancel` withdraws it."""

    conflicts: tuple[str, ...] = ()
    failed_checks: tuple[str, ...] = ()
    output_path: str | None = None


class LandingWithdrawn(LandingChange, frozen=True, kw_only=True):
    """It has left the queue without landing. Its branch is as it was."""


class LandingCompleted(LandingChange, frozen=True, kw_only=True):
    """It has landed, and `commit` is the landed tip. A `reason` says why it added nothing."""

    commit: str


class BranchChange(Receipt, frozen=True, kw_only=True):
    """News of `vnxd-landed/<base_branch>` as a whole."""

    reason: Cause | None = None
    base_branch: str


class LandingChecked(BranchChange, frozen=True, kw_only=True):
    """A check ran on a candidate: the landed branch with `dispatch_ids` merged in."""

    check: str
    command_sha256: str
    commit: str
    tree: str
    passed: bool
    dispatch_ids: tuple[str, ...] = ()
    duration_seconds: float
    output_path: str
    flaky: bool = False
    """It has passed on the very tree that it failed on before."""


class LandedBranchMoving(BranchChange, frozen=True, kw_only=True):
    """The landed branch is about to move from `previous` to `commit`, whose tree has passed `checks`."""

    previous: str | None = None
    commit: str
    tree: str
    landing_ids: tuple[str, ...]
    checks: dict[str, str] = {}
    """The SHA-256 of each one's command, by its name."""


class LandedBranchMoved(BranchChange, frozen=True, kw_only=True):
    """The landed branch is at `commit`. With a `reason`, someone else has put it there, or deleted it."""

    commit: str | None = None
    publishes: bool = False


class LandingPublished(BranchChange, frozen=True, kw_only=True):
    """The `publish` command has run for `commit`. With a `reason`, it failed."""

    commit: str
    dispatch_ids: tuple[str, ...] = ()
    output_path: str | None = None


class LandingStopped(BranchChange, frozen=True, kw_only=True):
    """Landing cannot go on, as the base is red or the landed branch is checked out."""

    base_commit: str | None = None
    tip: str | None = None
    """A red base is tried again once the base or the landed branch has left these commits."""


class LandingResumed(BranchChange, frozen=True, kw_only=True):
    """What had stopped landing has changed, so the queue tries again."""
