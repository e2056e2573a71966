"""The `vnxd wait` command."""

import sys
from collections.abc import Iterator

import click

from vnxd.cli import suggestions
from vnxd.cli.options import DURATION, find_home, json_option, locating, print_json, say
from vnxd.client import batch
from vnxd.client.wait import wait_for
from vnxd.client.waiter import Waiter
from vnxd.core.receipts.dispatches import STRAY_WORK
from vnxd.host.text import one_line, visible
from vnxd.insight import landing
from vnxd.insight.story import caveats, whereabouts
from vnxd.ledger.reader import Row

MAX_SUCCESSES_SHOWN = 100
EXIT_CODES = {"completed": 0, "held": 4, "failed": 1, "cancelled": 1, "rejected": 1}
Ended = dict[str, tuple[str, Row]]


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=suggestions.dispatches())
@click.option("--timeout", type=DURATION, help="Give up after this long, with exit status 124.")
@click.option("--from-now", is_flag=True, help="With no id, leave out what ended before this call.")
@click.option("--allow-check-errors", is_flag=True, help="Exit with 0 even if a check could not run.")
@click.option("--allow-kept", is_flag=True, help="Exit with 0 even if some work is not on its branch.")
@json_option
@locating
def wait(
    ids: tuple[str, ...],
    timeout: float | None,
    from_now: bool,
    allow_check_errors: bool,
    allow_kept: bool,
    as_json: bool,
) -> None:
    """Wait for dispatches to end, or for the queue to drain.

    With no id it answers for all work since the queue was last empty, also what has already ended.
    Under land.auto it also waits for the work to land.

    Exits with 0 if all completed; 1 if one failed, was cancelled, was rejected, has a check that could
    not run, passes only with its changes to protected tests, left work off its branch or cannot land;
    4 if one is held; 3 if the daemon is not running; and 124 at the timeout.

    \b
    Example:
      vnxd wait "$(vnxd add 'Fix the login test')" --timeout 1h
    """
    home = find_home()
    waiter, over = wait_for(home, ids, timeout, say, from_now=from_now)
    ended = {name: found for name, found in waiter.states.items() if found[0] != "open"}
    landings = waiter.landings.statuses(ended)
    if as_json:
        print_json([_as_json(name, *found, landings.get(name, {})) for name, found in ended.items()])
    elif len(ids) == 1 and ended and (message := waiter.result(ids[0])):
        click.echo(visible(message).rstrip())
    _describe(waiter, ended, landings)
    completed = [row for state, row in ended.values() if state == "completed"]
    objections = [
        *_objections(completed, allow_check_errors=allow_check_errors, allow_kept=allow_kept),
        *(_landing_objections(waiter, ended, landings) if over else ()),
    ]
    for objection in objections:
        say(visible(objection))
    if over and (ids or not from_now):
        batch.note_reported(home, waiter.seq, ids)
    codes = {EXIT_CODES.get(state, 1) for state, _ in ended.values()}
    sys.exit(124 if not over else 1 if objections or 1 in codes else max(codes, default=0))


def _as_json(name: str, state: str, receipt: Row, status: Row) -> Row:
    return {"dispatch_id": name, "state": state, "receipt": receipt, "landing": status.get("landing")}


def _objections(completed: list[Row], *, allow_check_errors: bool, allow_kept: bool) -> Iterator[str]:
    """Yield each reason why these endings are no success, although their dispatches have completed."""
    if not allow_check_errors and any(row.get("check_errors") for row in completed):
        yield "That is no success, as a check could not run. Mend the check, or pass --allow-check-errors."
    if any(row.get("changed_tests") for row in completed):
        yield "That is no success until you have looked at the changed tests."
    if not allow_kept and any(it["kind"] in STRAY_WORK for row in completed for it in row.get("kept") or ()):
        yield "That is no success, as some work is not on its branch. Look at it, or pass --allow-kept."


def _landing_objections(waiter: Waiter, ended: Ended, landings: dict[str, Row]) -> Iterator[str]:
    if names := waiter.landings.unlanded(ended, landings):
        verb = "have" if names[1:] else "has"
        yield f"That is no success, as {one_line(', '.join(names), 200)} {verb} not landed."
    for branch in waiter.landings.unmoved:
        if branch.stopped:
            yield f"That is no success, as landing on {branch.name} has stopped: {branch.stopped.detail}"


def _describe(waiter: Waiter, ended: Ended, landings: dict[str, Row]) -> None:
    """Say how each dispatch ended, and how its landing stands. Of many successes, the last are named."""
    unlanded = dict.fromkeys(waiter.landings.unlanded(ended, landings))
    plain = [
        name
        for name, (state, row) in ended.items()
        if state == "completed" and not caveats(row) and name not in unlanded
    ]
    if unnamed := set(plain[:-MAX_SUCCESSES_SHOWN]):
        say(f"{len(unnamed):,} earlier dispatches completed; --json lists them.")
    explained: set[str] = set()
    for name, (state, row) in ended.items():
        if name in unnamed:
            continue
        detail = f": {one_line(row['detail'], 300)}" if row.get("detail") and state != "completed" else ""
        say(f"{name} {'cannot run' if row.get('code') not in (None, 'held') else state}{detail}")
        broken = set(row.get("check_errors", ()))
        reasons = (
            [one_line(each, 400) for each in waiter.check_errors(name, row)] if broken - explained else []
        )
        explained |= broken
        where = whereabouts(row | landings.get(name, {}), completed=state == "completed")
        for line in (*caveats(row), *reasons, *where):
            say(f"  {visible(line)}")
    for name in (each for each in unlanded if each not in ended):
        say(f"{visible(name)} has not landed")
        for line in landing.sentences(name, landings[name]):
            say(f"  {visible(line)}")
