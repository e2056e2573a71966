"""The `vnxd retry` command."""

import click

from vnxd.cli import suggestions
from vnxd.cli.options import find_home, locating, say
from vnxd.client import steering


@click.command()
@click.argument("dispatch_id", metavar="ID", shell_complete=suggestions.dispatches(*suggestions.ENDED))
@locating
def retry(dispatch_id: str) -> None:
    """Run a finished dispatch again, with those that failed only because it did.

    It gets a fresh session, and goes on from its branch if it has one.

    \b
    Example:
      vnxd retry login-fix
    """
    say(f"Queued again: {', '.join(steering.retry(find_home(), dispatch_id))}")
