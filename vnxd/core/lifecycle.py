"""The lifecycles of a terminal's process, a dispatch, a rotation and a landing, each as one table.

No state changes but by an edge of its table, and whoever needs a state from a receipt asks the table.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, TypeVar

from vnxd.core import receipts as r


class Process(StrEnum):
    STOPPED = "stopped"
    STARTING = "starting"
    READY = "ready"
    ENDING = "ending"
    DOWN = "down"


class DispatchState(StrEnum):
    QUEUED = "queued"
    HELD = "held"
    DELIVERING = "delivering"
    RUNNING = "running"
    SUSPENDED = "suspended"
    CHECKING = "checking"
    REPORTING = "reporting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"
    CLOSED = "closed"


class Phase(StrEnum):
    NONE = "none"
    ASKING = "asking"
    READY = "ready"
    REPLACING = "replacing"
    VALIDATING = "validating"


class LandingState(StrEnum):
    NONE = "none"
    QUEUED = "queued"
    CHECKING = "checking"
    REPAIRING = "repairing"
    HELD = "held"
    LANDED = "landed"


class IllegalTransition(Exception):
    """A rule tried to record something that cannot happen in this state: a bug in vnxd."""


S = TypeVar("S", bound=StrEnum)


@dataclass(frozen=True)
class Edge(Generic[S]):
    """A receipt, the states that it may follow, and the state that it leads to."""

    receipt: type[r.Receipt]
    sources: Set[S]
    """Empty for a receipt that brings its subject into being."""
    target: S
    only_if: tuple[str, object] | None = None
    """A field of the receipt, and the value that it must have."""


class Lifecycle(Generic[S]):
    """A table of edges. Of those for one type of receipt, the first that fits is taken."""

    def __init__(self, name: str, *edges: Edge[S]) -> None:
        self.name = name
        self.edges = edges
        self._by_type = {kind: [each for each in edges if each.receipt is kind] for kind in r.TYPES.values()}

    def edge(self, receipt: r.Receipt) -> Edge[S] | None:
        for edge in self._by_type[type(receipt)]:
            if not edge.only_if or getattr(receipt, edge.only_if[0]) == edge.only_if[1]:
                return edge
        return None

    def check(self, state: S | None, receipt: r.Receipt) -> None:
        """Raise unless the receipt may follow this state. None means that its subject does not exist."""
        edge = self.edge(receipt)
        if edge and (state not in edge.sources if edge.sources else state is not None):
            raise IllegalTransition(f"a {self.name} that is {state or 'unknown'} cannot take {receipt}")

    def after(self, state: S, receipt: r.Receipt) -> S:
        edge = self.edge(receipt)
        return edge.target if edge else state

    def after_row(self, row: Mapping[str, Any]) -> S | None:
        """Return the state that a line of the ledger leads to, or None if it changes no state."""
        for edge in self._by_type.get(r.TYPES.get(row.get("event_type", ""), r.Receipt), ()):
            if not edge.only_if or row.get(edge.only_if[0]) == edge.only_if[1]:
                return edge.target
        return None


_P, _D, _R = Process, DispatchState, Phase
ALIVE = frozenset({_P.STARTING, _P.READY})
GONE = frozenset({_P.STOPPED, _P.DOWN})
ENDED = frozenset({_D.COMPLETED, _D.FAILED, _D.CANCELLED, _D.SUPERSEDED, _D.CLOSED})
_ON_TERMINAL = {_D.DELIVERING, _D.RUNNING, _D.SUSPENDED, _D.CHECKING}
_AT_WORK = _ON_TERMINAL | {_D.QUEUED, _D.HELD}
_OPEN = _AT_WORK | {_D.REPORTING}
_IN_SLOT = {_R.REPLACING, _R.VALIDATING}

PROCESS = Lifecycle[Process](
    "terminal",
    Edge(r.TerminalLaunched, {_P.STOPPED}, _P.STARTING),
    Edge(r.SessionStarted, ALIVE, _P.READY),
    Edge(r.TerminalEnding, ALIVE | {_P.ENDING}, _P.ENDING),
    Edge(r.TerminalCrashed, ALIVE, _P.ENDING),
    Edge(r.RotationStarted, {_P.READY}, _P.ENDING, ("method", "respawn")),
    Edge(r.ValidationFailed, ALIVE, _P.ENDING),
    Edge(r.RotationFailed, ALIVE | {_P.ENDING}, _P.ENDING),
    Edge(r.LedgerDamageAccepted, set(Process), _P.ENDING),
    Edge(r.TerminalStopped, {_P.ENDING}, _P.STOPPED),
    Edge(r.TerminalDown, {_P.ENDING}, _P.DOWN),
    Edge(r.TerminalReset, GONE, _P.STOPPED),
)

DISPATCH = Lifecycle[DispatchState](
    "dispatch",
    Edge(r.DispatchQueued, set(), _D.HELD, ("hold", True)),
    Edge(r.DispatchQueued, set(), _D.QUEUED),
    Edge(r.DispatchRetried, set(), _D.HELD, ("hold", True)),
    Edge(r.DispatchRetried, set(), _D.QUEUED),
    Edge(r.DispatchEdited, {_D.QUEUED}, _D.HELD, ("hold", True)),
    Edge(r.DispatchEdited, {_D.HELD}, _D.QUEUED, ("hold", False)),
    Edge(r.ForkBranchOpened, set(), _D.QUEUED),
    Edge(r.ReviewOpened, set(), _D.QUEUED),
    Edge(r.RepairOpened, set(), _D.QUEUED),
    Edge(r.DispatchAssigned, {_D.QUEUED}, _D.DELIVERING),
    Edge(r.DispatchStarted, {_D.DELIVERING}, _D.RUNNING),
    Edge(r.DispatchSuspended, {_D.RUNNING}, _D.SUSPENDED),
    Edge(r.DispatchContinued, {_D.DELIVERING, _D.SUSPENDED}, _D.RUNNING),
    Edge(r.DispatchChecking, {_D.RUNNING, _D.DELIVERING}, _D.CHECKING),
    Edge(r.FixRequested, {_D.CHECKING}, _D.RUNNING),
    Edge(r.InstructionSent, {_D.RUNNING, _D.CHECKING}, _D.RUNNING),
    Edge(r.ForkStarted, {_D.QUEUED}, _D.RUNNING),
    Edge(r.ForkBaseline, {_D.CHECKING}, _D.DELIVERING),
    Edge(r.ForkResumed, {_D.RUNNING, _D.CHECKING}, _D.RUNNING),
    Edge(r.ForkBranchClosed, _AT_WORK, _D.CLOSED),
    Edge(r.ReviewClosed, _AT_WORK, _D.CLOSED),
    Edge(r.RepairClosed, _AT_WORK, _D.CLOSED),
    Edge(r.DispatchRequeued, _ON_TERMINAL, _D.QUEUED),
    Edge(r.DispatchHeld, _ON_TERMINAL | {_D.HELD}, _D.HELD),
    Edge(r.LedgerDamageAccepted, _OPEN, _D.HELD),
    Edge(r.DispatchReleased, {_D.HELD}, _D.QUEUED),
    Edge(r.DispatchReporting, _AT_WORK, _D.REPORTING),
    Edge(r.DispatchCompleted, {_D.RUNNING, _D.CHECKING, _D.HELD, _D.REPORTING}, _D.COMPLETED),
    Edge(r.DispatchFailed, _ON_TERMINAL, _D.QUEUED, ("final", False)),
    Edge(r.DispatchFailed, _OPEN, _D.FAILED),
    Edge(r.DispatchCancelled, _OPEN, _D.CANCELLED),
    Edge(r.DispatchSuperseded, _OPEN, _D.SUPERSEDED),
)

ROTATION = Lifecycle[Phase](
    "rotation",
    Edge(r.HandoverRequested, {_R.NONE}, _R.ASKING),
    Edge(r.HandoverRepeated, {_R.ASKING}, _R.ASKING),
    Edge(r.HandoverAccepted, {_R.ASKING}, _R.READY),
    Edge(r.RotationCancelled, {_R.ASKING, _R.READY}, _R.NONE),
    Edge(r.RotationStarted, {_R.READY}, _R.REPLACING),
    Edge(r.BootstrapSent, {_R.REPLACING}, _R.VALIDATING),
    Edge(r.ValidationFailed, _IN_SLOT, _R.REPLACING),
    Edge(r.RotationCompleted, _IN_SLOT, _R.NONE),
    Edge(r.RotationFailed, _IN_SLOT, _R.NONE),
    Edge(r.LedgerDamageAccepted, set(Phase), _R.NONE),
)

_L = LandingState
_IN_QUEUE = {_L.QUEUED, _L.CHECKING, _L.REPAIRING, _L.HELD}

LANDING = Lifecycle[LandingState](
    "landing",
    Edge(r.LandingQueued, {_L.NONE, _L.QUEUED, _L.HELD, _L.LANDED}, _L.QUEUED),
    Edge(r.LandingChecking, {_L.QUEUED}, _L.CHECKING),
    Edge(r.LandingRequeued, {_L.CHECKING}, _L.QUEUED),
    Edge(r.LandingRepairRequested, {_L.CHECKING, _L.REPAIRING, _L.HELD}, _L.REPAIRING),
    Edge(r.LandingRepaired, {_L.REPAIRING, _L.HELD}, _L.QUEUED),
    Edge(r.LandingHeld, {_L.QUEUED, _L.CHECKING, _L.REPAIRING}, _L.HELD),
    Edge(r.LandingCompleted, _IN_QUEUE, _L.LANDED),
    Edge(r.LandingWithdrawn, _IN_QUEUE, _L.NONE),
    Edge(r.DispatchRetried, set(LandingState), _L.NONE),
)
