"""The `vnxd restart` command."""

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import ANY_TERMINAL
from vnxd.client import steering


@click.command()
@click.argument("terminal", type=ANY_TERMINAL)
@locating
def restart(terminal: str) -> None:
    """Replace a terminal's agent now, or bring back one that is down.

    A dispatch that it was running goes on from a handover that vnxd builds.

    \b
    Example:
      vnxd restart T2
    """
    steering.restart(find_home(), terminal)
    say(f"{terminal} is restarting.")
