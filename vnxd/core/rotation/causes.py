"""Whether a session should be rotated: the most urgent of the signals, and what the mode makes of it."""

from vnxd.core import children
from vnxd.core.model.need import RANK, Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause
from vnxd.core.rotation import trial
from vnxd.core.rotation.signals import (
    age,
    context,
    forecast,
    governance,
    latency,
    loop,
    quality,
    quota,
    request,
    rot,
)

SIGNALS = (
    context.need,
    loop.need,
    quota.need,
    forecast.need,
    request.need,
    governance.need,
    quality.need,
    age.need,
    latency.need,
    rot.need,
)


def most_urgent(state: State, terminal: Terminal, now: float) -> Need | None:
    """Return the most urgent reason to rotate, whatever the mode. A person's session has no early one."""
    found = None
    for signal in SIGNALS if terminal.session else ():
        need = signal(state, terminal, now)
        if need and terminal.arm == "control" and need.code not in trial.ENDS_A_CONTROL:
            continue
        if need and (not found or RANK[need.urgency] > RANK[found.urgency]):
            found = need
    return None if found and found.urgency == "early" and state.policy_of(terminal).is_personal else found


def to_act_on(state: State, terminal: Terminal, now: float) -> Need | None:
    """Return the reason to rotate that vnxd will act on. Outside `auto` mode only a person can give one."""
    policy = state.policy_of(terminal)
    if not policy.rotates:
        return request.need(state, terminal, now)
    if not (found := most_urgent(state, terminal, now)):
        return None
    dispatch = state.dispatch(terminal) if found.code is RotationCause.CONTEXT else None
    if dispatch and (child := children.rules_for(dispatch)) and child.worth_rotating(state, dispatch, now):
        return Need("hard", found.code, found.detail)
    # A session that ends with its dispatch needs no other rotation than the hard one.
    return found if policy.is_permanent or found.urgency == "hard" else None
