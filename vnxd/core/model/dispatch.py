"""What the ledger says of one unfinished dispatch.

Its data lies where it lasts as long as it is true: in `status` for one state, in `attempt` for one
attempt, and on the dispatch itself for all of them.
"""

from typing import ClassVar

from msgspec import Struct, field

from vnxd.core import receipts as r
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.actor import Actor
from vnxd.core.model.asks import AgentAsk
from vnxd.core.model.loops import Loop
from vnxd.core.model.values import Spend, Usage
from vnxd.core.model.words import Words
from vnxd.core.reasons import Cause, Reason

CheckResult = r.CheckPassed | r.CheckFailed | r.CheckError | r.ProtectedTestsFailed | r.GovernanceViolation


class InterruptedSession(Struct, frozen=True, kw_only=True):
    """A session that a dispatch has left unfinished, of which a handover is still to be made."""

    terminal: str
    provider: str
    session_id: str
    transcript_path: str | None
    reason: Cause
    seq: int
    at: float
    handover_path: str | None
    """Where the agent was asked to write one, if it was."""


class Queued(Struct, tag=True):
    state: ClassVar = DispatchState.QUEUED
    accepted: bool = False
    """A person has accepted its work, so that only its checks are left to run."""


class Held(Struct, tag=True):
    state: ClassVar = DispatchState.HELD
    reason: Reason
    ask_id: str = ""
    terminal: str | None = None
    """The one that it was taken off."""
    question: str | None = None
    answer: r.AskAnswered | None = None
    """An answer that has yet to release or cancel it."""


class OnTerminal(Struct, tag=True):
    terminal: str | None
    """None for a parent, which runs through its children."""


class Delivering(OnTerminal):
    state: ClassVar = DispatchState.DELIVERING
    accepted: bool = False


class Running(OnTerminal):
    state: ClassVar = DispatchState.RUNNING
    result_request: r.ResultRequested | None = None


class Suspended(OnTerminal):
    state: ClassVar = DispatchState.SUSPENDED


class Checking(OnTerminal, kw_only=True):
    """The agent has had its say, and the dispatch goes through the stages of `dispatch/finishing.py`."""

    state: ClassVar = DispatchState.CHECKING
    seq: int
    since: float
    said: r.DispatchChecking
    session: InterruptedSession | None
    results: list[CheckResult] = []
    commit: str | None = None
    """For a child, the commit that its parent is having judged."""
    judged: bool = False
    """The parent has its verdict on that commit. The child waits here until it is wanted again."""
    review: r.ReviewOpened | None = None
    verdict: r.ReviewClosed | None = None
    """These two are of the review under way, until it has become one of the results."""
    merge: r.MergeResolved | r.MergeRefused | None = None
    """What was found of the merge that its agent was to resolve."""


class Reporting(Struct, tag=True):
    """A shared dispatch has its result, and waits for its claim to be confirmed."""

    state: ClassVar = DispatchState.REPORTING
    report: r.DispatchReporting


Status = Queued | Held | Delivering | Running | Suspended | Checking | Reporting


class Attempt(Struct, kw_only=True):
    """One try at a dispatch, which may take several sessions and terminals."""

    number: int
    provider: str | None = None
    started_at: float | None = None
    blocked_seconds: float = 0.0
    """Time since it started in which it could not run, which its timeout does not count."""
    start_context_tokens: int | None = None
    growth_tokens: int | None = 0
    """The context that it took in its earlier sessions. None if one of them cannot say."""
    interruptions: int = 0
    fixes: int = 0
    handover_path: str | None = None
    interrupted_session: InterruptedSession | None = None
    conflicted: bool = False
    """A person was asked to make its branch, as its predecessors' do not merge and it is a fork's."""
    over_budget: bool = False
    loop: Loop | None = None
    rejection: r.CheckFailed | None = None
    """The latest review that asked for changes."""
    unreviewed: r.DispatchChecking | None = None
    """The agent's word, if it was held for its reviewer's sake. Released, it goes straight to its checks."""

    @property
    def started(self) -> bool:
        return self.started_at is not None


