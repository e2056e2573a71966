"""Receipts about forks. A branch is a dispatch of its own, and `fork_id` is the one that it works for."""

from msgspec import Struct

from vnxd.core.reasons import Cause
from vnxd.core.receipts.base import Metered, Receipt
from vnxd.core.receipts.dispatches import DispatchSpec


class BranchScore(Struct, frozen=True, kw_only=True):
    """How a branch has done. Without a `value`, `detail` says why it has none."""

    dispatch_id: str
    value: float | None
    commit: str | None
    tokens: int
    detail: str | None = None


class ForkStarted(Receipt, frozen=True, kw_only=True):
    """The dispatch is under way. It takes no terminal itself: its branches do."""


class ForkBranchOpened(DispatchSpec, frozen=True, kw_only=True):
    """A branch is to start with an empty chat from `start`, or else as any dispatch does."""

    fork_id: str
    round: int

    @property
    def is_retry(self) -> bool:
        return not self.round and self.start is not None


class ForkSnapshot(Receipt, frozen=True, kw_only=True):
    """All of the branch's workspace is in `commit`, which is now being scored. No other is meanwhile."""

    fork_id: str
    commit: str


class Scored(Receipt, frozen=True, kw_only=True):
    fork_id: str
    commit: str
    value: float | None
    best: bool
    """No result of this fork has been as good."""


class ForkBaseline(Scored, frozen=True, kw_only=True):
    """What the fork starts from has been scored, before anything is spent."""


class ForkScored(Scored, frozen=True, kw_only=True):
    """A branch's work has been scored. Without a `value` it does not count, and `detail` says why."""


class ForkResumed(Receipt, frozen=True, kw_only=True):
    """The branch has budget left, and is told to go on in the same chat."""

    fork_id: str


class ForkRoundStarted(Receipt, frozen=True, kw_only=True):
    """The work forks at `commit`. Each of `branches` gets `horizon` of the budget's tokens or seconds."""

    round: int
    commit: str
    branches: tuple[str, ...]
    horizon: float


class ForkRoundSkipped(Receipt, frozen=True, kw_only=True):
    """The horizon is too short for a new branch to do any work, so the one branch goes on."""

    round: int


class ForkRoundEnded(Receipt, frozen=True, kw_only=True):
    """The `winner` goes on. If no branch got a score there is none, and a new one starts from the best."""

    round: int
    winner: str | None
    standings: tuple[BranchScore, ...]


class ForkBranchClosed(Metered, frozen=True, kw_only=True):
    """A branch is over. Its work stays on the git branch `branch`."""

    fork_id: str
    reason: Cause
    branch: str | None = None
    used: float = 0.0
    """Of the budget, in its tokens or seconds."""


class ForkEnding(Receipt, frozen=True, kw_only=True):
    """No more work is done. The dispatch ends once its branches are closed and their worktrees removed."""

    reason: Cause


class WorkspaceRemoved(Receipt, frozen=True, kw_only=True):
    """A branch's worktree is gone, unless `detail` says why it could not be removed."""

    rescued_branch: str | None = None
    set_aside: str | None = None
    """The directory that has the ignored files which its agent wrote."""
