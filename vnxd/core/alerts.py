"""Which receipts are worth calling a person for, and in what words."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from vnxd.core import receipts as r
from vnxd.core.asks import inbox
from vnxd.core.landing import alerts as landing_alerts
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.inbox import Ask
from vnxd.core.model.state import State
from vnxd.core.reasons import Cause, Recovery

Kind = Literal[
    "waiting",
    "limited",
    "down",
    "failed",
    "held",
    "loop",
    "rejected",
    "rotation_failed",
    "violation",
    "check_error",
    "tests_changed",
    "landing",
    "rescued",
    "budget",
    "drained",
    "daemon",
]


ASK_CHARACTERS = 900


class Alert(Struct, frozen=True):
    kind: Kind | Literal["test"]
    title: str
    detail: str = ""
    terminal: str | None = None
    dispatch_id: str | None = None
    ask_id: str | None = None


def _opened_by(receipt: r.Receipt, fleet: Fleet) -> Ask | None:
    if isinstance(receipt, r.DispatchHeld):
        dispatch = fleet.dispatches.get(receipt.dispatch_id or "")
        return next(inbox.of_dispatch(dispatch, 0), None) if dispatch else None
    asks = inbox.of_terminal(fleet.terminals[receipt.terminal or ""], 0)
    if isinstance(receipt, r.AskOpened):
        return next((ask for ask in asks if ask.ask_id == receipt.ask_id), None)
    return next((ask for ask in asks if ask.kind == "terminal"), None)


def _ask_of_landing(receipt: r.Receipt, fleet: Fleet) -> str | None:
    landing = (
        fleet.merge_queue.landings.get(receipt.landing_id) if isinstance(receipt, r.LandingHeld) else None
    )
    return landing.ask_id if landing else None


class AlertTracker:
    """Turns receipts into alerts, and remembers lasting troubles so that each is told once."""

    def __init__(self) -> None:
        self._open: set[tuple[str | None, Kind]] = set()
        self._broken_checks: set[str] = set()
        self._repairs_outlast_work = False
        """Work has ended while a repair was open, so the queue may drain as that closes."""

    def alerts(
        self, receipts: Sequence[r.Receipt], state: State, more_to_come: bool = False
    ) -> Iterator[Alert]:
        """Yield the alerts for the receipts of one step, given the state that they have left."""
        fleet = state.fleet
        for receipt in receipts:
            self._forget_mended(receipt)
            if isinstance(receipt, r.AskOpened | r.TerminalWaiting | r.DispatchHeld):
                yield from self._of_ask(receipt, state)
            elif called := self._headline(receipt, state):
                ask_id = _ask_of_landing(receipt, fleet)
                yield Alert(*called, receipt.detail or "", receipt.terminal, receipt.dispatch_id, ask_id)
        closed = {each.dispatch_id for each in receipts if isinstance(each, r.RepairClosed)}
        work = (each for each in receipts if each.dispatch_id not in closed)
        ended = any(isinstance(each, r.DispatchEnded | r.DispatchHeld) for each in work)
        ended |= self._repairs_outlast_work and bool(closed)
        self._repairs_outlast_work = (ended or self._repairs_outlast_work) and bool(
            fleet.merge_queue.repairers
        )
        if ended and not more_to_come and state.backlog.stands_still():
            held = len(state.backlog.held)
            behind = len(fleet.dispatches) - held
            rest = f", but for {behind} that cannot start" * bool(behind)
            if held:
                rest = f", but for {held} held" + f" and {behind} behind that" * bool(behind)
            yield Alert("drained", f"The queue is drained{rest}")

    def _of_ask(self, receipt: r.Receipt, state: State) -> Iterator[Alert]:
        """Yield the alert for an ask that this receipt has opened, unless it is settled already."""
        ask = _opened_by(receipt, state.fleet)
        if not ask or receipt.reason is Cause.DISPATCH_BUDGET:  # Its budget has an alert of its own.
            return
        name, dispatch = receipt.terminal, receipt.dispatch_id
        detail = ask.gist(ASK_CHARACTERS)
        if isinstance(receipt, r.DispatchHeld):
            title = f"{dispatch} is held: see `vnxd show {dispatch}`, or run `{ask.command}`"
            yield Alert("held", title, detail, name, dispatch, ask.ask_id)
        elif receipt.reason is not Cause.LOGIN or self._is_new(receipt, "waiting"):
            title = f"{name} is waiting for you: run `{ask.command}`"
            yield Alert("waiting", title, detail, name, dispatch, ask.ask_id)

    def _forget_mended(self, receipt: r.Receipt) -> None:
        """Forget troubles that are over. A terminal has recovered only once some work has come of it."""
        worked = isinstance(receipt, r.DispatchCompleted | r.RotationCompleted)
        if worked or (isinstance(receipt, r.TerminalReset) and receipt.reason is Recovery.MANUAL):
            self._open -= {(receipt.terminal, "down"), (receipt.terminal, "rotation_failed")}
        if isinstance(receipt, r.Metered) and receipt.token_usage.total:  # So its login works.
            self._open.discard((receipt.terminal, "waiting"))
        if isinstance(receipt, r.CheckPassed | r.CheckFailed | r.GovernanceViolation):
            self._broken_checks.discard(receipt.check)
        if isinstance(receipt, r.DaemonReloaded):
            self._broken_checks.clear()

    def _is_new(self, receipt: r.Receipt, kind: Kind) -> bool:
        new = (receipt.terminal, kind) not in self._open
        self._open.add((receipt.terminal, kind))
        return new

    def _headline(self, receipt: r.Receipt, state: State) -> tuple[Kind, str] | None:
        name, dispatch = receipt.terminal, receipt.dispatch_id
        match receipt:
            case r.TerminalLimited(refusals=1) if receipt.reason is not Cause.LOGIN:
                return "limited", f"{name} is limited by its provider, and will try again"
            case r.TerminalDown() if self._is_new(receipt, "down"):
                return "down", f"{name} is down: run `vnxd restart {name}` once that is mended"
            case r.DispatchFailed(final=True, predecessor_id=None):
                return "failed", f"{dispatch} failed: see `vnxd show {dispatch}`"
            case r.DispatchCompleted() if receipt.changed_tests:
                return (
                    "tests_changed",
                    f"{dispatch} passes only with its changes to protected tests: see `vnxd show {dispatch}`",
                )
            case r.LoopDetected(step="tell"):
                return "loop", f"{dispatch} is in a loop on {name}, and its agent is being told"
            case r.LoopDetected(step="rotate"):
                return "loop", f"{dispatch} is still in a loop on {name}, and gets a fresh session"
            case r.DispatchRejected():
                return "rejected", f"The file {receipt.source} was rejected"
            case r.RotationFailed() if self._is_new(receipt, "rotation_failed"):
                return "rotation_failed", f"{name}'s rotation failed"
            case r.GovernanceViolation():
                return "violation", f"{dispatch} broke the rule {receipt.check} on {name}"
            case r.CheckError() if receipt.check not in self._broken_checks:
                self._broken_checks.add(receipt.check)
                return (
                    "check_error",
                    f"The check {receipt.check} gives no verdict, so {dispatch} is not verified",
                )
            case r.WorkspacePrepared() | r.WorkspaceCommitted() | r.WorkspaceRemoved() if (
                receipt.rescued_branch
            ):
                return (
                    "rescued",
                    f"{name} had work that is on no dispatch's branch: see {receipt.rescued_branch}",
                )
            case r.BudgetExceeded(dispatch_id=None):
                return "budget", "Today's budget is spent, and the fleet has stopped"
            case r.BudgetExceeded() if name and state.policy.of(name).is_personal:
                return "budget", f"{dispatch} has spent its budget, and goes on, as {name} is never ended"
            case r.BudgetExceeded() if dispatch in state.fleet.merge_queue.repairers:
                return "budget", f"{dispatch} has spent its budget, so that repair has failed"
            case r.BudgetExceeded():
                return (
                    "budget",
                    f"{dispatch} has spent its budget: `vnxd release {dispatch}` gives it another",
                )
            case r.LandingChange() | r.BranchChange():
                return landing_alerts.headline(receipt)
            case r.BudgetUnenforced():
                return "budget", f"The budget cannot count {receipt.model}"
        return None
