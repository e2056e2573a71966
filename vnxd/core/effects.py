"""What the core asks of the world. An effect runs only after the receipts beside it are on disk."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from vnxd.core.model.fleet import Finished
from vnxd.core.model.hook_policy import HandoverRequest, HookPolicy
from vnxd.core.model.night_shift import NightTurn
from vnxd.core.model.policy import Check
from vnxd.core.model.requests import Answer, Settlement
from vnxd.core.model.rereading import Rereading
from vnxd.core.model.terminal import Purpose
from vnxd.core.model.values import Coverage, HandoverSource
from vnxd.core.model.words import Words
from vnxd.core.reasons import Reason
from vnxd.core.receipts import (
    BranchScore,
    ChangedTests,
    CheckFailed,
    Diff,
    Dropped,
    Kept,
    Merge,
    MergeRefused,
    Predecessor,
    Side,
)


class FinalMessage(Struct, frozen=True):
    """The agent's last words. They are stored before the receipts, so whoever reads the ending finds them."""

    dispatch_id: str
    text: str


class LongText(Struct, frozen=True):
    """The whole text of an ask that is too long for its receipt. It too is stored before the receipts."""

    ask_id: str
    text: str


class Launch(Struct, frozen=True):
    """Start the agent that the ledger has just recorded. Whether that worked shows in the readings."""

    terminal: str
    launch: int


class ForkNotice(Struct, frozen=True, kw_only=True):
    """All that a fork's branch is told of the others."""

    fork_id: str
    command: str
    goal: str
    best: BranchScore | None
    own: BranchScore | None
    try_different: bool


class ReviewNotice(Struct, frozen=True):
    """What a reviewer is told besides the task and the diff: the check's own `prompt`."""

    focus: str | None


class RepairNotice(Struct, frozen=True, kw_only=True):
    """What a repair is told of its landing. Without a `dispatch_id`, that is the user's own commits."""

    dispatch_id: str | None
    base_branch: str
    trouble: str
    earlier_failure: str | None
    commands: tuple[str, ...]


class Deliver(Struct, frozen=True, kw_only=True):
    """Get a prompt into the input box, unless it is there, and submit it.

    Users' templates read these fields as `order`, so none may be renamed.
    """

    terminal: str
    launch: int
    ref: int
    purpose: Purpose
    may_paste: bool
    dispatch_id: str | None = None
    role: str | None = None
    attempt: int = 1
    continuing: bool = False
    handover_path: str | None = None
    whole_handover: bool = False
    """The session goes on with that work. Otherwise it is given only what was learned."""
    digest: tuple[Finished, ...] = ()
    rules: bool = False
    token: str | None = None
    question: str | None = None
    request: HandoverRequest | None = None
    predecessors: tuple[Predecessor, ...] = ()
    references: str = ""
    words: tuple[Words, ...] = ()
    pastes_words: bool = False
    """`words` are pasted even if that alters them."""
    message: str | None = None
    """The release messages among `words`, for a user's template that gives them."""
    branch: str | None = None
    failing: tuple[CheckFailed, ...] = ()
    notice: ForkNotice | None = None
    review: ReviewNotice | None = None
    from_host: str | None = None
    merge: Merge | None = None
    merge_refusal: MergeRefused | None = None
    repair: RepairNotice | None = None
    night_turn: NightTurn | None = None


R = TypeVar("R")


class Job(Struct, Generic[R], frozen=True):
    """Work with a result. Doing it twice is harmless, so after a restart it is simply asked for again."""


class EndAgent(Job[bool], frozen=True):
    """End the process and all its children, then take a last reading."""

    terminal: str
    launch: int


class ProbeCli(Job[bool], frozen=True):
    """Succeed if the terminal's agent CLI runs."""

    terminal: str
    launch: int


class AnswerRequest(Job[Settlement], frozen=True, kw_only=True):
    """Give one request its answer, unless it has ended. The result says whose answer the agent got."""

    terminal: str
    launch: int
    request_id: str
    answer: Answer


class Handover(Struct, frozen=True):
    source: HandoverSource
    tokens: int
    sha256: str
    rot_pct: float | None = None
    coverage: Coverage | None = None


class Incomplete(Struct, frozen=True):
    missing_sections: tuple[str, ...]


class MeasureRereading(Job[Rereading | bool], frozen=True):
    """Compare a successor's reads with its predecessor's. The result is False if a log cannot be read."""

    terminal: str
    previous_transcript_path: str
    transcript_path: str
    seq: int
    """That of the receipt which called for it, so that more work makes another job."""


class CollectHandover(Job[Handover | Incomplete], frozen=True, kw_only=True):
    """Check the agent's handover, or make one in its place, and add what vnxd knows."""

    path: str
    terminal: str
    provider: str
    session_id: str
    transcript_path: str | None
    dispatch_id: str | None
    why: str
    rotation_id: str | None = None
    earlier_path: str | None = None
    context_tokens: int | None = None
    background: tuple[str, ...] = ()
    final_message: str = ""
    earlier_replies: tuple[str, ...] = ()
    """What the agent had answered before a hook of the user's sent it back."""
    personal: bool = False
    """The session is a person's, so what they typed goes with the handover."""
    may_mend: bool = False
    may_ask_for_file: bool = False
    last: bool = False
    """The session has ended, and its handover is being brought up to date for the last time."""


