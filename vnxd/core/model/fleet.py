"""Durable state: what the ledger adds up to. Only `vnxd.core.fold` changes it."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

from vnxd.core.lifecycle import DispatchState, Phase, Process
from vnxd.core.model.values import Band, Coverage, HandoverSource, Method, Reason, Spend, Tier, Urgency, Usage
from vnxd.core.receipts import (
    BranchScore,
    CheckError,
    CheckFailed,
    CheckPassed,
    Diff,
    DispatchChecking,
    DispatchQueued,
    DispatchReporting,
    DispatchRetried,
    ForkBranchOpened,
    ForkRoundStarted,
    GovernanceViolation,
    Kept,
    Predecessor,
    WorkspacePrepared,
)


class Purpose(StrEnum):
    DISPATCH = "dispatch"
    RESUME = "resume"
    RESULT = "result"
    FIX = "fix"
    MORE = "more"
    HANDOVER = "handover"
    BOOTSTRAP = "bootstrap"
    CLEAR = "clear"


class Prompt(Struct, frozen=True):
    """The one thing that vnxd is saying to a terminal, or awaiting the answer to."""

    purpose: Purpose
    ref: int
    """The `seq` of the receipt that called for it. The agent's acknowledgement carries it."""


class Session(Struct, kw_only=True):
    id: str
    transcript_path: str | None
    started_at: float
    seq: int
    usage: Usage = Usage()
    cost_usd: float = 0.0
    band: Band = "ok"
    compactions: int = 0
    used: bool = False
    """It has done work, as opposed to having only been bootstrapped."""
    type: str | None = None
    rotated: bool = False
    """A rotation made it."""
    handover_path: str | None = None
    """The handover that it has been given."""
    has_rules: bool = False
    deferred: str | None = None
    lowest_score: float | None = None
    violations: int = 0
    violated: Reason | None = None
    """The violation that forces its rotation."""
    declining: Reason | None = None
    slow: Reason | None = None
    nudge: Tier | None = None
    nudge_detail: str = ""
    gate_path: str | None = None
    """The handover that T0 must write before it may queue more work."""


class Pace(Struct):
    """The response times of one type of dispatch on one terminal, a sample for each dispatch."""

    seconds: list[float] = []
    fresh: int = 0
    """How many have come since the last warning."""


class Block(Struct, frozen=True):
    state: Literal["waiting", "limited"]
    reason: Reason
    since: float
    until: float | None = None


class Rotation(Struct, kw_only=True):
    id: str
    phase: Phase
    reason: Reason
    urgency: Urgency
    requested_at: float
    handover_path: str
    earlier_path: str | None
    """The handover from which the dispatch was continued in this session."""
    context_tokens: int | None
    first_session_id: str | None
    replaced_session_id: str | None
    """The session to be rid of: the first, or a fresh one that failed its validation."""
    missing_sections: list[str] = []
    mended: bool = False
    cut_short: bool = False
    """The handover was collected without waiting for the agent to end its turn."""
    outrun: bool = False
    """The session may have done more since then."""
    handover_sha256: str | None = None
    handover_source: HandoverSource = "fallback"
    rot_pct: float | None = None
    coverage: Coverage | None = None
    method: Method = "respawn"
    started_at: float = 0.0
    attempt_at: float = 0.0
    failures: int = 0
    token: str | None = None
    paused: bool = False

    @property
    def replacing(self) -> bool:
        return self.phase in (Phase.REPLACING, Phase.VALIDATING)


class Terminal(Struct, kw_only=True):
    name: str
    process: Process = Process.STOPPED
    provider: str = ""
    model: str | None = None
    """The model that its process was launched with, if a dispatch named one."""
    worktree: bool = False
    checked_out: WorkspacePrepared | None = None
    """The branch that its worktree has, with whatever is not committed yet."""
    launch: int = 0
    """The `seq` of the receipt that launched the present process."""
    launched_at: float = 0.0
    ending: Reason | None = None
    """Why the process is ending, or last ended."""
    not_before: float = 0.0
    crashes: int = 0
    refusals: int = 0
    """Requests in a row that the provider refused, all for the same reason."""
    refused_for: str = ""
    session: Session | None = None
    dispatch_id: str | None = None
    prompt: Prompt | None = None
    block: Block | None = None
    rotation: Rotation | None = None
    rotation_requested: bool = False
    background_path: str | None = None
    """A handover from finished work that no session has been given yet."""
    paused: bool = False
    assigned_seq: int = 0
    group: str | None = None
    """The group whose dispatches it is working through."""
    parent_id: str | None = None
    """The fork whose branch it was opened for, until its worktree is removed."""
    scores: list[float] = []
    paces: dict[str, Pace] = field(default_factory=dict)
    usage: Usage = Usage()
    cost_usd: float | None = None

    def prompted(self, purpose: Purpose) -> bool:
        return self.prompt is not None and self.prompt.purpose is purpose


class InterruptedSession(Struct, frozen=True, kw_only=True):
    """The session that a dispatch was torn from, out of which a handover is still to be made."""

    terminal: str
    provider: str
    session_id: str
    transcript_path: str | None
    reason: str
    seq: int
    at: float
    handover_path: str | None
    """Where the agent was asked to write one, if it was."""


