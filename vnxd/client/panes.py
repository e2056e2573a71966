"""Finding a terminal's tmux pane, and reading its screen."""

import re

import anyio

from vnxd.core.errors import VnxdError
from vnxd.host import tmux
from vnxd.host.paths import Home
from vnxd.host.text import visible


def find_pane(server: tmux.Tmux, terminal: str) -> tmux.Pane:
    panes = anyio.run(server.panes)
    if terminal not in panes:
        others = f"there are {', '.join(panes)}" if panes else "start the fleet with `vnxd start`"
        raise VnxdError(f"{terminal} has no tmux session; {others}")
    return panes[terminal]


def read_screen(home: Home, terminal: str) -> str:
    """Return a terminal's screen as text, without its runs of blank lines."""
    server = tmux.Tmux(home.tmux_socket)
    captured = anyio.run(server.capture, find_pane(server, terminal).id)
    lines = (line.rstrip() for line in visible(captured).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
