"""Getting a prompt to the agent exactly once."""

import re

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings, workspace
from vnxd.core.effects import Deliver, ForkNotice
from vnxd.core.forks import budget
from vnxd.core.inputs import Delivered
from vnxd.core.lifecycle import DispatchState, Process
from vnxd.core.model.fleet import Dispatch, Prompt, Purpose, Terminal
from vnxd.core.model.state import Delivery, State
from vnxd.core.model.values import Reason
from vnxd.core.rotation import handover
from vnxd.core.terminal import process

MAX_SUBMISSIONS = 3
RETRY_SECONDS = 1.0
SETTLE_SECONDS = 3.0
"""How long an agent must sit idle after a restart before a missing acknowledgement is believed."""


def deliver(decision: Decision, terminal: Terminal) -> None:
    state, prompt, now = decision.state, terminal.prompt, decision.now.steady
    live, reading = state.live(terminal), state.reading(terminal)
    if not prompt or not reading or terminal.process is not Process.READY or state.acknowledged(terminal):
        return
    if workspace.unprepared(state, terminal):
        return
    if not live.delivery or live.delivery.ref != prompt.ref:
        inherited = prompt.ref <= state.started_seq
        live.delivery = Delivery(ref=prompt.ref, touched=inherited, next_at=now + inherited * SETTLE_SECONDS)
    delivery, last = live.delivery, live.delivery.last
    if delivery.in_flight or reading.over:
        return
    if last and last.result == "unwritable" and last.reason and (dispatch := state.dispatch(terminal)):
        endings.fail(decision, dispatch, last.reason)
        return
    if last and last.result in ("gone", "unresponsive"):
        _give_up(decision, terminal, prompt, delivery)
        return
    if not delivery.touched and _take_back(decision, terminal, last):
        return
    settled_at = live.progress_at + delivery.touched * SETTLE_SECONDS
    if not state.idle(terminal) or not decision.due_or_wake(max(delivery.next_at, settled_at)):
        return
    if last and last.result == "submitted":
        delivery.last = None
        decision.record(r.DeliveryUnconfirmed(**decision.about(terminal), reason=prompt.purpose.value))
    elif delivery.submissions >= MAX_SUBMISSIONS:
        _give_up(decision, terminal, prompt, delivery)
    else:
        delivery.in_flight = True
        # Once Enter has been pressed, or the evidence is damaged, a second paste might run it twice.
        may_paste = not delivery.submissions and not (delivery.touched and reading.blind)
        decision.effects.append(_order(state, terminal, prompt, may_paste))


def note(decision: Decision, delivered: Delivered) -> None:
    delivery = decision.state.live(decision.fleet.terminals[delivered.terminal]).delivery
    if not delivery or delivery.ref != delivered.ref:
        return  # The prompt was acknowledged or withdrawn meanwhile.
    submitted = delivered.result == "submitted"
    delivery.in_flight, delivery.last = False, delivered
    delivery.touched |= delivered.pasted
    delivery.submissions += submitted
    wait = decision.state.policy.limits.acknowledge_seconds if submitted else RETRY_SECONDS
    delivery.next_at = decision.now.steady + wait


def _take_back(decision: Decision, terminal: Terminal, last: Delivered | None) -> bool:
    """A dispatch of which nothing was pasted need not wait for a terminal that a person has taken."""
    dispatch = decision.state.dispatch(terminal)
    reason = terminal.block.reason if terminal.block else last.reason if last else None
    if not reason or not dispatch or dispatch.state is not DispatchState.DELIVERING:
        return False
    if dispatch.spec.lane != "session":
        return False  # The window would close with it, before anyone could answer.
    decision.state.live(terminal).obstructed_until = decision.now.steady + SETTLE_SECONDS
    decision.record(
        r.DispatchRequeued(**decision.metered(terminal), reason=reason.code, detail=reason.detail)
    )
    return True


def _give_up(decision: Decision, terminal: Terminal, prompt: Prompt, delivery: Delivery) -> None:
    """End the process: only then is it certain that the prompt will not be taken late."""
    screen = f"\n{delivery.last.reason.detail}" if delivery.last and delivery.last.reason else ""
    if prompt.purpose is Purpose.CLEAR:
        decision.record(r.TerminalEnding(**decision.about(terminal), reason="clear_unconfirmed"))
    elif delivery.last and delivery.last.result == "gone":
        detail = "a prompt left the input box, but no hook or transcript shows it"
        process.crash(decision, terminal, Reason("delivery_unknown", detail + screen))
    else:
        process.crash(decision, terminal, Reason("unresponsive", f"the agent did not take a prompt{screen}"))


def _references(dispatch: Dispatch) -> str:
    """The files that a VNX dispatch points to, as `[[@path]]`, in its `Workflow` and `Context` headers."""
    headers = (str(dispatch.spec.metadata.get(key, "")) for key in ("workflow", "context"))
    return ", ".join(path for header in headers for path in re.findall(r"\[\[@([^\]]+)\]\]", header))


def _notice(state: State, branch: Dispatch) -> ForkNotice:
    plan, fork = budget.fork_of(state, branch)
    check, begun = state.policy.checks.get(plan.metric), branch.started_at is not None
    return ForkNotice(
        fork_id=branch.fork_id or "",
        command=check.command if check else plan.metric,
        goal=plan.goal,
        best=fork.best,
        own=fork.standings.get(branch.id) if begun else None,
        try_different=plan.try_different and bool(fork.round) and not begun,
    )


def _order(state: State, terminal: Terminal, prompt: Prompt, may_paste: bool) -> Deliver:
    dispatch, rotation = state.dispatch(terminal), terminal.rotation
    continuing = dispatch is not None and (
        dispatch.started_at is not None or bool(dispatch.spec.handover_path and dispatch.handover_path)
    )
    path = terminal.background_path
    if dispatch and (continuing or dispatch.spec.fresh or dispatch.attempt > 1):
        path = dispatch.handover_path
    given = terminal.session is not None and path == terminal.session.handover_path
    opens = prompt.purpose in (Purpose.DISPATCH, Purpose.BOOTSTRAP)
    if given or not opens:
        path = None
    validating = rotation is not None and prompt.purpose is Purpose.BOOTSTRAP
    return Deliver(
        terminal=terminal.name,
        launch=terminal.launch,
        ref=prompt.ref,
        purpose=prompt.purpose,
        may_paste=may_paste,
        dispatch_id=terminal.dispatch_id,
        role=dispatch.spec.role if dispatch else None,
        attempt=dispatch.attempt if dispatch else 1,
        continuing=continuing,
        from_host=dispatch.spec.from_host if dispatch else None,
        handover_path=path,
        digest=tuple(state.fleet.recent) if path else (),
        rules=opens and not (terminal.session and terminal.session.has_rules),
        token=rotation.token if rotation else None,
        question=state.policy.validation.prompt if validating and rotation and not rotation.token else None,
        predecessors=tuple(dispatch.after) if dispatch else (),
        references=_references(dispatch) if dispatch else "",
        message=dispatch.message if dispatch else None,
        branch=terminal.checked_out.branch if terminal.checked_out else None,
        failing=dispatch.failing if dispatch else (),
        notice=_notice(state, dispatch) if dispatch and dispatch.fork_id else None,
        request=handover.request(state, terminal, rotation) if rotation else None,
    )