class CheckOutcome(Struct, frozen=True, kw_only=True):
    seconds: float
    output_path: str
    exit_status: int | None = None
    """None if it ran out of time, or could not be started."""
    timed_out: bool = False
    number: float | None = None
    """Its last line, if that is a number and nothing else."""
    last_line: str = ""
    error: Reason | None = None
    """Why the run says nothing about the work, whatever its exit status."""
    changed_tests: tuple[ChangedTests, ...] = ()
    """The check passed with these changes to protected paths. This is the run without them, which did not."""
    saw_other_files: bool = False
    """The worktree held files that a fresh checkout of the work, once it is set up, would lack."""


class RunCheck(Job[CheckOutcome], frozen=True, kw_only=True):
    """Run a check in the terminal's workspace: on a dispatch's work, or on a validation's answer."""

    check: Check
    terminal: str
    ref: int
    dispatch_id: str | None = None
    base_commit: str | None = None
    answer: str = ""
    protected_commits: tuple[str, ...] = ()
    """The check must also pass with its protected paths as they are in each of these."""


class Abort(Struct, frozen=True):
    """Stop a check whose result nobody wants any more."""

    job: Job[CheckOutcome]


class Prepared(Struct, frozen=True):
    workspace: str
    branch: str
    base_commit: str
    rescued_branch: str | None = None
    base_branch: str | None = None
    set_aside: str | None = None
    merge: Merge | None = None


class PrepareWorkspace(Job[Prepared | Reason], frozen=True, kw_only=True):
    """Check out the dispatch's branch in the terminal's worktree. A `Reason` says why that cannot be."""

    terminal: str
    dispatch_id: str
    ref: int
    branch: str | None
    base_commit: str | None
    predecessors: tuple[Predecessor, ...]
    conflicted: bool
    from_landed: bool = False
    """A new branch starts from its base's landed branch."""
    catch_up: bool = False
    """A person has retried it, perhaps after mending what it builds on."""
    start: str | None = None
    """What a new branch starts from, in place of the user's commit or the predecessors."""
    base: str | None = None
    resolves_conflicts: bool = False
    """If its predecessors conflict, the merge is left to its agent."""
    sides: tuple[Side, ...] = ()
    """What a new branch's agent is to merge, in place of any other start."""


class Examined(Struct, frozen=True):
    """The files that still have conflict markers, and the sides whose change is lost."""

    unresolved: tuple[str, ...] = ()
    dropped: tuple[Dropped, ...] = ()


class ExamineMerge(Job[Examined | Reason], frozen=True):
    """Examine the resolution of the merge in the terminal's worktree."""

    terminal: str
    ref: int
    merge: Merge


class Committed(Struct, frozen=True):
    commit: str
    diff: Diff
    rescued_branch: str | None = None
    kept: tuple[Kept, ...] = ()


class CommitWorkspace(Job[Committed | Reason], frozen=True, kw_only=True):
    """Put the dispatch's changes on its branch, and let go of the branch."""

    terminal: str
    launch: int
    dispatch_id: str
    branch: str
    base_commit: str
    snapshot: int | None = None
    """With a number the branch stays checked out, and the commit gets a ref that nothing moves."""
    title: str = ""
    merge_resolved: bool = False
    """Its merge has been examined, and may be concluded."""


class Removed(Struct, frozen=True):
    rescued_branch: str | None = None
    set_aside: str | None = None


class RemoveWorkspace(Job[Removed | Reason], frozen=True):
    """Remove the terminal's worktree, after keeping all that an agent or a person wrote there."""

    terminal: str
    launch: int
    review_branch: str | None = None
    """A reviewer's copy of the work, which goes with the worktree."""


class Reviewable(Struct, frozen=True):
    commit: str
    copy: str
    """The same files, as one commit on the base."""


class BeginReview(Job[Reviewable | Reason], frozen=True, kw_only=True):
    """Commit a dispatch's work, and lay it out for a reviewer."""

    terminal: str
    author_id: str
    reviewer_id: str
    base_commit: str
    work: CommitWorkspace | str
    """What commits it, or its commit if the branch is no longer checked out."""


class FreezeWork(Job[bool], frozen=True):
    """Note how the author's branch and worktree stand, so that `EndReview` can put them back."""

    terminal: str
    reviewer_id: str
    branch: str
    commit: str


class EndReview(Job[str], frozen=True):
    """Undo what was done to the author's branch and worktree meanwhile, and give the path of the findings."""

    terminal: str
    reviewer_id: str


class Published(Struct, frozen=True):
    branch: str
    diff: Diff
    kept: tuple[Kept, ...] = ()


class PublishResult(Job[Published | Reason], frozen=True):
    """Give a fork's best commit the dispatch's git branch."""

    dispatch_id: str
    attempt: int
    commit: str
    base_commit: str
    winner: str = ""
    """The fork's branch whose commit it is."""


class LandingJob(Job[R], frozen=True):
    """A job of the merge queue's. They are in `landing/jobs.py`."""


Effect = (
    Launch
    | HookPolicy
    | Deliver
    | EndAgent
    | ProbeCli
    | AnswerRequest
    | CollectHandover
    | MeasureRereading
    | RunCheck
    | Abort
    | PrepareWorkspace
    | ExamineMerge
    | CommitWorkspace
    | RemoveWorkspace
    | PublishResult
    | BeginReview
    | FreezeWork
    | EndReview
    | LandingJob[Any]
)
