"""The `vnxd peek` command."""

import re

import anyio
import click

from vnxd.cli.options import find_home, json_option, locating, print_json
from vnxd.cli.terminal_argument import ANY_TERMINAL
from vnxd.client.panes import find_pane
from vnxd.host import tmux
from vnxd.host.text import visible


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
    server = tmux.Tmux(find_home().tmux_socket)
    captured = anyio.run(server.capture, find_pane(server, terminal).id)
    screen = re.sub(
        r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in visible(captured).split("\n"))
    ).strip("\n")
    if as_json:
        print_json({"terminal": terminal, "screen": screen})
    else:
        click.echo(screen)
