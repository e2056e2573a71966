"""The `vnxd retry` command."""

import click

from vnxd.cli import suggestions
from vnxd.cli.id_argument import for_each, several_ids
from vnxd.cli.options import find_home, locating, say
from vnxd.client import steering


@click.command()
@several_ids(*suggestions.ENDED)
@click.option("--message", "-m", metavar="TEXT", help="The change that you want made to its work.")
@click.option(
    "--wait", "waits", is_flag=True, help="Unless one is refused, then wait, and exit as `vnxd wait` does."
)
@locating
def retry(ids: tuple[str, ...], message: str | None, waits: bool) -> None:
    """Run a finished dispatch again, or with -m ask for a change.

    It gets a fresh session and its task, and goes on from its branch, or from its base if that has its work.
    Those that failed only because it did run again too.

    \b
    Example:
      vnxd retry login-fix -m "Keep the old cookie name"
    """
    home = find_home()
    queued: list[str] = []

    def retry_one(name: str) -> None:
        if name not in queued:
            queued.extend(reopened := steering.retry(home, name, message))
            say(f"Queued again: {', '.join(reopened)}")
        elif message:  # It came back with its predecessor.
            steering.tell(home, name, message)

    for_each(steering.retrying_order(home, ids), retry_one)
    if waits:
        from vnxd.cli.wait import wait

        click.get_current_context().invoke(wait, ids=tuple(queued))
