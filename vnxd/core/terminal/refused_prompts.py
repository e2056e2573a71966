"""Prompts that a hook of the user's keeps from the model: each is sent again, and in the end given up."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.lifecycle import DispatchState
from vnxd.core.model.terminal import Purpose, Terminal
from vnxd.core.reasons import Cause

FIRST_RETRY_SECONDS = 2
MAX_RETRY_SECONDS = 900


def follow(decision: Decision, terminal: Terminal) -> None:
    """Record a refusal of the present prompt, and hold the dispatch of one that is given up.

    A rotation goes on without a prompt that is given up, which its own rules see to.
    """
    state, prompt = decision.state, terminal.prompt
    reading, dispatch = state.reading(terminal), state.dispatch(terminal)
    if not prompt or not reading or not terminal.ready:
        return
    refused, personal = reading.refused_prompt, state.policy_of(terminal).is_personal
    if refused and refused.ref == prompt.ref:
        count = prompt.refusals.count + 1 if prompt.refusals else 1
        # Nothing else would bring a person's session its handover.
        endless = prompt.purpose is Purpose.BOOTSTRAP and not terminal.rotation
        delay = min(FIRST_RETRY_SECONDS * 3 ** min(count - 1, 20), MAX_RETRY_SECONDS)
        decision.record(
            r.PromptRefused(
                **decision.about(terminal),
                reason=Cause.PROMPT_REFUSED,
                detail=f"a hook refused the {prompt.purpose} prompt: {refused.reason}",
                purpose=prompt.purpose.value,
                refusals=count,
                retry_in_seconds=delay if endless or count < state.policy.limits.prompt_refusals else None,
            )
        )
        return
    if not dispatch or not prompt.refusals or prompt.purpose in (Purpose.HANDOVER, Purpose.BOOTSTRAP):
        return
    # A task left in the conversation would be given twice, or be carried out although it is held.
    replace_session = bool(refused and refused.kept) and prompt.purpose is Purpose.DISPATCH and not personal
    if why := terminal.given_up_prompt():
        if replace_session:
            decision.end_agent(terminal, why.code, why.detail)
        else:
            decision.hold(terminal, why)
    elif replace_session and dispatch.state is not DispatchState.RUNNING:
        decision.end_agent(terminal, Cause.FRESH, "its conversation holds a prompt that was refused")
