"""An agent CLI that does not run for a while, as when an update replaces it."""

from vnxd.core import receipts as r
from vnxd.core.decision import Decision
from vnxd.core.effects import ProbeCli
from vnxd.core.lifecycle import Process
from vnxd.core.model.terminal import Terminal
from vnxd.core.reasons import Cause, Recovery


def waits(decision: Decision, terminal: Terminal) -> bool:
    """Return whether an ending terminal still waits for its CLI. After `limits.start` it goes down."""
    if not terminal.ending or terminal.ending.code is not Cause.CLI_UNAVAILABLE or decision.state.stopping:
        return False
    if decision.run_job(ProbeCli(terminal.name, terminal.launch)):
        return False
    if decision.overdue_or_wake(terminal.launched_at, decision.state.policy.limits.start_seconds):
        decision.end_agent(terminal, Cause.CLI_MISSING, terminal.ending.detail)
    return True


def recover(decision: Decision, terminal: Terminal) -> None:
    """Reset a terminal that is down for want of its CLI, as soon as that runs again."""
    missing = (
        terminal.process is Process.DOWN and terminal.ending and terminal.ending.code is Cause.CLI_MISSING
    )
    if missing and decision.run_job(ProbeCli(terminal.name, terminal.launch)):
        decision.record(r.TerminalReset(terminal=terminal.name, reason=Recovery.CLI_BACK))
