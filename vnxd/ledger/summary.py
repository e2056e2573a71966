"""What one dispatch's receipts add up to, also after it has ended. The index keeps this for each."""

from enum import StrEnum

from msgspec import Struct

from vnxd.core import receipts as r
from vnxd.core.lifecycle import DISPATCH, ENDED, LANDING, DispatchState, LandingState
from vnxd.core.model.inbox import both_ends, end_of

NOTE_CHARACTERS = 300
_HELD = "held"
"""Stands in `Summary.asks` for the ask that a held dispatch is."""
_OFF_TERMINAL = {DispatchState.QUEUED, DispatchState.HELD, DispatchState.REPORTING, *ENDED}


class Section(StrEnum):
    """Where a dispatch stands for a person, in the order in which `vnxd list` shows them."""

    NEEDS_YOU = "needs-you"
    LANDED = "landed"
    READY = "ready"
    DOUBTFUL = "doubtful"
    FAILED = "failed"
    UNCHANGED = "unchanged"
    DONE = "done"
    """Completed, with no branch to land."""
    CANCELLED = "cancelled"
    ELSEWHERE = "elsewhere"
    LANDING = "landing"
    RUNNING = "running"
    QUEUED = "queued"


_SECTIONS = {
    "queued": Section.QUEUED,
    "failed": Section.FAILED,
    "rejected": Section.FAILED,
    "cancelled": Section.CANCELLED,
    "shared": Section.ELSEWHERE,
    "superseded": Section.ELSEWHERE,
}


