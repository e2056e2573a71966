"""The `vnxd pause` command."""

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import TERMINAL
from vnxd.host import control


@click.command()
@click.argument("terminal", type=TERMINAL, required=False)
@locating
def pause(terminal: str | None) -> None:
    """Give no new work to a terminal, or to any. Running work goes on.

    \b
    Example:
      vnxd pause T2
    """
    control.ask(find_home(), "pause", terminal)
    say(f"{terminal or 'The fleet'} is paused.")
