"""Whether a terminal can take work. The rules act on these answers, and `status` prints the same ones."""

from vnxd.core.lifecycle import Process
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Wait, WaitCode
from vnxd.core.rotation import causes


def in_group(state: State, terminal: Terminal) -> bool:
    """Return whether it is partway through a group, which only the hard limit may split."""
    group = state.fleet.groups.get(terminal.group or "")
    if not group or not group.members or group.terminal != terminal.name:
        return False
    return not state.fleet.dispatches[group.members[0]].held


def slot_holder(state: State) -> Terminal | None:
    """Return a terminal whose rotation has the slot or is about to, and will start the cooldown."""
    for other in state.fleet.terminals.values():
        if (
            other.rotation
            and not other.block
            and (other.rotation.replacing or other.rotation.need.urgency != "hard")
        ):
            return other
    return None


def out_of_service(state: State, terminal: Terminal, now: float) -> Wait | None:
    """Say why work should not wait for this terminal. Being busy, or starting up, is no such reason."""
    name = terminal.name
    if name not in state.policy.terminals:
        return Wait(WaitCode.NO_SUCH_TERMINAL, f"{name} is not in the fleet")
    if terminal.process is Process.DOWN:
        return Wait(WaitCode.TERMINAL_DOWN, f"{name} is down")
    if terminal.paused:
        return Wait(WaitCode.TERMINAL_PAUSED, f"{name} is paused")
    if terminal.block and terminal.block.state == "waiting":
        return Wait(WaitCode.TERMINAL_WAITING, f"{name} is waiting for a person")
    if terminal.block:
        return Wait(WaitCode.TERMINAL_LIMITED, f"{name} is limited by its provider")
    if terminal.rotation:
        return Wait(WaitCode.TERMINAL_ROTATING, f"{name} is rotating")
    if not state.policy_of(terminal).is_permanent:
        return None
    if terminal.crashes and not terminal.ready:
        return Wait(WaitCode.TERMINAL_RESTARTING, f"{name} is restarting after a crash")
    need = causes.to_act_on(state, terminal, now)
    if not need or (need.urgency != "hard" and in_group(state, terminal)):
        return None
    cooling = state.cooldown_remaining(now) > 0
    if need.urgency == "early":
        works_on = cooling or slot_holder(state) is not None
    else:
        works_on = cooling and state.policy.strict_cooldown and not need.overrides_cooldown
    return None if works_on else Wait(WaitCode.ROTATION_DUE, f"{name} is due for rotation")


def at_boundary(state: State, terminal: Terminal) -> bool:
    """Return whether it is between two pieces of work, with nothing in the way of a prompt."""
    reading = state.reading(terminal)
    return (
        terminal.ready
        and state.idle(terminal)
        and not (terminal.dispatch_id or terminal.prompt or terminal.block or terminal.checked_out)
        and not (reading and reading.obstacle)
    )
