"""The `vnxd list` command."""

from datetime import datetime

import click
import msgspec

from vnxd.cli.options import find_home, json_option, locating, say
from vnxd.cli.progress import progress
from vnxd.cli.since import since_option
from vnxd.client import intake, listing
from vnxd.host import lock

FIRST_SCREEN_ROWS = 15
_NEED_THE_DAEMON = (listing.Section.RUNNING, listing.Section.LANDING, listing.Section.QUEUED)


def _states(ctx: click.Context, _: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """Take each state in any case, and several with commas between them."""
    names = (name.strip().lower() for each in given for name in each.split(","))
    states = [name.replace("_", "-").replace(" ", "-") for name in names]
    if not ctx.resilient_parsing and (refusal := listing.unknown_state(states)):
        raise click.BadParameter(refusal)
    return states


@click.command("list")
@since_option("Leave out what had finished by then: a duration back from now, or a local date.")
@click.option(
    "--state",
    "states",
    metavar="STATE",
    multiple=True,
    callback=_states,
    shell_complete=lambda _ctx, _parameter, begun: [it for it in listing.STATES if it.startswith(begun)],
    help="Only these: needs-you, landed, ready, failed, unchanged, running, queued, or any other state.",
)
@click.option("--search", default="", metavar="WORDS", help="Only those with these in their id or title.")
@click.option("--all", "everything", is_flag=True, help=f"Go past the newest {listing.PAGE:,}.")
@json_option
@locating
def list_(since: datetime | None, states: list[str], search: str, everything: bool, as_json: bool) -> None:
    """List what needs you, what has landed, and what has failed.

    It needs no daemon.

    \b
    Examples:
      vnxd list --since 12h
      vnxd list --state failed --json
    """
    home, limit = find_home(), None if everything else listing.PAGE
    files = intake.await_all(home)
    with progress("Indexing the ledger") as indexed:
        found = listing.overview(
            home, states=states, since=since, search=search, limit=limit, progress=indexed
        )
    narrowed = bool(since or states or search)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(found.dispatches)))
        if found.unlisted or found.older != 0:
            say("Some dispatches are left out; give --all for every one.")
    elif found.dispatches:
        from rich.console import Console

        from vnxd.ui.listing import render

        console, rows = Console(), None if narrowed or everything else FIRST_SCREEN_ROWS
        console.print(render(found, console.width, rows), crop=False)
    elif not files:
        say("No dispatch matches." if narrowed else 'There are no dispatches yet; try `vnxd add "A task"`.')
    if files:
        say(f"Not listed yet: {files:,} file{'s' * (files > 1)} in the queue.")
    if (files or any(each.section in _NEED_THE_DAEMON for each in found.dispatches)) and not lock.holder(
        home
    ):
        say("The daemon is not running, so nothing moves on until `vnxd start`.")
