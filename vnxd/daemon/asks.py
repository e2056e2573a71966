"""The daemon's side of `vnxd answer`, which tells what came of the answer."""

import anyio

from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.asks.answering import outcome
from vnxd.core.decision import Decision
from vnxd.core.model.actor import Actor
from vnxd.daemon.loop import Loop
from vnxd.daemon.membership import Membership
from vnxd.host.replies import Answered, Found
from vnxd.host.requests import AnswerAsk, LookUp

PATIENCE_SECONDS = 3.0
_POLL_SECONDS = 0.05


async def answer(loop: Loop, membership: Membership, request: AnswerAsk, actor: Actor) -> Answered:
    """Record the answer. If an agent waits for it, wait a moment to see whether it came first."""
    decision = await loop.submit(inputs.Answered(request.target, request.choice, request.message, actor))
    if decision.refusal:
        return Answered(await _on_another_host(loop, membership, request.target) or decision.refusal)
    said = next(each for each in decision.receipts if isinstance(each, r.AskAnswered))
    fleet = loop.state.fleet
    terminal = fleet.terminals.get(said.terminal or "")
    if not terminal or said.ask_id not in terminal.asks:
        return Answered(None, said.ask_id, _effect_on_dispatch(decision, said))
    with anyio.move_on_after(PATIENCE_SECONDS):
        while said.ask_id in terminal.asks:  # noqa: ASYNC110
            await anyio.sleep(_POLL_SECONDS)
    if isinstance(fleet.settled_asks.get(said.ask_id), r.AskClosed):
        return Answered(f"the answer to {said.ask_id} did not reach its agent: {outcome(fleet, said.ask_id)}")
    effect = "vnxd is passing it on to" if said.ask_id in terminal.asks else "it has reached"
    return Answered(None, said.ask_id, f"{effect} {terminal.name}'s agent")


async def _on_another_host(loop: Loop, membership: Membership, target: str) -> str | None:
    """Say where to answer, if the target is a shared dispatch that another host holds."""
    if target in loop.state.fleet.dispatches:
        return None
    found = await membership.answer(LookUp(target))
    shared = found.shared if isinstance(found, Found) else None
    if not shared or not shared.host or shared.receipt:
        return None
    words = f", or here `vnxd release {target} -m TEXT`, which grants nothing" * (shared.state == "held")
    return f"cannot answer {target} here: it is on {shared.host}; run `vnxd asks` there{words}"


def _effect_on_dispatch(decision: Decision, said: r.AskAnswered) -> str:
    dispatch = decision.fleet.dispatches.get(said.dispatch_id or "")
    if said.kind == "landing":
        return "the landing is queued again" if said.allow else "the landing is withdrawn"
    if said.kind == "held" and not said.allow:
        return f"{said.dispatch_id} is cancelled"
    if dispatch and dispatch.held:
        return f"{dispatch.id} is still held; see `vnxd asks`"
    return f"{said.dispatch_id} goes on"
