"""How each receipt changes the durable state.

The running daemon and the replay after a restart both go through `apply`, so they cannot disagree.
It accepts any receipt in any state, because a stored ledger must always open; `check` is the
strict half, for receipts that are about to be written.
"""

from vnxd.core import receipts as r
from vnxd.core.fold import (
    asks,
    dispatches,
    forks,
    landings,
    loops,
    night_shift,
    quota,
    repairs,
    reviews,
    signals,
    spend,
    successions,
    terminals,
    words,
)
from vnxd.core.fold import fleet as whole
from vnxd.core.fold.routing import TerminalStep, route
from vnxd.core.lifecycle import DISPATCH, PROCESS, ROTATION, IllegalTransition, Phase
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import AGENT_ENDS

_SPECS = frozenset(r.DispatchSpec.__subclasses__())
_FLEET_STEPS = route(
    whole.follow_daemon,
    whole.take_in,
    whole.accept_damage,
    whole.remember_trouble,
    quota.follow_dispatch,
    quota.follow_account,
    quota.learn_use,
    night_shift.follow_turn,
    night_shift.follow_work,
    whole.remember_work,
    landings.apply,
)
_TERMINAL_STEPS: dict[type[r.Receipt], tuple[TerminalStep, ...]] = route(
    successions.apply, *terminals.STEPS, signals.add_samples, signals.follow_session
)
_DISPATCH_STEPS = route(
    # What the receipt says of the state that the dispatch is leaving.
    asks.note_withdrawn,
    words.add,
    words.follow_delivery,
    reviews.follow_checks,
    reviews.follow_review,
    dispatches.follow_terminal,
    dispatches.follow_checks,
    dispatches.follow_attempt,
    # Its next state, and what follows from that.
    dispatches.change_state,
    forks.follow_fork,
    forks.follow_branch,
    loops.apply,
)
_LAST_STEPS = route(repairs.apply, repairs.drop_ended, asks.apply)


def check(fleet: Fleet, receipt: r.Receipt) -> None:
    """Raise IllegalTransition unless every table allows the receipt now."""
    dispatch = fleet.dispatches.get(receipt.dispatch_id or "")
    if terminal := _terminal_of(fleet, dispatch, receipt):
        PROCESS.check(terminal.process, receipt)
        if receipt.rotation_id:
            ROTATION.check(terminal.rotation.phase if terminal.rotation else Phase.NONE, receipt)
    if not isinstance(receipt, r.LedgerDamageAccepted):  # That one is about all of them.
        DISPATCH.check(dispatch.state if dispatch else None, receipt)
    landings.check(fleet, receipt)
    if isinstance(receipt, r.TerminalEnding | r.TerminalCrashed) and receipt.reason not in AGENT_ENDS:
        raise IllegalTransition(f"nothing says what follows {receipt}")


def apply(fleet: Fleet, receipt: r.Receipt, at: float, utc: float | None = None) -> None:
    """Change the fleet by one receipt. `at` is on the steady clock, which in a replay is UTC."""
    fleet.seq += 1
    kind, utc = type(receipt), at if utc is None else utc
    dispatch = fleet.dispatches.get(receipt.dispatch_id or "")
    if dispatch and type(receipt) is r.DispatchAssigned:
        terminals.open_for_child(fleet, dispatch, receipt)
    terminal = _terminal_of(fleet, dispatch, receipt)
    for step in _FLEET_STEPS[kind]:
        step(fleet, dispatch, terminal, receipt, at)
    if isinstance(receipt, r.Metered):
        spend.add(fleet, dispatch, terminal, receipt, at, utc)
    if terminal:
        for terminal_step in _TERMINAL_STEPS[kind]:
            terminal_step(fleet, terminal, receipt, at)
        if type(receipt) is r.TerminalLimited:
            terminal.limited_until_utc = utc + receipt.retry_in_seconds
    if dispatch and kind not in _SPECS:
        for dispatch_step in _DISPATCH_STEPS[kind]:
            dispatch_step(fleet, dispatch, terminal, receipt, at)
    for step in _LAST_STEPS[kind]:
        step(fleet, dispatch, terminal, receipt, at)
    if fleet.answered_holds:
        asks.drop_settled_holds(fleet)


def _terminal_of(fleet: Fleet, dispatch: Dispatch | None, receipt: r.Receipt) -> Terminal | None:
    """Return the terminal that the receipt changes, which is not always the one that it names."""
    if type(receipt) in _SPECS:
        return None  # It only prefers that one.
    if dispatch and dispatch.report and isinstance(receipt, r.DispatchEnded):
        return None  # The terminal took this result in with the report, and has gone on since.
    return fleet.terminals.get(receipt.terminal or "")
