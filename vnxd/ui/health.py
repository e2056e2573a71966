"""Whether the fleet is healthy, in one line, and the figures that concern all of it."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile

from rich.text import Text

from vnxd.client.status import StatusReport
from vnxd.core.model.status import BudgetStatus, TerminalStatus
from vnxd.core.notation import format_duration
from vnxd.core.reasons import FOR_A_PERSON, WaitCode
from vnxd.host import starting
from vnxd.host.text import one_line
from vnxd.ui import figures

NAMED = 3


def verdict(status: StatusReport) -> Text:
    """Say in one line whether the fleet is healthy.

    It begins with a sign and a word, which say as much as its colour does.
    """
    if (pct := status.daemon.starting_pct) is not None:
        return Text(f"! vnxd {starting.describe(pct)}", "bold yellow")
    if not status.daemon.running:
        return Text("✗ vnxd is not running: start it with `vnxd start`", "bold red")
    needs, hindrances = list(_needs(status)), list(_hindrances(status))
    if needs:
        return Text(f"✗ Needs you: {'; '.join(needs + hindrances)}", "bold red")
    if hindrances:
        return Text(f"! Held back: {'; '.join(hindrances)}", "bold yellow")
    counts = Counter(terminal.state for terminal in status.terminals)
    counts["queued"] = len(status.queue)
    counts["landing"] = len(status.landing.queue) if status.landing else 0
    tally = ", ".join(f"{count:,} {word}" for word, count in counts.most_common() if count)
    return Text(f"✓ Healthy: {tally or 'nothing to do'}", "bold green")


def reason_code(terminal: TerminalStatus) -> str | None:
    return terminal.reason.code if terminal.reason else None


def _are(names: list[str], what: str) -> Iterator[str]:
    if names:
        more = f" and {len(names) - NAMED:,} more" if names[NAMED:] else ""
        named = ", ".join(one_line(name, 30) for name in names[:NAMED])
        yield f"{named}{more} {'are' if names[1:] else 'is'} {what}"


def _needs(status: StatusReport) -> Iterator[str]:
    """Yield the problems that time alone will not mend."""
    terminals = status.terminals
    if status.daemon.write_error:
        yield "the ledger cannot be written"
    if status.budget and status.budget.exceeded:
        yield "today's budget is spent"
    for state in ("down", "waiting"):
        yield from _are([each.name for each in terminals if each.state == state], state)
    yield from _are([each.name for each in terminals if each.log_unreadable], "writing an unreadable log")
    yield from _are([f"the check {each.check}" for each in status.broken_checks], "broken")
    stuck = [each for each in status.queue if each.waiting_for.code in FOR_A_PERSON]
    yield from _are([each.dispatch_id for each in stuck if each.state == "held"], "held")
    yield from _are([each.dispatch_id for each in stuck if each.state != "held"], "unable to run")
    if landing := status.landing:
        yield from _are([each.landing_id for each in landing.queue if each.state == "held"], "unable to land")
        yield from (
            f"landing on {one_line(each.name, 40)} has stopped" for each in landing.branches if each.stopped
        )


def _hindrances(status: StatusReport) -> Iterator[str]:
    terminals = status.terminals
    if status.paused:
        yield "the fleet is paused"
    if (cluster := status.cluster) and (cluster.problem or cluster.troubles):
        yield f"the shared queue is {'out of reach' if cluster.problem else 'in trouble'}"
    yield from _are([each.name for each in terminals if each.paused], "paused")
    reserved = [each.dispatch_id for each in status.queue if each.waiting_for.code == WaitCode.QUOTA]
    yield from _are(reserved, "waiting for quota")
    limited = [each for each in terminals if each.state == "limited"]
    yield from _are([each.name for each in limited], "limited")
    yield from _are([each.name for each in terminals if reason_code(each) == "backoff"], "restarting")
    overfull = [each for each in terminals if each.band == "hard" and each.state != "rotating"]
    yield from _are([each.name for each in overfull], "past the hard limit")
    yield from _are([each.dispatch_id for each in status.changed_tests], "not verified")
    failed = list(takewhile(lambda each: each.state == "failed", reversed(status.recent)))
    if failed[1:]:
        yield f"the last {len(failed)} dispatches failed"
    elif failed:
        yield f"{one_line(failed[0].dispatch_id, 30)} failed"


def facts(status: StatusReport) -> Text:
    if not status.daemon.running:
        if not status.as_of:
            return Text()
        then = datetime.fromtimestamp(status.as_of, UTC).astimezone()
        return Text(f"This is how things stood at {then:%Y-%m-%d %H:%M:%S}")
    remaining = status.cooldown_remaining_seconds
    parts = [Text(f"cooldown: {format_duration(remaining)} left" if remaining else "cooldown: clear")]
    if budget := status.budget:
        parts.append(Text(f"today: {_today(budget)}", "bold red" if budget.exceeded else ""))
    if status.night_shift:
        parts.append(Text(f"night turns left: {status.night_shift.turns_left}"))
    if (cluster := status.cluster) and cluster.connected:
        parts.append(Text(f"hosts: {cluster.hosts_alive}, shared: {cluster.open:,}"))
    return Text(" · ").join([*parts, Text(f"pid {status.daemon.pid}", "dim")])


def _today(budget: BudgetStatus) -> str:
    most_tokens, most_usd, usd = budget.daily_tokens, budget.daily_usd, budget.day_cost_usd
    spent = figures.tokens(budget.day_tokens)
    spent += " tokens" if most_tokens is None else f" of {figures.tokens(most_tokens)} tokens"
    partial = bool(usd and budget.unpriced)
    cost = figures.dollars(usd, partial) if usd or budget.day_tokens else "$0.00"
    cost += "" if most_usd is None else f" of ${most_usd:,.2f}"
    return f"{spent}, {cost}" + " (some tokens unpriced)" * partial
