"""A usage limit that is about to stop the agent."""

from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import RotationCause


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    account = state.fleet.accounts.get(terminal.provider)
    low = account.handovers_due.get(terminal.name) if account else None
    if not low or not terminal.session:
        return None
    same_work = (low.session_id, low.dispatch_id) == (terminal.session.id, terminal.dispatch_id)
    return Need("hard", RotationCause.QUOTA, low.detail or "") if same_work else None
