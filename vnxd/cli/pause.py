"""The `vnxd pause` command."""

import click

from vnxd.cli.id_argument import for_each
from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import TERMINAL
from vnxd.client import steering


@click.command()
@click.argument("terminals", metavar="[TERMINAL]...", type=TERMINAL, nargs=-1)
@locating
def pause(terminals: tuple[str, ...]) -> None:
    """Give no new work to a terminal, or to any. Running work goes on.

    \b
    Example:
      vnxd pause T2
    """
    if terminals:
        for_each(terminals, _pause)
    else:
        _pause(None)


def _pause(terminal: str | None) -> None:
    steering.pause(find_home(), terminal)
    say(f"{terminal or 'The fleet'} is paused.")
