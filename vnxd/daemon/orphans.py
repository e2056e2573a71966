"""Ending agents that have no daemon. The next start finds them gone, and continues their dispatches."""

import anyio

from vnxd.daemon import launcher
from vnxd.host import own_tmux, processes
from vnxd.host.paths import Home
from vnxd.host.tmux import Tmux


async def end(home: Home) -> None:
    tmux = Tmux(home)
    panes = await tmux.panes()
    for directory in home.run.glob("*/[0-9]*/"):
        name, pane = directory.parent.name, panes.get(directory.parent.name)
        leader = processes.find(pane.pid) if pane and not pane.dead else None
        marker = launcher.marker(home, name, int(directory.name))
        await anyio.to_thread.run_sync(processes.end, marker, leader, pane.server_pid if pane else None)
        own_tmux.remove(marker)
    for directory in home.run.glob("*/"):
        await anyio.to_thread.run_sync(processes.end, launcher.command_marker(home, directory.name), None)
    for pane in panes.values():
        await tmux.remove(pane)
