"""The three lifecycles, each as one table: a receipt, the states it may follow, the state it leads to."""

from enum import StrEnum
from typing import Generic, TypeVar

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


class Phase(StrEnum):
    NONE = "none"
    ASKING = "asking"
    READY = "ready"
    REPLACING = "replacing"
    VALIDATING = "validating"


class IllegalTransition(Exception):
    """A rule tried to record something that cannot happen in this state: a bug in vnxd."""


S = TypeVar("S", bound=StrEnum)


class Lifecycle(Generic[S]):
    def __init__(self, name: str, edges: dict[type[r.Receipt], tuple[set[S], S]]) -> None:
        self.name = name
        self.edges = edges

    def check(self, state: S, receipt: r.Receipt) -> None:
        edge = self.edges.get(type(receipt))
        if edge and state not in edge[0]:
            raise IllegalTransition(f"a {self.name} that is {state} cannot take {receipt}")

    def after(self, state: S, receipt: r.Receipt) -> S:
        edge = self.edges.get(type(receipt))
        return edge[1] if edge else state


_P, _D, _R = Process, DispatchState, Phase
_ALIVE = {_P.STARTING, _P.READY}
_ON_TERMINAL = {_D.DELIVERING, _D.RUNNING, _D.SUSPENDED, _D.CHECKING}
_AT_WORK = _ON_TERMINAL | {_D.QUEUED, _D.HELD}
_IN_SLOT = {_R.REPLACING, _R.VALIDATING}

PROCESS = Lifecycle(
    "terminal",
    {
        r.TerminalLaunched: ({_P.STOPPED}, _P.STARTING),
        r.SessionStarted: (_ALIVE, _P.READY),
        r.TerminalEnding: (_ALIVE | {_P.ENDING}, _P.ENDING),
        r.TerminalCrashed: (_ALIVE, _P.ENDING),
        r.TerminalStopped: ({_P.ENDING}, _P.STOPPED),
        r.TerminalDown: ({_P.ENDING}, _P.DOWN),
        r.TerminalReset: ({_P.DOWN, _P.STOPPED}, _P.STOPPED),
    },
)

DISPATCH = Lifecycle(
    "dispatch",
    {
        r.DispatchAssigned: ({_D.QUEUED}, _D.DELIVERING),
        r.DispatchStarted: ({_D.DELIVERING}, _D.RUNNING),
        r.DispatchSuspended: ({_D.RUNNING}, _D.SUSPENDED),
        r.DispatchContinued: ({_D.DELIVERING, _D.SUSPENDED}, _D.RUNNING),
        r.DispatchChecking: ({_D.RUNNING, _D.DELIVERING}, _D.CHECKING),
        r.FixRequested: ({_D.CHECKING}, _D.RUNNING),
        r.ForkStarted: ({_D.QUEUED}, _D.RUNNING),
        r.ForkBaseline: ({_D.CHECKING}, _D.DELIVERING),
        r.ForkResumed: ({_D.RUNNING, _D.CHECKING}, _D.RUNNING),
        r.ForkBranchClosed: (_AT_WORK, _D.CANCELLED),
        r.DispatchRequeued: (_ON_TERMINAL, _D.QUEUED),
        r.DispatchHeld: (_ON_TERMINAL, _D.HELD),
        r.DispatchReleased: ({_D.HELD}, _D.QUEUED),
        r.DispatchReporting: (_AT_WORK, _D.REPORTING),
        r.DispatchCompleted: ({_D.RUNNING, _D.CHECKING, _D.HELD, _D.REPORTING}, _D.COMPLETED),
        r.DispatchFailed: (_AT_WORK | {_D.REPORTING}, _D.FAILED),
        r.DispatchCancelled: (_AT_WORK | {_D.REPORTING}, _D.CANCELLED),
        r.DispatchSuperseded: (_AT_WORK | {_D.REPORTING}, _D.SUPERSEDED),
    },
)

ROTATION = Lifecycle(
    "rotation",
    {
        r.HandoverRequested: ({_R.NONE}, _R.ASKING),
        r.HandoverRepeated: ({_R.ASKING}, _R.ASKING),
        r.HandoverAccepted: ({_R.ASKING}, _R.READY),
        r.RotationCancelled: ({_R.ASKING, _R.READY}, _R.NONE),
        r.RotationStarted: ({_R.READY}, _R.REPLACING),
        r.BootstrapSent: ({_R.REPLACING}, _R.VALIDATING),
        r.ValidationFailed: (_IN_SLOT, _R.REPLACING),
        r.RotationCompleted: (_IN_SLOT, _R.NONE),
        r.RotationFailed: (_IN_SLOT, _R.NONE),
    },
)
