"""Finding a terminal's tmux pane."""

import anyio

from vnxd.core.errors import VnxdError
from vnxd.host import tmux


def find_pane(server: tmux.Tmux, terminal: str) -> tmux.Pane:
    panes = anyio.run(server.panes)
    if terminal not in panes:
        others = f"there are {', '.join(panes)}" if panes else "start the fleet with `vnxd start`"
        raise VnxdError(f"{terminal} has no tmux session; {others}")
    return panes[terminal]
