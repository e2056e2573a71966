"""Working out whose a process is, from its ancestry and its launch marker, and never from what it says."""

import contextlib
import socket
import struct
import sys
from collections.abc import Mapping
from pathlib import Path

import psutil

from vnxd.core.model.actor import PERSON, UNKNOWN, Actor
from vnxd.host.paths import Home
from vnxd.host.processes import MARKER

_SOL_LOCAL, _LOCAL_PEERPID = 0, 2
"""macOS has no SO_PEERCRED, and Python has no names for these."""


def peer_pid(connection: socket.socket) -> int:
    """Return the process at the other end of a Unix socket, as the kernel knows it."""
    if sys.platform == "darwin":
        return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    pid: int = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    return pid


def identify(home: Home, pid: int, agents: Mapping[int, str], daemon_pid: int | None = None) -> Actor:
    """Return the agent or check of this home that the process comes from, and else a person.

    `agents` has the terminal of each agent's pid. Ancestry finds a process that has dropped its marker, and
    the marker one that has left its parents. The search ends at the daemon, which an agent may have started.
    """
    try:
        # A process in a namespace that the daemon cannot see into has the pid 0.
        line = [(process := psutil.Process(pid)), *process.parents()] if pid else []
    except psutil.Error:
        return UNKNOWN
    for each in line:
        if each.pid == daemon_pid:
            break
        if each.pid in agents:
            return Actor("agent", agents[each.pid])
        if actor := _marked(home, each):
            return actor
    return PERSON if line else UNKNOWN


def _marked(home: Home, process: psutil.Process) -> Actor | None:
    with contextlib.suppress(psutil.Error):
        marker = Path(process.environ().get(MARKER, ""))
        if marker.parent.parent == home.run:
            return Actor("agent" if marker.name.isdigit() else "check", marker.parent.name)
    return None
