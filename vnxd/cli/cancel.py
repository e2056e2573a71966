"""The `vnxd cancel` command."""

import click

from vnxd.cli import suggestions
from vnxd.cli.options import find_home, locating, say
from vnxd.client import steering


@click.command()
@click.argument("dispatch_id", metavar="ID", shell_complete=suggestions.dispatches(*suggestions.UNFINISHED))
@locating
def cancel(dispatch_id: str) -> None:
    """Cancel a dispatch. If it is running, its agent is ended and replaced.

    \b
    Example:
      vnxd cancel login-fix
    """
    if steering.cancel(find_home(), dispatch_id):
        say(f"{dispatch_id} is out of the merge queue. Its branch stays.")
    else:
        say(f"{dispatch_id} is being cancelled.")
