"""The notes under the terminals in `status` and `top`: each says what is wrong, and what to do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vnxd.client.status import StatusReport
from vnxd.core.model.inbox import Ask
from vnxd.core.model.status import QueueEntry, TerminalStatus
from vnxd.core.notation import format_duration
from vnxd.host.replies import SharedDispatch
from vnxd.host.text import one_line, visible
from vnxd.ui.cells import STATES

_LOOP_STEPS = {
    "tell": "and gets a fresh session if a warning does not help",
    "rotate": "and is held if a fresh session does not help",
    "hold": "and is being held",
}


ASKS_SHOWN = 5
ASK_LINES = 8


class Note(NamedTuple):
    headline: str
    style: str = ""
    detail: str = ""
    is_screen: bool = False
    ask: Ask | None = None

    @property
    def gist(self) -> str:
        """Return the detail's last question, or else all of it.

        A dialog's detail is its whole screen, of which the question says most.
        """
        questions = [line for line in self.detail.split("\n") if line.rstrip(" │").endswith("?")]
        return questions[-1].strip(" │") if questions else self.detail


def _of_landing(status: StatusReport) -> Iterator[Note]:
    if not status.landing:
        return
    for branch in status.landing.branches:
        name = visible(branch.name)
        if branch.stopped:
            yield Note(f"Landing on {name} has stopped", "bold red", visible(branch.stopped.detail))
        if branch.publish_error:
            headline = f"Publishing {name} failed: `vnxd land --all` tries again"
            yield Note(headline, "yellow", visible(branch.publish_error))
    for check, count in status.landing.flaky_checks.items():
        times = "once" if count == 1 else f"{count} times"
        yield Note(f"The check {check} is flaky: it has failed and then passed on one tree {times}", "yellow")


def of_fleet(status: StatusReport) -> Iterator[Note]:
    if error := status.daemon.write_error:
        yield Note(f"The ledger cannot be written ({visible(error)}), so nothing moves", "bold red")
    if status.budget and (exceeded := status.budget.exceeded):
        yield Note("The fleet is stopped by its budget", "bold red", visible(exceeded.detail))
    cluster = status.cluster if status.daemon.running else None
    if cluster and cluster.problem:
        yield Note("The shared queue is out of reach; local work goes on", "yellow", visible(cluster.problem))
    for trouble in cluster.troubles if cluster else ():
        yield Note(visible(f"For the shared queue, vnxd {trouble}"), "yellow")
    for broken in status.broken_checks:
        headline = f"The check {broken.check} gives no verdict: mend it in vnxd.toml, and run `vnxd reload`"
        yield Note(headline, "bold red", visible(f"For {broken.dispatch_id}, {broken.detail}"))
    for work in status.changed_tests:
        name = visible(work.dispatch_id)
        headline = f"{name} passes only with its changes to protected tests: see `vnxd show {name}`"
        yield Note(headline, "yellow", visible(", ".join(work.paths)))
    yield from _of_landing(status)
    for rescue in status.rescued:
        where = visible(rescue.branch)
        yield Note(f"{rescue.terminal} had work that is on no dispatch's branch: see {where}", "yellow")
    if status.night_shift and status.night_shift.needs_restart:
        headline = "T0 was started without the night shift's permissions: run `vnxd restart T0`"
        yield Note(headline, "yellow")
    if status.paused:
        yield Note("The fleet is paused: run `vnxd resume`", "yellow")


def of_terminals(status: StatusReport, terminals: Sequence[TerminalStatus]) -> Iterator[Note]:
    """Yield each terminal's notes, with its agent's asks, and then the asks of work that is set aside."""
    for terminal in terminals:
        own = [each for each in status.asks if each.terminal == terminal.name and each.kind != "terminal"]
        asking = [each for each in own if not each.is_off_terminal]
        yield from (_of_ask(f"{terminal.name} is waiting for you", each) for each in asking)
        yield from of_terminal(terminal, explained=bool(asking))
    set_aside = [each for each in status.asks if each.is_off_terminal and each.reason != "hold"]
    for ask in set_aside[:ASKS_SHOWN]:
        yield _of_ask(f"{ask.dispatch_id or ask.ask_id} is {'parked' if ask.parked else 'held'}", ask)
    if more := len(set_aside[ASKS_SHOWN:]):
        yield Note(f"{more:,} more wait for you: see `vnxd asks`", "yellow")


def _of_ask(who: str, ask: Ask) -> Note:
    lines = ask.text.split("\n")
    shown = ["…", *lines[-ASK_LINES:]] if lines[ASK_LINES:] else lines
    detail = "\n".join([*shown, *(one_line(each, 200) for each in ask.numbered_options)])
    return Note(visible(f"{who}: run `{ask.command}`"), "yellow", visible(detail), ask=ask)


def of_terminal(terminal: TerminalStatus, *, explained: bool) -> Iterator[Note]:
    name, state = terminal.name, terminal.state
    reason = None if explained and state == "waiting" else terminal.reason
    retry = format_duration(terminal.retry_in_seconds or 0)
    headline = {
        "waiting": f"{name} is waiting for you: run `vnxd attach {name}`",
        "limited": f"{name} is limited by its provider, and tries again in {retry}",
        "down": f"{name} is down: run `vnxd restart {name}`, or it tries again in {retry}",
    }.get(state)
    if headline and reason and reason.code != "stopped":
        yield Note(
            headline, STATES[state], visible(reason.detail or reason.code), is_screen=state == "waiting"
        )
    elif reason and reason.detail:
        yield Note(f"{name}: {visible(reason.detail)}", "dim")
    if (terminal.context_used_pct or 0) > 100 and terminal.context_window_source == "setting":
        yield Note(f"{name} holds more than agent.context_window, so that setting is too low", "yellow")
    if loop := terminal.loop:
        headline = f"{terminal.dispatch_id} was found in a loop on {name}, {_LOOP_STEPS[loop.step]}"
        yield Note(visible(headline), "yellow", visible(loop.detail))
    if terminal.log_unreadable:
        yield Note(f"{name}'s log cannot be read, so its context is unknown: run `vnxd doctor`", "red")
    if terminal.paused:
        yield Note(f"{name} is paused: run `vnxd resume {name}`", "yellow")
    if terminal.arm == "control":
        yield Note(f"{name}'s session is a control, and is left to compact", "dim")
    if due := terminal.rotation_due:
        waits = f", but {due.waiting_for.detail}" if due.waiting_for else ""
        yield Note(visible(f"{name} is due for rotation{waits}"), "", visible(due.detail))


def of_rejected(status: StatusReport) -> Iterator[Note]:
    if rejected := status.rejected:
        named = ", ".join(rejected[:3]) + (f" and {len(rejected) - 3} more" if rejected[3:] else "")
        yield Note(f"Rejected: {visible(named)}; the reasons are in .vnxd/rejected", "yellow")


def queue_tally(queue: Sequence[QueueEntry | SharedDispatch]) -> str:
    counts = Counter(entry.state for entry in queue)
    return ", ".join(f"{count:,} {state}" for state, count in counts.items()) or "empty"
