"""A user's Stop hook that is never satisfied. Claude Code overrides one, but Codex and Gemini do not."""

from vnxd.core.decision import Decision
from vnxd.core.model.readings import Activity
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause

MAX_SEND_BACKS = 10
"""Claude Code's own limit is lower, and so comes first."""


def end_endless_turn(decision: Decision, terminal: Terminal) -> None:
    """End a worker that only talks while a hook keeps sending it back, and so hold its dispatch."""
    state, reading = decision.state, decision.state.reading(terminal)
    if not reading or not terminal.ready or reading.activity is not Activity.BUSY:
        return
    watched = state.policy.loop_repeats and not state.policy_of(terminal).is_personal
    if watched and reading.send_backs >= MAX_SEND_BACKS:
        detail = (
            f"a Stop hook of yours sent the agent back {MAX_SEND_BACKS} times in a row, with no tool call; "
            "mend what the hook asks for, or have it pass when `stop_hook_active` is true"
        )
        decision.end_agent(terminal, Cause.LOOP, detail)
