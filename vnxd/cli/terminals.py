"""`vnxd attach` and `vnxd peek`."""

import os
import re

import anyio
import click

from vnxd.cli.common import ANY_TERMINAL, find_home, json_option, locating, print_json
from vnxd.core.errors import VnxdError
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.host import tmux
from vnxd.host.text import visible


def _pane(server: tmux.Tmux, terminal: str) -> tmux.Pane:
    panes = anyio.run(server.panes)
    if terminal not in panes:
        others = f"there are {', '.join(panes)}" if panes else "start the fleet with `vnxd start`"
        raise VnxdError(f"{terminal} has no tmux session; {others}")
    return panes[terminal]


@click.command()
@click.argument("terminal", type=ANY_TERMINAL, default=ORCHESTRATOR)
@locating
def attach(terminal: str) -> None:
    """Sit at a terminal, T0 by default. Ctrl-b d leaves it running.

    \b
    Example:
      vnxd attach T1
    """
    server = tmux.Tmux(find_home().tmux_socket)
    _pane(server, terminal)
    os.environ.pop("TMUX", None)  # It is another server, so nesting is safe.
    os.execv(tmux.executable(), server.attaching(terminal))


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
    captured = anyio.run(server.capture, _pane(server, terminal).id)
    screen = re.sub(
        r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in visible(captured).split("\n"))
    ).strip("\n")
    if as_json:
        print_json({"terminal": terminal, "screen": screen})
    else:
        click.echo(screen)
