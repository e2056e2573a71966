"""The `vnxd attach` command."""

import os

import click

from vnxd.cli.options import find_home, locating
from vnxd.cli.terminal_argument import ANY_TERMINAL
from vnxd.client.panes import find_pane
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.host import tmux


@click.command()
@click.argument("terminal", type=ANY_TERMINAL, default=ORCHESTRATOR)
@locating
def attach(terminal: str) -> None:
    """Sit at a terminal, T0 by default. Ctrl-b d leaves it running.

    \b
    Example:
      vnxd attach T1
    """
    server = tmux.Tmux(find_home())
    find_pane(server, terminal)
    os.environ.pop("TMUX", None)  # It is another server, so nesting is safe.
    os.execv(tmux.executable(), server.attaching(terminal))
