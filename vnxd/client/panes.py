"""Finding a terminal's tmux pane, and reading its screen."""

import re
from collections.abc import Collection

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
    server = tmux.Tmux(home)
    return anyio.run(_screen, server, find_pane(server, terminal))


def read_screens(home: Home, terminals: Collection[str]) -> dict[str, str]:
    """Return the screen of each of these terminals that has one."""

    async def read(server: tmux.Tmux) -> dict[str, str]:
        panes = await server.panes()
        return {name: await _screen(server, pane) for name, pane in panes.items() if name in terminals}

    return anyio.run(read, tmux.Tmux(home))


async def _screen(server: tmux.Tmux, pane: tmux.Pane) -> str:
    """Return a pane's screen as text, without its runs of blank lines."""
    lines = (line.rstrip() for line in visible(await server.capture(pane.id)).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
