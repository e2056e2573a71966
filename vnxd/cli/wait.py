"""The `vnxd wait` command."""

import sys

import click

from vnxd.cli import suggestions
from vnxd.cli.options import DURATION, find_home, json_option, locating, print_json, say
from vnxd.client import batch
from vnxd.client.wait import wait_for
from vnxd.client.waiter import Waiter
from vnxd.host.text import one_line, visible
from vnxd.insight.story import caveats, whereabouts
from vnxd.ledger.reader import Row

MAX_SUCCESSES_SHOWN = 100
EXIT_CODES = {"completed": 0, "held": 4, "failed": 1, "cancelled": 1, "rejected": 1}


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=suggestions.dispatches())
@click.option("--timeout", type=DURATION, help="Give up after this long, with exit status 124.")
@click.option("--from-now", is_flag=True, help="With no id, leave out what ended before this call.")
@click.option("--allow-check-errors", is_flag=True, help="Exit with 0 even if a check could not run.")
@json_option
@locating
def wait(
    ids: tuple[str, ...], timeout: float | None, from_now: bool, allow_check_errors: bool, as_json: bool
) -> None:
    """Wait for dispatches to end, or with no id for the queue to drain.

    With no id it answers for all work since the queue was last empty, also what has already ended.

    Exits with 0 if all completed; 1 if one failed, was cancelled, was rejected, has a check that could
    not run or passes only with its changes to protected tests; 4 if one is held;
    3 if the daemon is not running; and 124 at the timeout.

    \b
    Example:
      vnxd wait "$(vnxd add 'Fix the login test')" --timeout 1h
    """
    home = find_home()
    waiter, over = wait_for(home, ids, timeout, say, from_now=from_now)
    ended = {name: found for name, found in waiter.states.items() if found[0] != "open"}
    if as_json:
        print_json(
            [{"dispatch_id": name, "state": state, "receipt": row} for name, (state, row) in ended.items()]
        )
    elif len(ids) == 1 and ended and (message := waiter.result(ids[0])):
        click.echo(visible(message).rstrip())
    _describe(waiter, ended)
    codes = {EXIT_CODES.get(state, 1) for state, _ in ended.values()}
    unchecked = any(state == "completed" and row.get("check_errors") for state, row in ended.values())
    if unchecked and not allow_check_errors:
        say("That is no success, as a check could not run. Mend the check, or pass --allow-check-errors.")
        codes.add(1)
    if any(state == "completed" and row.get("changed_tests") for state, row in ended.values()):
        say("That is no success until you have looked at the changed tests.")
        codes.add(1)
    if over and (ids or not from_now):
        batch.note_reported(home, waiter.seq, ids)
    sys.exit(124 if not over else 1 if 1 in codes else max(codes, default=0))


def _describe(waiter: Waiter, ended: dict[str, tuple[str, Row]]) -> None:
    """Say how each dispatch ended. Of many plain successes, only the last are named."""
    plain = [name for name, (state, row) in ended.items() if state == "completed" and not caveats(row)]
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
        for line in (*caveats(row), *reasons, *whereabouts(row, completed=state == "completed")):
            say(f"  {visible(line)}")
