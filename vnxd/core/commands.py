"""What a person can ask of the running fleet."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings, results
from vnxd.core.inputs import Command
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Dispatch, Terminal
from vnxd.core.terminal import blocks


def obey(decision: Decision, command: Command) -> str | None:
    """Carry out the command, or say why not."""
    verb, target, fleet = command.verb, command.target, decision.fleet
    if verb in ("cancel", "release", "accept"):
        dispatch = fleet.dispatches.get(target or "")
        if not dispatch:
            return f"cannot {verb} {target}: no unfinished dispatch has that id; see `vnxd status`"
        if verb == "accept":
            return _accept(decision, dispatch, command.message)
        return (
            _cancel(decision, dispatch) if verb == "cancel" else _release(decision, dispatch, command.message)
        )
    terminal = fleet.terminals.get(target or "")
    if not terminal and (target or verb in ("rotate", "restart")):
        return f"cannot {verb} {target}: the fleet has {', '.join(decision.state.policy.permanent)}"
    if verb == "pause":
        if not (terminal or fleet).paused:
            decision.record(r.DispatchingPaused(terminal=target))
    elif verb == "resume":
        _resume(decision, terminal)
        return _still_stopped(decision, terminal) if terminal else None
    elif terminal:
        return _rotate(decision, terminal) if verb == "rotate" else _restart(decision, terminal)
    return None


def _cancel(decision: Decision, dispatch: Dispatch) -> str | None:
    if dispatch.report:
        return f"cannot cancel {dispatch.id}: it is over, and only waits for the shared queue to be told"
    if not dispatch.fork:
        endings.cancel(decision, dispatch, f"a person cancelled {dispatch.id}")
    elif not dispatch.fork.ending or dispatch.fork.ending.code != "cancelled":
        decision.record(
            r.ForkEnding(
                dispatch_id=dispatch.id,
                attempt=dispatch.attempt,
                reason="cancelled",
                detail="a person cancelled it",
            )
        )
    return None


def _release(decision: Decision, dispatch: Dispatch, message: str | None) -> str | None:
    if dispatch.fork and not dispatch.held:
        trunk = decision.fleet.dispatches.get(dispatch.fork.trunk or "")
        dispatch = trunk if trunk and trunk.held else dispatch
    if dispatch.state is not DispatchState.HELD:
        return f"cannot release {dispatch.id}: it is {dispatch.state}, not held"
    decision.record(r.DispatchReleased(dispatch_id=dispatch.id, attempt=dispatch.attempt, detail=message))
    return None


def _accept(decision: Decision, dispatch: Dispatch, message: str | None) -> str | None:
    """Take a held dispatch's work as done. If it has checks or a branch, a worker first looks at those."""
    if dispatch.state is not DispatchState.HELD:
        return f"cannot accept {dispatch.id}: it is {dispatch.state}, not held"
    if dispatch.spec.fork or dispatch.fork_id:
        return f"cannot accept {dispatch.id}: a fork ends by its scores; release or cancel it"
    if dispatch.started_at is None and not dispatch.spec.from_host:
        return f"cannot accept {dispatch.id}: no agent has worked on it; release or cancel it"
    if dispatch.branch or results.has_checks(decision.state, dispatch):
        decision.record(
            r.DispatchReleased(dispatch_id=dispatch.id, attempt=dispatch.attempt, detail=message, done=True)
        )
    else:
        why = results.ACCEPTED
        decision.record(
            r.DispatchCompleted(**decision.ending(dispatch, reason=why.code, detail=message or why.detail))
        )
    return None


def _resume(decision: Decision, terminal: Terminal | None) -> None:
    terminals = [terminal] if terminal else list(decision.fleet.terminals.values())
    if any(each.paused for each in terminals) or (decision.fleet.paused and not terminal):
        decision.record(r.DispatchingResumed(terminal=terminal.name if terminal else None))
    for each in terminals:
        if each.block and (
            each.block.state == "limited" or each.block.reason.code in ("interrupted", "login")
        ):
            blocks.resume(decision, each, "manual")


def _still_stopped(decision: Decision, terminal: Terminal) -> str | None:
    """Say what keeps a terminal from working although it was told to resume."""
    name = terminal.name
    if terminal.process is Process.DOWN:
        return f"cannot resume {name}: it is down; run `vnxd restart {name}`"
    if terminal.block:
        what = "a dialog" if terminal.block.reason.code == "dialog" else terminal.block.reason.detail
        return f"cannot resume {name}: it waits for a person ({what}); run `vnxd attach {name}`"
    if decision.fleet.paused:
        return f"{name} gets no work while the whole fleet is paused; run `vnxd resume`"
    return None


def _rotate(decision: Decision, terminal: Terminal) -> str | None:
    if decision.state.policy.of(terminal.name).lane != "session":
        return f"cannot rotate {terminal.name}: its session ends with its dispatch"
    if terminal.process is not Process.READY and not terminal.rotation:
        return f"cannot rotate {terminal.name}: it has no session yet; try `vnxd restart {terminal.name}`"
    if not terminal.rotation and not terminal.rotation_requested:
        decision.record(r.RotationRequested(**decision.about(terminal)))
    return None


def _restart(decision: Decision, terminal: Terminal) -> str | None:
    if terminal.process in (Process.DOWN, Process.STOPPED):
        decision.record(r.TerminalReset(terminal=terminal.name, reason="manual"))
    elif terminal.process is not Process.ENDING:
        detail = f"a person restarted {terminal.name}"
        decision.record(r.TerminalEnding(**decision.about(terminal), reason="restart", detail=detail))
    return None
