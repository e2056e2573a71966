"""Carrying out commands. Each function returns why it could not, or None."""

from typing import assert_never

from vnxd.core import receipts as r
from vnxd.core.decision import Decision, subject
from vnxd.core.dispatch import endings, results, words
from vnxd.core.forks import rounds
from vnxd.core.inputs import Command, DispatchVerb, TerminalVerb
from vnxd.core.landing import commands as landing_commands
from vnxd.core.landing import repairs
from vnxd.core.lifecycle import Process
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Recovery
from vnxd.core.terminal import blocks


def obey(decision: Decision, command: Command) -> str | None:
    fleet, target = decision.fleet, command.target
    match verb := command.verb:
        case "cancel" if landing := fleet.merge_queue.landings.get(target or ""):
            return landing_commands.withdraw(decision, landing)
        case "release" | "accept" if landing := fleet.merge_queue.landings.get(target or ""):
            return repairs.release(decision, landing, command.message, done=verb == "accept")
        case "cancel" | "release" | "accept" | "tell":
            if dispatch := fleet.dispatches.get(target or "") or repairs.at_work_on(fleet, target or ""):
                return _on_dispatch(decision, verb, dispatch, command.message)
            return f"cannot {verb} {target}: no unfinished dispatch has that id; see `vnxd status`"
        case "pause" if not target:
            return _pause(decision, None)
        case "resume" if not target:
            return _resume(decision, None)
        case "pause" | "resume" | "rotate" | "restart":
            if terminal := fleet.terminals.get(target or ""):
                return _on_terminal(decision, verb, terminal)
            return f"cannot {verb} {target}: the fleet has {', '.join(decision.state.policy.permanent)}"
        case _:
            assert_never(verb)


def _on_dispatch(
    decision: Decision, verb: DispatchVerb, dispatch: Dispatch, message: str | None
) -> str | None:
    match verb:
        case "cancel":
            return cancel(decision, dispatch)
        case "release":
            return _release(decision, dispatch, message)
        case "tell":
            return words.tell(decision, dispatch, message or "")
        case "accept":
            return _accept(decision, dispatch, message)
        case _:
            assert_never(verb)


def _on_terminal(decision: Decision, verb: TerminalVerb, terminal: Terminal) -> str | None:
    match verb:
        case "pause":
            return _pause(decision, terminal)
        case "resume":
            return _resume(decision, terminal)
        case "rotate":
            return _rotate(decision, terminal)
        case "restart":
            return _restart(decision, terminal)
        case _:
            assert_never(verb)


def cancel(decision: Decision, dispatch: Dispatch) -> str | None:
    if dispatch.report:
        return f"cannot cancel {dispatch.id}: it is over, and only waits for the shared queue to be told"
    if not rounds.cancel(decision, dispatch):
        endings.cancel(decision, dispatch, f"{decision.actor} cancelled {dispatch.id}")
    return None


def _release(decision: Decision, dispatch: Dispatch, message: str | None) -> str | None:
    held = dispatch if dispatch.held else decision.fleet.held_child(dispatch)
    if not held:
        return f"cannot release {dispatch.id}: it is {dispatch.state}, not held"
    decision.record(
        r.DispatchReleased(
            **subject(held), detail=message, question=words.question(held) if message else None
        )
    )
    return None


def _accept(decision: Decision, dispatch: Dispatch, message: str | None) -> str | None:
    """Take a held dispatch's work as done. If it has checks or a branch, a worker first looks at those."""
    if not dispatch.held:
        return f"cannot accept {dispatch.id}: it is {dispatch.state}, not held"
    if dispatch.is_parent or dispatch.parent_id:
        return f"cannot accept {dispatch.id}: a fork ends by its scores; release or cancel it"
    if (
        dispatch.merge_refusal
        and dispatch.merge_refusal.dropped
        and decision.actor
        and decision.actor.terminal
    ):
        return f"cannot accept {dispatch.id}: only a person may let its merge throw a change away"
    if not dispatch.attempt.started and not dispatch.spec.from_host:
        return f"cannot accept {dispatch.id}: no agent has worked on it; release or cancel it"
    if dispatch.branch or results.has_checks(decision.state, dispatch):
        decision.record(r.DispatchReleased(**subject(dispatch), detail=message, done=True))
    else:
        endings.complete(
            decision, dispatch, Cause.ACCEPTED, message or f"{decision.actor} accepted its work as done"
        )
    return None


def _pause(decision: Decision, terminal: Terminal | None) -> str | None:
    if not (terminal or decision.fleet).paused:
        decision.record(r.DispatchingPaused(terminal=terminal.name if terminal else None))
    return None


def _resume(decision: Decision, terminal: Terminal | None) -> str | None:
    terminals = [terminal] if terminal else list(decision.fleet.terminals.values())
    if any(each.paused for each in terminals) or (decision.fleet.paused and not terminal):
        decision.record(r.DispatchingResumed(terminal=terminal.name if terminal else None))
    for each in terminals:
        if each.blocked_by(
            Cause.USAGE_LIMIT, Cause.API_ERROR, Cause.INTERRUPTED, Cause.END_UNKNOWN, Cause.LOGIN
        ):
            blocks.resume(decision, each, Recovery.MANUAL)
    return _still_stopped(decision, terminal) if terminal else None


def _still_stopped(decision: Decision, terminal: Terminal) -> str | None:
    """Say what keeps a terminal from working although it was told to resume."""
    name = terminal.name
    if terminal.process is Process.DOWN:
        return f"cannot resume {name}: it is down; run `vnxd restart {name}`"
    if terminal.block:
        what = "a dialog" if terminal.blocked_by(Cause.DIALOG) else terminal.block.reason.detail
        return f"cannot resume {name}: it waits for a person ({what}); run `vnxd attach {name}`"
    if decision.fleet.paused:
        return f"{name} gets no work while the whole fleet is paused; run `vnxd resume`"
    return None


def _rotate(decision: Decision, terminal: Terminal) -> str | None:
    if not decision.state.policy_of(terminal).is_permanent:
        return f"cannot rotate {terminal.name}: its session ends with its dispatch"
    if not terminal.ready and not terminal.rotation:
        if terminal.process is Process.DOWN:
            return f"cannot rotate {terminal.name}: it is down; run `vnxd restart {terminal.name}`"
        return f"cannot rotate {terminal.name}: it has no session yet"
    if not terminal.rotation and not terminal.rotation_requested:
        decision.record(r.RotationRequested(**decision.about(terminal)))
    return None


def _restart(decision: Decision, terminal: Terminal) -> str | None:
    if terminal.gone:
        decision.record(r.TerminalReset(terminal=terminal.name, reason=Recovery.MANUAL))
    elif terminal.alive:
        decision.end_agent(terminal, Cause.RESTART, f"{decision.actor} restarted {terminal.name}")
    return None
