"""The `vnxd cancel` command."""

import click

from vnxd.cli import suggestions
from vnxd.cli.options import find_home, locating, say
from vnxd.client.intake import await_intake
from vnxd.host import control


@click.command()
@click.argument("dispatch_id", metavar="ID", shell_complete=suggestions.dispatches(*suggestions.UNFINISHED))
@locating
def cancel(dispatch_id: str) -> None:
    """Cancel a dispatch. If it is running, its agent is ended and replaced.

    \b
    Example:
      vnxd cancel login-fix
    """
    home = find_home()
    await_intake(home, dispatch_id)
    control.ask(home, "cancel", dispatch_id)
    say(f"{dispatch_id} is being cancelled.")
