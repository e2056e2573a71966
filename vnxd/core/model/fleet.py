"""The durable state: what the ledger adds up to. Only `vnxd.core.fold` changes it."""

from msgspec import Struct, field

from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.landing import MergeQueue
from vnxd.core.model.night_shift import NightShift
from vnxd.core.model.quota import Account
from vnxd.core.model.terminal import Terminal
from vnxd.core.model.values import Spend
from vnxd.core.reasons import Reason
from vnxd.core.receipts import AskAnswered, AskClosed, CheckError, Predecessor, ReviewVerdict

LARGE = 500
"""The most dispatches and landings that the daemon's loop has the time to look through."""


class Finished(Struct, frozen=True):
    """A dispatch that has ended or been held, as agents are told of it."""

    id: str
    state: DispatchState
    terminal: str | None
    title: str
    summary: str
    seq: int
    branch: str | None = None
    verdict: ReviewVerdict | None = None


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


class TestChange(Struct, frozen=True):
    """A dispatch that completed unverified, as a check passes only with its changes to protected paths."""

    dispatch_id: str
    paths: tuple[str, ...]
    at: float


class Fleet(Struct, kw_only=True):
    """All terminals and open dispatches. Its size depends on those, never on the length of the ledger."""

    seq: int = 0
    terminals: dict[str, Terminal] = field(default_factory=dict)
    dispatches: dict[str, Dispatch] = field(default_factory=dict)
    parents: list[str] = []
    """The open dispatches that work through children."""
    reviewers: list[str] = []
    """The open dispatches that review another."""
    recent: list[Finished] = []
    news: list[Finished] = []
    """What T0 is told of: the latest dispatches to end or be held."""
    dependents: dict[str, list[str]] = field(default_factory=dict)
    """For each open dispatch's id, or each name that nothing has yet, the dispatches that wait for it."""
    doomed: dict[str, None] = field(default_factory=dict)
    """Dispatches with a predecessor that will never complete, in the order in which they are to fail."""
    groups: dict[str, Group] = field(default_factory=dict)
    idle_groups: dict[str, None] = field(default_factory=dict)
    """The names of those with no members, the oldest first."""
    overtakes: int = 0
    """Assignments since one last went to a starving dispatch."""
    recent_files: list[str] = []
    """The `claim` of the latest queue files, so that one found again after a crash is not doubled."""
    growth_tokens: dict[str, list[int]] = field(default_factory=dict)
    """How much context the latest dispatches of each type took."""
    stopped_cleanly: bool = False
    """A daemon has recorded its stop, and none has started since."""
    paused: bool = False
    rotated_at: float | None = None
    spent_at: float = 0.0
    """When a model request was last accounted for."""
    lately_spent: dict[int, Spend] = field(default_factory=dict)
    """Spend of the last 26 hours, by the UTC start of each quarter hour, as any zone's midnight is one."""
    over_budget: Reason | None = None
    check_errors: dict[str, CheckError] = field(default_factory=dict)
    """For each check whose latest run gave no verdict, that run."""
    rescues: list[Rescue] = []
    answered_holds: list[str] = []
    """Held dispatches whose answer has yet to release or cancel them."""
    settled_asks: dict[str, AskAnswered | AskClosed] = field(default_factory=dict)
    """How the latest asks ended, to tell whoever answers one too late."""
    accounts: dict[str, Account] = field(default_factory=dict)
    """The subscription behind each provider that has reported one."""
    night_shift: NightShift = field(default_factory=NightShift)
    test_changes: list[TestChange] = []
    merge_queue: MergeQueue = field(default_factory=MergeQueue)

    @property
    def is_large(self) -> bool:
        return len(self.dispatches) + len(self.merge_queue.landings) > LARGE

    def group_of(self, dispatch: Dispatch) -> Group | None:
        return self.groups.get(dispatch.spec.group or "")

    def payer(self, dispatch: Dispatch) -> Dispatch:
        """Return the dispatch whose budget this one spends: for a reviewer that is its author."""
        return self.dispatches.get(dispatch.review.author_id, dispatch) if dispatch.review else dispatch

    def held_child(self, parent: Dispatch) -> Dispatch | None:
        """Return the child whose hold keeps this dispatch from going on."""
        child = self.dispatches.get(parent.main_child_id or "")
        return child if child and child.held else None
