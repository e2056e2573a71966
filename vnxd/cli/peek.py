"""The `vnxd peek` command."""

import click

from vnxd.cli.options import find_home, json_option, locating, print_json
from vnxd.cli.terminal_argument import ANY_TERMINAL
from vnxd.client.panes import read_screen


@click.command()
@click.argument("terminal", type=ANY_TERMINAL)
@json_option
@locating
def peek(terminal: str, as_json: bool) -> None:
    """Print a terminal's screen, without touching it.

    \b
    Example:
      vnxd peek T1
    """
    screen = read_screen(find_home(), terminal)
    if as_json:
        print_json({"terminal": terminal, "screen": screen})
    else:
        click.echo(screen)