class Branch(Struct, kw_only=True):
    """A dispatch's git branch."""

    name: str
    base_commit: str
    base_branch: str | None = None
    terminal: str | None = None
    """Whose worktree has it checked out."""
    commit: str | None = None
    diff: r.Diff | None = None
    kept: tuple[r.Kept, ...] = ()
    merge: r.Merge | None = None
    """The merge that its agent is to resolve."""


class Fork(Struct, kw_only=True):
    """The progress of a fork, whose children are its branches."""

    round: int = 0
    branches: list[str] = []
    """Those that are open."""
    current_round: r.ForkRoundStarted | None = None
    unopened: list[str] = []
    """The branches of the current round that are still to be opened."""
    trunk: str | None = None
    """Between rounds, the one branch that works."""
    start: str | None = None
    """The commit to start a trunk from, if there is none."""
    scores: dict[str, r.BranchScore] = field(default_factory=dict)
    baseline: r.BranchScore | None = None
    best: r.BranchScore | None = None
    base_commit: str | None = None
    used: float = 0.0
    """The budget that its closed branches have used."""
    ended_by: Actor | None = None
    ending: Reason | None = None


class Dispatch(Struct, kw_only=True):
    spec: r.DispatchQueued | r.DispatchRetried | r.ForkBranchOpened | r.ReviewOpened | r.RepairOpened
    seq: int
    queued_at: float
    status: Status
    attempt: Attempt
    after: list[r.Predecessor] = []
    branch: Branch | None = None
    words: list[Words] = []
    """All that has been added to its instruction, in order."""
    heard: dict[str, int] = field(default_factory=dict)
    """The ids of those that its latest session has had, each with that session's compactions until then."""
    failing: tuple[r.CheckFailed, ...] = ()
    """The checks that failed when they last ran, whose output the agent is shown."""
    merge_refusal: r.MergeRefused | None = None
    """What was wrong with its merge when that was last examined."""
    usage: Usage = Usage()
    budget_spent: Spend = Spend()
    """Its spend since it was queued, or was last given another budget."""
    claim_lost: Reason | None = None
    parked: dict[str, AgentAsk] = field(default_factory=dict)
    """The asks that were parked. One that is answered stays until its call is made again."""
    fork: Fork | None = None

    @property
    def id(self) -> str:
        return self.spec.dispatch_id

    @property
    def state(self) -> DispatchState:
        return self.status.state

    @property
    def terminal(self) -> str | None:
        return self.status.terminal if isinstance(self.status, OnTerminal) else None

    @property
    def held(self) -> Reason | None:
        return self.status.reason if isinstance(self.status, Held) else None

    @property
    def unanswered(self) -> list[AgentAsk]:
        return [ask for ask in self.parked.values() if not ask.answer]

    @property
    def checking(self) -> Checking | None:
        return self.status if isinstance(self.status, Checking) else None

    @property
    def report(self) -> r.DispatchReporting | None:
        return self.status.report if isinstance(self.status, Reporting) else None

    @property
    def unheard(self) -> tuple[str, ...]:
        """The ids of the additions that its latest session has not had."""
        return tuple(each.id for each in self.words if each.id not in self.heard)

    @property
    def is_parent(self) -> bool:
        """Whether it takes no terminal itself, and works through children."""
        return self.spec.fork is not None

    @property
    def review(self) -> r.ReviewOpened | None:
        """What it is to judge, if it is a reviewer."""
        return self.spec if isinstance(self.spec, r.ReviewOpened) else None

    @property
    def parent_id(self) -> str | None:
        """The dispatch that this one works for, which places it and decides its end."""
        if self.review:
            return self.review.author_id
        return self.spec.fork_id if isinstance(self.spec, r.ForkBranchOpened) else None

    @property
    def repair(self) -> r.RepairOpened | None:
        """Its spec, if it mends a landing."""
        return self.spec if isinstance(self.spec, r.RepairOpened) else None

    @property
    def main_child_id(self) -> str | None:
        """The child that stands for it: while that one is held, so is all its work."""
        return self.fork.trunk if self.fork else None
