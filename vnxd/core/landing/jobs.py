"""The git work and the commands that the merge queue asks for. Each is safe to run twice."""

from msgspec import Struct

from vnxd.core.effects import CheckOutcome, LandingJob
from vnxd.core.model.policy import Check
from vnxd.core.reasons import Reason
from vnxd.core.receipts import Carried


class FindBase(LandingJob[str], frozen=True):
    """Name the branch that work is meant for when its dispatch did not say, or `HEAD` if there is none."""

    dispatch_id: str


class Tips(Struct, frozen=True, kw_only=True):
    """Where a base and its landed branch are now. None is a branch that does not exist."""

    base: str | None
    landed: str | None
    obstacle: str | None = None
    """Why the landed branch must not move now, as when it is checked out."""
    base_is_ahead: bool = False
    """The base has commits that the landed branch lacks."""
    merged: frozenset[str] = frozenset()
    """Those of the job's commits that either branch already holds."""


class ReadTips(LandingJob[Tips], frozen=True):
    base_branch: str
    ref: tuple[int, int]
    commits: tuple[str, ...] | None = None
    """Without them, only where the branches are is wanted."""


class Piece(Struct, frozen=True, kw_only=True):
    """One landing, as git needs to know it."""

    landing_id: str
    dispatch_id: str | None
    title: str
    commit: str
    branch: str | None
    """It must still exist. None if a person has said that the commit is wanted."""
    after: tuple[Carried, ...] = ()
    base_commit: str | None = None
    protect: tuple[tuple[str, ...], ...] = ()
    """The patterns, check by check, of tests that it must have left as they were at `base_commit`."""


class Candidate(Struct, frozen=True, kw_only=True):
    """A commit that the landed branch could move to: the one before it, with one more landing merged."""

    landing_id: str
    commit: str
    tree: str
    own_tree: str
    """The tree of the landing's own commit."""


class Misfit(Struct, frozen=True, kw_only=True):
    """A landing that cannot be merged."""

    landing_id: str
    why: Reason
    conflicts: tuple[str, ...] = ()
    behind_others: bool = False
    """Other landings of the batch were merged first, and the fault may be theirs."""


class Batch(Struct, frozen=True, kw_only=True):
    tips: Tips
    onto: str
    """The landed branch's commit, or the base's if nothing has landed."""
    onto_tree: str
    candidates: tuple[Candidate, ...]
    misfits: tuple[Misfit, ...] = ()


class BuildBatch(LandingJob[Batch | Reason], frozen=True, kw_only=True):
    """Merge the pieces one after another. No branch moves."""

    base_branch: str
    ref: int
    pieces: tuple[Piece, ...]
    squash: bool


class CheckCommit(LandingJob[CheckOutcome], frozen=True, kw_only=True):
    """Run a check on exactly this commit's files, in the queue's own worktree."""

    check: Check
    commit: str
    tree: str
    onto: str
    dispatch_id: str | None
    """The last one to be merged into it."""
    ref: int
    failures: int
    """How often it has failed on this tree so far."""


class MoveBranch(LandingJob[Tips], frozen=True, kw_only=True):
    """Move the landed branch, if it is still at `previous` and not checked out, and say where it then is."""

    base_branch: str
    previous: str | None
    commit: str
    ref: tuple[int, int]


class Publish(LandingJob[CheckOutcome], frozen=True, kw_only=True):
    command: str
    base_branch: str
    commit: str
    dispatch_ids: tuple[str, ...]