CheckResult = CheckPassed | CheckFailed | CheckError | GovernanceViolation


class Checking(Struct, kw_only=True):
    """One round of checks."""

    seq: int
    said: DispatchChecking
    session: InterruptedSession | None
    results: list[CheckResult] = []
    commit: str | None = None
    scored: bool = False
    """These two are a fork's branch's, which waits here until it is wanted again."""


class Branch(Struct, kw_only=True):
    name: str
    base_commit: str
    terminal: str | None = None
    """Whose worktree has it checked out."""
    commit: str | None = None
    diff: Diff | None = None
    kept: tuple[Kept, ...] = ()


class Fork(Struct, kw_only=True):
    round: int = 0
    branches: list[str] = []
    """Those that are open."""
    current_round: ForkRoundStarted | None = None
    unopened: list[str] = []
    """The round under way, and those of its branches that are still to be opened."""
    trunk: str | None = None
    start: str | None = None
    """Between rounds, the one branch that works, and the commit to start one from if there is none."""
    standings: dict[str, BranchScore] = field(default_factory=dict)
    baseline: BranchScore | None = None
    best: BranchScore | None = None
    base_commit: str | None = None
    used: float = 0.0
    """By the branches that are closed."""
    ending: Reason | None = None


class Dispatch(Struct, kw_only=True):
    spec: DispatchQueued | DispatchRetried | ForkBranchOpened
    seq: int
    queued_at: float
    state: DispatchState
    attempt: int = 1
    terminal: str | None = None
    provider: str | None = None
    """The one that last worked on this attempt."""
    started_at: float | None = None
    blocked_seconds: float = 0.0
    """Time since it started in which it could not run, which its timeout does not count."""
    start_context_tokens: int | None = None
    growth_tokens: int | None = 0
    """The context that this attempt took in its earlier sessions. None if one of them cannot say."""
    asked_for_result: bool = False
    waited_for_background: bool = False
    """It was asked for its result because its background commands had run past their deadline."""
    accepted: bool = False
    """A person has accepted its work, so that only its checks are left to run."""
    interruptions: int = 0
    held: Reason | None = None
    message: str | None = None
    """What a person said as they released it."""
    handover_path: str | None = None
    remains: InterruptedSession | None = None
    after: list[Predecessor] = []
    checking: Checking | None = None
    fixes: int = 0
    failing: tuple[CheckFailed, ...] = ()
    """The checks that failed in the last round, whose output the agent is shown."""
    branch: Branch | None = None
    conflicted: bool = False
    """A person was asked to make its branch, as its predecessors' do not merge."""
    usage: Usage = Usage()
    budget_spent: Spend = Spend()
    """Since it was queued, or was last given another budget."""
    over_budget: bool = False
    report: DispatchReporting | None = None
    lost: Reason | None = None
    """A shared dispatch's result while its claim is being confirmed, and why the claim is gone."""
    fork: Fork | None = None
    stopped_at: float | None = None
    """Since when a fork's branch has waited to be scored or to go on."""

    @property
    def fork_id(self) -> str | None:
        return self.spec.fork_id if isinstance(self.spec, ForkBranchOpened) else None

    @property
    def id(self) -> str:
        return self.spec.dispatch_id


class Finished(Struct, frozen=True):
    id: str
    state: DispatchState
    terminal: str | None
    title: str
    summary: str
    seq: int
    branch: str | None = None


class Group(Struct, kw_only=True):
    members: list[str] = []
    """Those that are unfinished, in order."""
    terminal: str | None = None
    last: Predecessor | None = None
    """The latest to complete, whose branch the next one starts from."""


class Rescue(Struct, frozen=True):
    """Work that belonged to no dispatch, and the branch that now has it."""

    terminal: str
    branch: str
    at: float


class Fleet(Struct, kw_only=True):
    """Its size depends on the work that is open, never on the length of the ledger."""

    seq: int = 0
    terminals: dict[str, Terminal] = field(default_factory=dict)
    dispatches: dict[str, Dispatch] = field(default_factory=dict)
    forks: list[str] = []
    """The open dispatches that are forks."""
    recent: list[Finished] = []
    news: list[Finished] = []
    """What T0 is told of: the latest dispatches to end or be held."""
    awaited: dict[str, list[str]] = field(default_factory=dict)
    """For each open dispatch's id, or each name that nothing has yet, the dispatches that wait for it."""
    doomed: list[str] = []
    """Dispatches with a predecessor that will never complete."""
    groups: dict[str, Group] = field(default_factory=dict)
    overtakes: int = 0
    """Assignments since one last went to a starving dispatch."""
    claims: list[str] = []
    """The latest queue files to be recorded, so that one found again after a crash is not doubled."""
    growth_tokens: dict[str, list[int]] = field(default_factory=dict)
    """How much context the latest dispatches of each type took."""
    paused: bool = False
    rotated_at: float | None = None
    lately_spent: dict[int, Spend] = field(default_factory=dict)
    """For the last 26 hours, by the UTC start of each quarter hour, as any zone's midnight is one."""
    over_budget: Reason | None = None
    check_errors: dict[str, CheckError] = field(default_factory=dict)
    """For each check whose latest run gave no verdict, that run."""
    rescues: list[Rescue] = []