class Summary(Struct, omit_defaults=True, gc=False):
    dispatch_id: str
    offsets: list[int] = []
    """Where each of its receipts begins in the ledger."""
    owner: str | None = None
    """The dispatch that it works for, if it is a reviewer, a repair or a fork's branch."""
    children: list[str] = []
    title: str = ""
    priority: str = "P1"
    group: str | None = None
    state: str | None = None
    """A `DispatchState`, `shared` or `rejected`. None if no receipt has said."""
    changed_offset: int = 0
    changed_at: float = 0.0
    """These two are of the last receipt that changed its state, or that of its landing."""
    reason: str | None = None
    detail: str | None = None
    asks: dict[str, str] = {}
    """The text of each unanswered ask, its children's too."""
    answered: list[str] = []
    """The asks whose answers are on their way to its agent."""
    dialog: str | None = None
    """What its terminal waits for. While there is an ask, it is only that ask."""
    terminal: str | None = None
    started_at: float | None = None
    duration_seconds: float | None = None
    reported: str | None = None
    verified: bool | None = None
    failed_checks: tuple[str, ...] = ()
    doubt: str | None = None
    base_branch: str | None = None
    branch: str | None = None
    base_commit: str | None = None
    commit: str | None = None
    diff: r.Diff | None = None
    landing: str | None = None
    landing_reason: str | None = None
    landing_detail: str | None = None
    landed_commit: str | None = None
    withdrawn: bool = False
    cost_usd: float | None = None
    """Its own and its children's, over all attempts."""
    unpriced: list[str] = []
    """Those among it and its children whose latest tokens have no price."""

    @property
    def has_changes(self) -> bool:
        return self.commit not in (None, self.base_commit)

    @property
    def question(self) -> str | None:
        """The first thing for which it waits for a person."""
        return next(iter(self.asks.values()), None if self.answered else self.dialog)

    @property
    def section(self) -> Section:
        """Its section as far as the ledger knows. Only git knows what a person has merged or deleted."""
        if self.question is not None or self.landing == LandingState.HELD:
            return Section.NEEDS_YOU
        if self.state != DispatchState.COMPLETED:
            return _SECTIONS.get(self.state or "", Section.RUNNING)
        if self.commit and not self.has_changes:
            return Section.UNCHANGED
        if self.landing:
            return Section.LANDED if self.landing == LandingState.LANDED else Section.LANDING
        if not self.commit:
            return Section.DONE
        return Section.DOUBTFUL if self.doubt else Section.READY

    def take(self, receipt: r.Receipt, offset: int, at: float) -> None:
        """Add one of its own receipts."""
        step, landing_step = DISPATCH.edge(receipt), LANDING.edge(receipt)
        if step or landing_step:
            self.changed_offset, self.changed_at = offset, at
        if step:
            self._enter(step.target, receipt)
        if landing_step:
            self._land(landing_step.target, receipt)
        match receipt:
            case r.Metered():
                self._spend(receipt)
                if isinstance(receipt, r.Result):
                    self._end(receipt)
                elif isinstance(receipt, r.TerminalLimited):
                    self.dialog = None
            case r.DispatchSpec():
                self.title, self.priority, self.group = receipt.title, receipt.priority, receipt.group
                self.base_branch = self.base_branch or receipt.base
            case r.DispatchEdited():
                self.title, self.priority = receipt.title or self.title, receipt.priority or self.priority
            case r.DispatchAssigned():
                self.terminal, self.started_at = receipt.terminal, self.started_at or at
            case r.WorkspacePrepared():
                self.branch, self.base_commit = receipt.branch, receipt.base_commit
                self.base_branch = receipt.base_branch or self.base_branch
            case r.WorkspaceCommitted():
                self.branch, self.commit, self.diff = receipt.branch, receipt.commit, receipt.diff
            case r.DispatchChecking():
                self.reported = receipt.reported
            case r.DispatchShared():
                self.state, self.title, self.priority = "shared", receipt.title, receipt.priority
                self.changed_offset, self.changed_at = offset, at
            case r.DispatchRejected() if self._is_refused_by(receipt):
                self.state, self.title = "rejected", self.title or receipt.source
                self.reason, self.detail = receipt.reason.value, _cut(receipt.detail)
                self.changed_offset, self.changed_at = offset, at
            case _ if not (step or landing_step):
                self._follow_asks(receipt)

    def take_from_child(self, child: "Summary", receipt: r.Receipt) -> None:
        """Add what a child has spent with this receipt, and what it now asks."""
        if isinstance(receipt, r.Metered):
            self._spend(receipt)
        if child.question is not None:
            self.asks[child.dispatch_id] = child.question
        else:
            self.asks.pop(child.dispatch_id, None)

    def _is_refused_by(self, receipt: r.DispatchRejected) -> bool:
        """Tell its own refusal, also by the shared queue, from that of another file with its id."""
        return self.state in (None, "rejected") or receipt.claim.endswith("@rejected")

    def _enter(self, state: DispatchState, receipt: r.Receipt) -> None:
        self.state, self.reason, self.detail = state.value, None, None
        if state in _OFF_TERMINAL:
            self.dialog, self.answered = None, []
        if state is DispatchState.HELD:
            why = receipt.why
            self.reason, self.detail = why.code.value, _cut(why.detail)
            question = receipt.question if isinstance(receipt, r.DispatchHeld) else None
            self.asks.pop(_HELD, None)
            asked = end_of((question or why.detail or why.code).strip(), NOTE_CHARACTERS)
            self.asks = self.asks or {_HELD: asked}  # A parked ask says it better.
            if isinstance(receipt, r.DispatchHeld):
                self.reported = receipt.reported
        elif state in _OFF_TERMINAL:
            self.asks = {}
        if state in ENDED:
            self.reason, self.detail = receipt.reason and str(receipt.reason), _cut(receipt.detail)
        elif isinstance(receipt, r.DispatchSpec | r.DispatchFailed):  # Another attempt is to come.
            self.started_at = self.duration_seconds = self.reported = self.verified = self.doubt = None
            self.failed_checks = ()

    def _end(self, result: r.Result) -> None:
        self.branch, self.base_commit = result.branch or self.branch, result.base_commit or self.base_commit
        self.commit, self.diff = result.commit or self.commit, result.diff or self.diff
        if self.state == DispatchState.QUEUED:
            return
        self.reported, self.verified = result.reported, result.verified
        self.duration_seconds, self.failed_checks = result.duration_seconds, result.failed_checks
        if isinstance(result, r.DispatchCompleted):
            doubt = result.doubt
            self.doubt = None if doubt == r.NOT_VERIFIED and result.verified is None else _cut(doubt)

    def _land(self, state: LandingState, receipt: r.Receipt) -> None:
        self.landing = None if state is LandingState.NONE else state.value
        self.landing_reason = receipt.reason and str(receipt.reason)
        self.landing_detail = _cut(receipt.detail)
        self.landed_commit = receipt.commit if isinstance(receipt, r.LandingCompleted) else None
        self.withdrawn = isinstance(receipt, r.LandingWithdrawn)
        if isinstance(receipt, r.LandingQueued):
            self.base_branch = receipt.base_branch
            if self.state != DispatchState.COMPLETED:  # It is another host's work.
                self.state, self.title, self.branch = "completed", receipt.title, receipt.branch
                self.base_commit, self.commit, self.diff = receipt.base_commit, receipt.commit, None

    def _follow_asks(self, receipt: r.Receipt) -> None:
        match receipt:
            case r.AskOpened():
                tool = f"{receipt.tool}: " * (receipt.kind == "permission")
                self.asks[receipt.ask_id] = both_ends(tool + receipt.text, NOTE_CHARACTERS)
            case r.AskAnswered():
                self.asks.pop(receipt.ask_id, None)
                self.asks.pop(_HELD, None)
                self.answered += [receipt.ask_id] * (receipt.via != "terminal")
            case r.AskClosed():
                self.asks.pop(receipt.ask_id, None)
                self.answered = [each for each in self.answered if each != receipt.ask_id]
            case r.TerminalWaiting():
                self.dialog = both_ends(receipt.detail or receipt.reason.value, NOTE_CHARACTERS)
            case r.TerminalResumed() | r.TerminalEnding() | r.TerminalCrashed() | r.AskParked():
                self.dialog = None

    def _spend(self, receipt: r.Metered) -> None:
        spender, spent = receipt.dispatch_id or "", receipt.token_usage.total
        if receipt.cost_usd is None:
            self.unpriced += [spender] * bool(spent and spender not in self.unpriced)
        elif spent or receipt.cost_usd:
            self.cost_usd = round((self.cost_usd or 0) + receipt.cost_usd, 6)
            if spender in self.unpriced:  # A cost that comes late pays for all before it.
                self.unpriced.remove(spender)


def owner_of(spec: r.DispatchSpec) -> str | None:
    match spec:
        case r.ForkBranchOpened():
            return spec.fork_id
        case r.ReviewOpened():
            return spec.author_id
        case r.RepairOpened():
            return spec.landing_id
    return None


def _cut(text: str | None) -> str | None:
    return text and both_ends(text, NOTE_CHARACTERS)
