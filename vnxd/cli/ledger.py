"""The `vnxd ledger` command."""

import fnmatch
import itertools
import sys
import time
from collections.abc import Iterable

import click

from vnxd.cli import suggestions
from vnxd.cli.id_argument import resolve_all
from vnxd.cli.options import find_home, json_option, locating, print_json, say
from vnxd.cli.terminal_argument import ANY_TERMINAL
from vnxd.client.shared_queue import MirrorReader
from vnxd.core.errors import VnxdError
from vnxd.host import lock
from vnxd.host.paths import Home
from vnxd.ledger import store
from vnxd.ledger.reader import Reader, Row

FOLLOW_SECONDS = 0.1


@click.group()
@locating
def ledger() -> None:
    """Read and check the receipt ledger.

    \b
    Example:
      vnxd ledger tail -f
    """


def _home_with_ledger() -> Home:
    home = find_home()
    if not home.ledger.exists() and not home.ledger.with_name("head.json").exists():
        raise VnxdError(f"there is no ledger at {home.ledger} yet; `vnxd start` begins one")
    return home


@ledger.command()
@click.option(
    "--lines", "-n", default=20, type=click.IntRange(0), show_default=True, help="How many to show."
)
@click.option("--follow", "-f", is_flag=True, help="Go on printing receipts as they are written.")
@click.option("--terminal", "-t", "terminals", type=ANY_TERMINAL, multiple=True, help="Only this terminal's.")
@click.option(
    "--dispatch",
    "-d",
    "ids",
    metavar="ID",
    multiple=True,
    callback=resolve_all,
    shell_complete=suggestions.dispatches(),
    help="Only this dispatch's.",
)
@click.option(
    "--event",
    "--type",
    "-e",
    "events",
    metavar="TYPE",
    multiple=True,
    help="Only this type, or all that begin so; `*` matches anything.",
)
@click.option("--all", "everywhere", is_flag=True, help="Those of every host in the cluster.")
@json_option
@locating
def tail(
    lines: int,
    follow: bool,
    terminals: tuple[str, ...],
    ids: tuple[str, ...],
    events: tuple[str, ...],
    everywhere: bool,
    as_json: bool,
) -> None:
    """Print the latest receipts, readably, or with --json as they are stored.

    \b
    Example:
      vnxd ledger tail -f --event rotation --terminal T2
    """
    from rich.console import Console

    from vnxd.ui.receipts import line

    def wanted(entry: tuple[bytes, Row]) -> bool:
        row = entry[1]
        return (
            (not terminals or row.get("terminal") in terminals)
            and (not ids or row.get("dispatch_id") in ids)
            and (not events or any(fnmatch.fnmatch(row["event_type"], f"{each}*") for each in events))
        )

    def show(entries: Iterable[tuple[bytes, Row]]) -> None:
        for stored, row in entries:
            if as_json:
                click.echo(stored)
            else:
                console.print(line(row, with_host=everywhere), soft_wrap=True)

    console, home = Console(), find_home() if follow or everywhere else _home_with_ledger()
    reader = MirrorReader(home) if everywhere else Reader(home.ledger)
    latest = list(itertools.islice(filter(wanted, reader.backwards()), lines))
    show(reversed(latest))
    if lines and not latest and not follow:
        say("No receipt matches.")
    try:
        while follow:
            show(filter(wanted, reader.new()))
            time.sleep(FOLLOW_SECONDS)
    except KeyboardInterrupt:
        return


@ledger.command()
@json_option
@locating
def verify(as_json: bool) -> None:
    """Check every line and every link of the chain, and name the first that is bad.

    \b
    Example:
      vnxd ledger verify
    """
    walk = store.verify(_home_with_ledger().ledger)
    first = walk.damage[0] if walk.damage else None
    if as_json:
        print_json(
            {
                "ok": not first,
                "receipts": walk.position.seq,
                "last_hash": walk.position.hash,
                "first_bad_line": first and first.line,
                "problem": first and first.problem,
                "accepted_lines": [each.line for each in walk.accepted],
                "torn_tail": bool(walk.torn),
            }
        )
    elif first:
        click.echo(f"The ledger is damaged at {first}.")
    else:
        click.echo(f"The ledger is sound: {walk.position.seq} receipts, ending in {walk.position.hash[:16]}.")
        for each in walk.accepted:
            click.echo(f"Damage that a person accepted: {each}.")
        if walk.torn:
            click.echo(f"Line {walk.torn[0][0]} is an unfinished write, which the next start closes off.")
    sys.exit(1 if first else 0)


@ledger.command()
@locating
def accept() -> None:
    """Go on past damage to the ledger. No line is changed or removed.

    It appends a receipt that names the bad lines. Since any receipt may be missing, the next start
    replaces the agents, and every unfinished dispatch is held until you release or cancel it.

    \b
    Example:
      vnxd ledger accept && vnxd start
    """
    from vnxd.client.person_only import require_person
    from vnxd.core.permissions import Action

    require_person(home := _home_with_ledger(), Action.ACCEPT_DAMAGE)
    with lock.exclusive(home):
        if not store.verify(home.ledger).damage:
            say("The ledger is sound; there is nothing to accept.")
            return
        opened = store.Ledger(home.ledger, time.time(), accept_damage=True)
        opened.flush()
        opened.close()
    for each in opened.damage:
        say(f"Accepted the damage at {each}.")
    for dispatch_id in opened.fleet.dispatches:
        say(f"Held: {dispatch_id}")
    recorded = {row.get("dispatch_id") for _, row in Reader(home.ledger).backwards(b'"dispatch_queued"')}
    for directory in sorted(home.dispatches.glob("*/")):
        own = home.instruction(directory.name).exists() and not home.shared(directory.name).exists()
        if own and directory.name not in recorded:
            say(f"Lost from the ledger; add it again if it has not run: {home.instruction(directory.name)}")
