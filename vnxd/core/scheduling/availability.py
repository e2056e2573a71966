"""Whether a terminal can take work, and whether it should be rotated.

The rules act on these answers and `status` prints the same ones, so the two cannot disagree.
"""

from vnxd.core.forks import budget
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Terminal
from vnxd.core.model.need import RANK, Need
from vnxd.core.model.state import State
from vnxd.core.model.values import ORCHESTRATOR, Reason
from vnxd.core.rotation.signals import age, context, forecast, governance, latency, quality, request, rot

ROTATION_REQUESTS = 5
"""About what a rotation costs. A branch with less left is not worth one."""
SIGNALS = (
    context.need,
    forecast.need,
    request.need,
    governance.need,
    quality.need,
    age.need,
    latency.need,
    rot.need,
)


def signalled(state: State, terminal: Terminal, now: float) -> Need | None:
    """The most urgent reason to rotate, whatever the mode."""
    found = None
    for signal in SIGNALS if terminal.session else ():
        need = signal(state, terminal, now)
        if need and (not found or RANK[need.urgency] > RANK[found.urgency]):
            found = need
    return None if found and found.urgency == "early" and terminal.name == ORCHESTRATOR else found


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    """The reason to rotate that vnxd will act on. Outside `auto` mode only a person can give one."""
    policy = state.policy.of(terminal.name)
    if policy.rotation.mode != "auto":
        return request.need(state, terminal, now)
    found = signalled(state, terminal, now)
    branch = state.dispatch(terminal) if terminal.parent_id else None
    if (
        branch
        and found
        and found.code == "context"
        and not budget.spent(state, branch, now, ROTATION_REQUESTS)
    ):
        return Need("hard", found.code, found.detail)  # A fork's branch comes to no boundary.
    # A session that ends with its dispatch needs no other rotation than the hard one.
    return found if policy.lane == "session" or (found and found.urgency == "hard") else None


def in_group(state: State, terminal: Terminal) -> bool:
    """Whether it is partway through a group, which only the hard limit may split."""
    group = state.fleet.groups.get(terminal.group or "")
    if not group or not group.members or group.terminal != terminal.name:
        return False
    return state.fleet.dispatches[group.members[0]].state is not DispatchState.HELD


def slot_holder(state: State) -> Terminal | None:
    """A terminal whose rotation has the slot or is about to, and will start the cooldown."""
    for other in state.fleet.terminals.values():
        if (
            other.rotation
            and not other.block
            and (other.rotation.replacing or other.rotation.urgency != "hard")
        ):
            return other
    return None


def out_of_service(state: State, terminal: Terminal, now: float) -> Reason | None:
    """Why work should not wait for this terminal. Being busy, or starting up, is no such reason."""
    name = terminal.name
    if name not in state.policy.terminals:
        return Reason("no_such_terminal", f"{name} is not in the fleet")
    if terminal.process is Process.DOWN:
        return Reason("terminal_down", f"{name} is down")
    if terminal.paused:
        return Reason("terminal_paused", f"{name} is paused")
    if terminal.block:
        waits = terminal.block.state == "waiting"
        return Reason(
            f"terminal_{terminal.block.state}",
            f"{name} is waiting for a person" if waits else f"{name} is limited by its provider",
        )
    if terminal.rotation:
        return Reason("terminal_rotating", f"{name} is rotating")
    if state.policy.of(name).lane != "session":
        return None
    if terminal.crashes and terminal.process is not Process.READY:
        return Reason("terminal_restarting", f"{name} is restarting after a crash")
    wanted = need(state, terminal, now)
    if not wanted or (wanted.urgency != "hard" and in_group(state, terminal)):
        return None
    cooling = state.cooldown_remaining(now) > 0
    if wanted.urgency == "early":
        works_on = cooling or slot_holder(state) is not None
    else:
        works_on = cooling and state.policy.strict_cooldown and not wanted.overrides_cooldown
    return None if works_on else Reason("rotation_due", f"{name} is due for rotation")


def at_boundary(state: State, terminal: Terminal) -> bool:
    """Between two pieces of work, with nothing in the way of a prompt."""
    reading = state.reading(terminal)
    return (
        terminal.process is Process.READY
        and state.idle(terminal)
        and not (terminal.dispatch_id or terminal.prompt or terminal.block or terminal.checked_out)
        and not (reading and reading.obstacle)
    )
