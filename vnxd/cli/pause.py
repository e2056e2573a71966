"""The `vnxd pause` command."""

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import TERMINAL
from vnxd.client import steering


@click.command()
@click.argument("terminal", type=TERMINAL, required=False)
@locating
def pause(terminal: str | None) -> None:
    """Give no new work to a terminal, or to any. Running work goes on.

    \b
    Example:
      vnxd pause T2
    """
    steering.pause(find_home(), terminal)
    say(f"{terminal or 'The fleet'} is paused.")
