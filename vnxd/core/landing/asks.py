"""Answering the ask that a held landing is."""

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.landing import commands, repairs
from vnxd.core.model.inbox import Ask


def answer(decision: Decision, ask: Ask, *, allow: bool, words: str) -> str | None:
    """Queue the landing again, give the words to another repair, or withdraw it. Or say why not."""
    landing = next(each for each in decision.fleet.merge_queue.landings.values() if each.ask_id == ask.ask_id)
    if words and not (allow and repairs.has_failed(landing)):
        hint = f"; to have the work changed, run `vnxd retry {landing.id}`" if landing.dispatch_id else ""
        return f"cannot answer {ask.ask_id} with words: no agent is at work on it{hint}"
    if words:
        repairs.release(decision, landing, words, done=False)
    elif allow:
        commands.land(decision, [replace(landing.spec, approved=True, actor=None)])
    elif refusal := commands.withdraw(decision, landing):
        return refusal
    # This comes last, so that a kill in between cannot leave an answer without its effect.
    decision.record(
        r.AskAnswered(
            dispatch_id=ask.dispatch_id,
            ask_id=ask.ask_id,
            kind=ask.kind,
            via="command",
            allow=allow,
            detail="yes" if allow else "no",
        )
    )
    return None
