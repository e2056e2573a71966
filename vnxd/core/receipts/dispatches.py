"""Receipts about dispatches, their workspaces and their checks."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from vnxd.core.model.values import CheckKind, Lane, Priority, Reported, Stakes
from vnxd.core.model.words import Words
from vnxd.core.reasons import Cause, Placing, Reason, Rejection, RotationCause, WaitCode
from vnxd.core.receipts.base import Metered, Receipt
from vnxd.core.receipts.landings import Carried
from vnxd.core.receipts.merges import Merge

NOT_VERIFIED = "it is not verified"
QUEUED_ON_HOLD = Reason(Cause.HOLD, "it was queued with `hold: true`")


class Predecessor(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A dispatch that another waits for. `name` is how `after` spelt it."""

    name: str
    state: Literal["unknown", "open", "completed", "failed", "cancelled"]
    dispatch_id: str | None = None
    summary: str | None = None
    branch: str | None = None
    commit: str | None = None

    @property
    def will_never_complete(self) -> bool:
        return self.state in ("failed", "cancelled")


class Diff(Struct, frozen=True):
    """What a branch changes, from the commit that it began at."""

    files: int
    insertions: int
    deletions: int


STRAY_WORK = ("files", "commits")
"""The kinds of `Kept` that are work of the agent's, which its branch lacks."""


