"""Getting a prompt to the agent exactly once."""

import re

from vnxd.core import children
from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.dispatch import endings, words, workspace
from vnxd.core.effects import Deliver, ReviewNotice
from vnxd.core.inputs import Delivered
from vnxd.core.landing import repair_work
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.state import Delivery, State
from vnxd.core.model.terminal import Prompt, Purpose, Terminal
from vnxd.core.reasons import Cause, Reason
from vnxd.core.rotation import handover
from vnxd.core.terminal import process

MAX_SUBMISSIONS = 3
RETRY_SECONDS = 1.0
SETTLE_SECONDS = 3.0
"""How long an agent must sit idle after a restart before a missing acknowledgement is believed."""


def deliver(decision: Decision, terminal: Terminal) -> None:
    """Send the terminal's prompt, try again while that is safe, and give up when it is not."""
    state, prompt, now = decision.state, terminal.prompt, decision.now.steady
    live, reading = state.live(terminal), state.reading(terminal)
    if not prompt or not reading or not terminal.ready or state.acknowledged(terminal):
        return
    if workspace.unprepared(state, terminal) or terminal.given_up_prompt():
        return
    if not live.delivery or live.delivery.ref != prompt.ref:
        inherited = prompt.ref <= state.started_seq
        retry_at = prompt.refusals.retry_at if prompt.refusals and not inherited else None
        next_at = retry_at or now + inherited * SETTLE_SECONDS
        live.delivery = Delivery(ref=prompt.ref, touched=inherited, next_at=next_at)
    delivery, last = live.delivery, live.delivery.last
    if delivery.in_flight or reading.over:
        return
    if last and last.result == "unwritable" and (dispatch := state.dispatch(terminal)):
        endings.fail(decision, dispatch, Reason(Cause.INSTRUCTION_MISSING, last.detail))
        return
    if last and last.result in ("gone", "unresponsive"):
        _give_up(decision, terminal, prompt, last)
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
        _give_up(decision, terminal, prompt, last)
    else:
        delivery.in_flight = True
        # Once Enter has been pressed, or the evidence is damaged, a second paste might run it twice.
        may_paste = not delivery.submissions and not (delivery.touched and reading.blind)
        decision.effects.append(_effect(state, terminal, prompt, may_paste))


def note(decision: Decision, delivered: Delivered) -> None:
    """Take in how far a try at a delivery got."""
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
    """Queue again a dispatch of which nothing was pasted, if a person has taken its terminal."""
    dispatch = decision.state.dispatch(terminal)
    reason = terminal.block.reason if terminal.block else last.obstacle if last else None
    if not reason or not dispatch or dispatch.state is not DispatchState.DELIVERING:
        return False
    if dispatch.spec.lane != "session":
        return False  # The window would close with it, before anyone could answer.
    decision.state.live(terminal).obstructed_until = decision.now.steady + SETTLE_SECONDS
    decision.requeue(terminal, reason)
    return True


def _give_up(decision: Decision, terminal: Terminal, prompt: Prompt, last: Delivered | None) -> None:
    """End the process: only then is it certain that the prompt will not be taken late."""
    screen = f"\n{last.detail}" if last and last.detail else ""
    if prompt.purpose is Purpose.CLEAR:
        decision.end_agent(terminal, Cause.CLEAR_UNCONFIRMED)
    elif last and last.result == "gone":
        detail = f"a prompt left the input box, but no hook or transcript shows it{screen}"
        process.crash(decision, terminal, Reason(Cause.DELIVERY_UNKNOWN, detail))
    else:
        process.crash(
            decision, terminal, Reason(Cause.UNRESPONSIVE, f"the agent did not take a prompt{screen}")
        )


def _references(dispatch: Dispatch) -> str:
    """List the files that a VNX dispatch points to, as `[[@path]]`, in `Workflow` and `Context`."""
    headers = (str(dispatch.spec.metadata.get(key, "")) for key in ("workflow", "context"))
    return ", ".join(path for header in headers for path in re.findall(r"\[\[@([^\]]{1,1000}+)\]\]", header))


def _effect(state: State, terminal: Terminal, prompt: Prompt, may_paste: bool) -> Deliver:
    """Gather all that the prompt's template needs."""
    dispatch, rotation, session = state.dispatch(terminal), terminal.rotation, terminal.session
    path, continuing = terminal.undelivered_handover, False
    if dispatch:
        attempt = dispatch.attempt
        continuing = attempt.started or bool(dispatch.spec.handover_path and attempt.handover_path)
        path = attempt.handover_path if continuing or dispatch.spec.fresh or attempt.number > 1 else path
    opens = prompt.purpose in (Purpose.DISPATCH, Purpose.BOOTSTRAP)
    if not opens or (session and path == session.handover_path):
        path = None
    asks_question = rotation and not rotation.token and prompt.purpose is Purpose.BOOTSTRAP
    child, added = children.rules_for(dispatch), words.for_prompt(state, terminal, prompt.purpose)
    review = dispatch.review if dispatch else None
    check = state.policy.checks.get(review.check) if review else None
    return Deliver(
        terminal=terminal.name,
        launch=terminal.launch,
        ref=prompt.ref,
        purpose=prompt.purpose,
        may_paste=may_paste,
        dispatch_id=terminal.dispatch_id,
        role=dispatch.spec.role if dispatch else None,
        attempt=dispatch.attempt.number if dispatch else 1,
        continuing=continuing,
        from_host=dispatch.spec.from_host if dispatch else None,
        handover_path=path,
        whole_handover=continuing or state.policy_of(terminal).is_personal,
        digest=tuple(state.fleet.recent) if path and not review else (),
        rules=opens and not (session and session.has_rules),
        token=rotation.token if rotation else None,
        question=state.policy.validation.prompt if asks_question else None,
        predecessors=tuple(dispatch.after) if dispatch else (),
        references=_references(dispatch) if dispatch else "",
        words=added,
        pastes_words=prompt.pastes_words,
        message="\n\n".join(each.text for each in added if each.kind == "release") or None,
        branch=terminal.checked_out.branch if terminal.checked_out else None,
        failing=dispatch.failing if dispatch else (),
        merge=terminal.checked_out.merge if terminal.checked_out else None,
        repair=repair_work.notice(state, dispatch),
        merge_refusal=dispatch.merge_refusal if dispatch else None,
        notice=child.notice(state, dispatch) if child and dispatch else None,
        night_turn=state.fleet.night_shift.turn if prompt.purpose is Purpose.NIGHT_SHIFT else None,
        review=ReviewNotice(check.prompt if check else None) if review else None,
        request=handover.request(state, terminal, rotation) if rotation else None,
    )
