"""What the ledger says of the merge queue."""

from msgspec import Struct, field

from vnxd.core import receipts as r
from vnxd.core.lifecycle import LandingState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.inbox import ask_id
from vnxd.core.model.repair import Repair
from vnxd.core.model.words import Words
from vnxd.core.reasons import Reason

LANDED_PREFIX = "vnxd-landed/"


class Landing(Struct, kw_only=True):
    """One dispatch's work, or the user's own new commits, on the way to the landed branch."""

    spec: r.LandingQueued
    state: LandingState
    seq: int
    """That of its latest receipt."""
    since: float
    commit: str
    """What is to be merged: the spec's commit, or its latest repair."""
    checks: tuple[str, ...]
    passed: tuple[str, ...]
    """The SHA-256 of each check's command that has passed on the tree of `commit`."""
    repairs: int = 0
    repair: Repair | None = None
    """Its latest."""
    words: tuple[Words, ...] = ()
    """What a person has told its repairs."""
    why: Reason | None = None
    """Why it is held, being repaired, or back in the queue."""

    @property
    def id(self) -> str:
        return self.spec.landing_id

    @property
    def dispatch_id(self) -> str | None:
        """None for the user's own commits."""
        return self.spec.dispatch_id

    @property
    def base_branch(self) -> str:
        return self.spec.base_branch

    @property
    def ask_id(self) -> str:
        """The id under which it is listed as an ask while it is held."""
        return ask_id(self.seq)


class Trouble(Struct, frozen=True, kw_only=True):
    """Why a landing cannot go on top of the commit `onto`, which is sound without it."""

    why: Reason
    """`merge_conflict` or `check_failed`, and a sentence."""
    onto: str
    conflicts: tuple[str, ...] = ()
    failed_checks: tuple[str, ...] = ()
    output_path: str | None = None


class Move(Struct, kw_only=True):
    """A move of the landed branch that is recorded, but not yet known to be made."""

    receipt: r.LandedBranchMoving
    landings: list[r.LandingQueued]


class Target(Struct, kw_only=True):
    """The landed branch of one base."""

    base_branch: str
    seq: int = 0
    """That of the latest receipt about it or its landings."""
    tip: str | None = None
    moved_by_hand: bool = False
    """Someone else has put the branch at `tip`, so nothing says that it is green."""
    batch: list[str] = []
    """The landings that are `checking`, in the order in which they are merged."""
    open: int = 0
    """How many landings it has, in any state."""
    checks: dict[str, str] = field(default_factory=dict)
    """Those that its tip has passed, each with the SHA-256 of its command."""
    move: Move | None = None
    recent: list[r.LandingQueued] = []
    """The latest to land, oldest first."""
    unpublished: list[str] = []
    """The dispatches that have landed since `publish` last succeeded."""
    publish_due: bool = False
    publish_failure: r.LandingPublished | None = None
    stop: r.LandingStopped | None = None

    @property
    def branch(self) -> str:
        return LANDED_PREFIX + self.base_branch

    @property
    def own_commits_id(self) -> str:
        """The id of the landing that takes in the user's new commits."""
        return f"base:{self.base_branch}"


class TreeVerdict(Struct, kw_only=True):
    """What one check has said of one tree."""

    passed: bool = False
    failures: int = 0
    last_failure: r.LandingChecked | None = None


class MergeQueue(Struct, kw_only=True):
    landings: dict[str, Landing] = field(default_factory=dict)
    """Those that have neither landed nor been withdrawn, by id."""
    targets: dict[str, Target] = field(default_factory=dict)
    """By the name of the base."""
    due: list[r.LandingQueued] = []
    """Landings that are still to be recorded. An empty `base_branch` is still to be found."""
    verdicts: dict[str, TreeVerdict] = field(default_factory=dict)
    """The latest verdicts, by `verdict_key`."""
    flaky: dict[str, int] = field(default_factory=dict)
    """How often each check has both failed and passed on one tree."""
    in_repair: list[str] = []
    """The landings that have gone to a repair and are not held, in the order of their latest request."""
    repairers: list[str] = []
    """The repairs that are open as dispatches."""

    def mended_by(self, dispatch: Dispatch) -> Landing | None:
        """Return the landing that waits for this dispatch to repair it."""
        landing = self.landings.get(dispatch.repair.landing_id) if dispatch.repair else None
        waits = landing and landing.state is LandingState.REPAIRING and landing.repair
        return landing if waits and waits.id == dispatch.id else None


def verdict_key(tree: str, command_sha256: str) -> str:
    return f"{tree} {command_sha256[:16]}"