class Kept(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Something from a dispatch's worktree that merging its branch does not bring, and the `place` it is in.

    `submodule`: edits, on `branch` of the repository at `place`. `history`: a nested repository's `.git`.
    `files`: work that git could not commit. `check`: what a check changed, which was undone.
    `foreign`: files that the agent committed but had not written, which were taken out of its commits.
    `commits`: a stash or commits that it made away from its branch, now on `branch`. `path` is their subject.
    `ignored`: files that it wrote and git ignores.
    `merge`: its unfinished merge of the sides in `path`. `branch` is the ref that has it.
    """

    kind: Literal["submodule", "history", "files", "check", "foreign", "commits", "ignored", "merge"]
    path: str
    place: str | None = None
    branch: str | None = None


class ChangedTests(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A protected file that a dispatch has touched, and the `tests` in it that were changed or removed."""

    path: str
    change: Literal["changed", "removed", "added"]
    tests: tuple[str, ...] = ()


class ForkPlan(Struct, frozen=True, kw_only=True):
    """`at` and `horizon_pct` are percentages of the budget."""

    metric: str
    goal: Literal["max", "min"]
    budget: float
    unit: Literal["tokens", "seconds"]
    at: tuple[float, ...] = (33, 66)
    branches: int = 4
    horizon_pct: float = 6
    providers: tuple[str, ...] = ()
    try_different: bool = False


class DispatchSpec(Receipt, frozen=True, kw_only=True):
    """What a dispatch asks for. Here `terminal` is the one that it prefers."""

    dispatch_id: str
    claim: str
    source: str
    title: str
    body_sha256: str
    priority: Priority
    stem: str | None = None
    pin: bool = False
    predecessors: tuple[Predecessor, ...] = ()
    group: str | None = None
    type: str | None = None
    stakes: Stakes = "normal"
    role: str | None = None
    checks: tuple[str, ...] = ()
    fixes: int = 0
    lane: Lane = "session"
    provider: str | None = None
    model: str | None = None
    advisory: bool = False
    hold: bool = False
    not_before: str | None = None
    """The time before which it does not start, in ISO form with an offset."""
    fresh: bool = False
    timeout_seconds: float | None = None
    retries: int = 0
    fork: ForkPlan | None = None
    base: str | None = None
    """The branch to start from. Unset, it is that of the user's checkout."""
    start: str | None = None
    """The commit to begin at, in place of the user's own or the predecessors'."""
    shared: bool = False
    """This host only has a claim on it, which it can lose."""
    from_host: str | None = None
    handover_path: str | None = None
    """These two are of the earlier holder of a shared dispatch, if one began it."""
    metadata: dict[str, Any] = {}
    words: tuple[Words, ...] = ()
    """What was added to its instruction before it was retried, or before this host claimed it."""

    @property
    def why(self) -> Reason:
        return QUEUED_ON_HOLD

    @property
    def is_retry(self) -> bool:
        """Whether it takes up work that a person has retried, perhaps after mending what it builds on."""
        return isinstance(self, DispatchRetried)


class DispatchQueued(DispatchSpec, frozen=True, kw_only=True):
    """A dispatch was accepted. Here `terminal` is the one that it asks for."""


class DispatchRetried(DispatchSpec, frozen=True, kw_only=True):
    """`vnxd retry` opened a finished dispatch again. It goes on from `branch`, if it has one.

    `detail` is the change that was requested, which is also the last of its `words`.
    """

    branch: str | None = None
    base_commit: str | None = None
    carried: tuple[Carried, ...] = ()
    """The work of its group on which earlier attempts began."""


class DispatchRejected(Receipt, frozen=True, kw_only=True):
    """A file was refused. It lies untouched at `rejected_path`."""

    reason: Rejection
    claim: str
    source: str
    rejected_path: str


class DispatchRedistributed(Receipt, frozen=True, kw_only=True):
    """The terminal that a dispatch preferred is out of service, so `terminal` takes it."""

    reason: WaitCode | None = None
    from_terminal: str


class DispatchAssigned(Receipt, frozen=True, kw_only=True):
    """A dispatch is being delivered to a terminal. `reason` says why to this one."""

    reason: Placing | None = None
    lane: Lane
    forecast_tokens: int | None = None


class WorkspacePrepared(Receipt, frozen=True, kw_only=True):
    """The dispatch's branch is checked out in the terminal's worktree."""

    workspace: str
    branch: str
    base_commit: str
    rescued_branch: str | None = None
    base_branch: str | None = None
    """The branch that the work is meant for. None if the user's checkout is on no branch."""
    set_aside: str | None = None
    """The directory to which files of earlier work were moved, to make way."""
    merge: Merge | None = None
    """The merge that is left to its agent. Then `base_commit` is that merge as git left it."""


class WorkspaceCommitted(Receipt, frozen=True, kw_only=True):
    """The dispatch's changes are on its branch, but for `kept`. The branch is no longer checked out."""

    branch: str
    commit: str
    diff: Diff
    rescued_branch: str | None = None
    kept: tuple[Kept, ...] = ()


class DispatchStarted(Receipt, frozen=True, kw_only=True):
    """The agent acknowledged the dispatch. This is written once for each attempt."""

    provider: str
    lane: Lane
    model: str | None = None
    transcript_path: str | None = None
    """Only if `session_started` could not say."""


class DispatchSuspended(Metered, frozen=True, kw_only=True):
    """The dispatch stops here for a rotation."""

    reason: RotationCause | None = None
    context_growth_tokens: int | None = None


class DispatchContinued(Receipt, frozen=True, kw_only=True):
    """A fresh session acknowledged a dispatch that another session began."""

    handover_path: str | None = None
    provider: str | None = None
    model: str | None = None
    transcript_path: str | None = None


class ResultRequested(Receipt, frozen=True, kw_only=True):
    """The turn ended without a Result line, and the agent is asked for one, once."""

    reason: Cause | None = None


class DispatchChecking(Receipt, frozen=True, kw_only=True):
    """The agent has had its say. The checks and the commit come before the ending."""

    reason: Cause | None = None
    reported: Reported | None
    context_growth_tokens: int | None = None
    response_seconds: float | None = None


class CheckRun(Receipt, frozen=True, kw_only=True):
    reason: Cause | None = None
    check: str
    kind: CheckKind
    duration_seconds: float
    output_path: str
    exit_status: int | None = None
    score: float | None = None
    value: float | None = None
    commit: str | None = None
    reviewer_id: str | None = None
    """These two are of a review: the one commit that its verdict is about, and the dispatch that gave it."""


class CheckPassed(CheckRun, frozen=True, kw_only=True):
    """A check ran and passed. A quality check may give a `score`, and a metric a `value`."""

    command_sha256: str | None = None
    on_tree_alone: bool = False
    """Its worktree held only the work, caches and what the set-up made, so the merge queue may count it."""


def passed_on_tree_alone(results: Iterable[CheckRun]) -> tuple[str, ...]:
    """Return the SHA-256 of each command that passed with nothing but the work to help it."""
    passes = (each for each in results if isinstance(each, CheckPassed) and each.on_tree_alone)
    return tuple(each.command_sha256 for each in passes if each.command_sha256)


class CheckFailed(CheckRun, frozen=True, kw_only=True):
    """A check ran and failed, or ran out of time."""


class CheckError(CheckRun, frozen=True, kw_only=True):
    """A check could not give a verdict. That says nothing about the work."""

    command_sha256: str | None = None


class ProtectedTestsFailed(CheckRun, frozen=True, kw_only=True):
    """A check passes, but not with its protected paths as they were. The fields are of that second run."""

    changed_tests: tuple[ChangedTests, ...]


class GovernanceViolation(CheckRun, frozen=True, kw_only=True):
    """A rule check failed. `violations` counts those of this session."""

    violations: int
    forces_rotation: bool


class FixRequested(Receipt, frozen=True, kw_only=True):
    """The output of the failing checks goes back to the agent, for the `fix`th time."""

    fix: int
    failed_checks: tuple[str, ...]


class DispatchRequeued(Metered, frozen=True, kw_only=True):
    """The dispatch left its terminal unfinished and waits for one again, in the same attempt."""

    reason: Cause
    interrupted: bool = False


class DispatchHeld(Metered, frozen=True, kw_only=True):
    """The dispatch waits for a person to release or cancel it."""

    reason: Cause
    reported: Reported | None = None
    question: str | None = None
    """The agent's last message. If it is very long, its start and its end."""


class DispatchReleased(Receipt, frozen=True, kw_only=True):
    """`vnxd release` put a held dispatch back in the queue. `detail` is a message to its agent."""

    done: bool = False
    """The work is accepted as it is, so that only its checks are left to run."""
    question: str | None = None
    """What its agent had asked, which the message answers."""


class Result(Metered, frozen=True, kw_only=True):
    reason: Cause | None = None
    reported: Reported | None
    verified: bool | None
    score: float | None
    duration_seconds: float | None = None
    context_growth_tokens: int | None = None
    type: str | None = None
    lane: Lane | None = None
    response_seconds: float | None = None
    failed_checks: tuple[str, ...] = ()
    check_errors: tuple[str, ...] = ()
    broken_rules: tuple[str, ...] = ()
    changed_tests: tuple[ChangedTests, ...] = ()
    """What it did to protected paths, if a check passes only with that. Then it is not verified."""
    verdict: Literal["approve", "changes"] | None = None
    """That of its last review."""
    branch: str | None = None
    base_commit: str | None = None
    commit: str | None = None
    diff: Diff | None = None
    kept: tuple[Kept, ...] = ()
    predecessor_id: str | None = None
    rotate_at_tokens: int | None = None
    value: float | None = None
    """A fork's best score, which `commit` has."""


class DispatchEnded(Result, frozen=True, kw_only=True):
    final: bool


class DispatchCompleted(DispatchEnded, frozen=True, kw_only=True):
    """The dispatch is done."""

    lands: bool = False
    """`land.auto` is on, so its work goes to the merge queue."""

    @property
    def doubt(self) -> str | None:
        """Why its work may land only on a person's word."""
        if self.changed_tests:
            paths = ", ".join(each.path for each in self.changed_tests)
            return f"it passes only with its changes to protected tests: {paths}"
        if self.broken_rules:
            return f"it broke the rule {', '.join(self.broken_rules)}"
        if self.check_errors:
            return f"the check {', '.join(self.check_errors)} gave no verdict"
        if any(each.kind in STRAY_WORK for each in self.kept):
            return "part of its agent's work is not on its branch"
        return None if self.verified else NOT_VERIFIED

    def passed_on_tree(self, results: Iterable[CheckRun]) -> tuple[str, ...]:
        """Return the commands among its last results that count for its commit's tree.

        None does if something is `kept`, as its checks then saw files that the commit lacks.
        """
        return () if self.kept else passed_on_tree_alone(results)


class DispatchFailed(DispatchEnded, frozen=True, kw_only=True):
    """An attempt failed. Unless `final`, the dispatch is queued for another."""


class DispatchCancelled(DispatchEnded, frozen=True, kw_only=True):
    """`vnxd cancel` ended the dispatch."""
