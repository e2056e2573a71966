"""Working out whose process is at the other end of a TCP connection, as `actors` does for a Unix socket."""

import contextlib
import sys
from collections.abc import Iterator
from typing import NamedTuple

import psutil

from vnxd.core.model.actor import PERSON, UNKNOWN, Actor
from vnxd.host import actors, lock
from vnxd.host.paths import Home

Address = tuple[str, int]


class _Socket(NamedTuple):
    ends: tuple[Address, Address]
    """Its own address, and its peer's."""
    is_open: bool
    pid: int | None


def identify(home: Home, client: Address, server: Address) -> Actor:
    """Return the agent or check that has made this connection, and else a person.

    One that comes from another machine or user is a person's. One whose process has hung up is unknown,
    or an agent could send a request and be gone before anyone looks.
    """
    client, server = _plain(client), _plain(server)
    sockets = {each.ends: each for each in _sockets()}
    theirs, ours = sockets.get((client, server)), sockets.get((server, client))
    if theirs and theirs.pid:
        return actors.identify(home, theirs.pid, {}, lock.holder(home))
    return PERSON if (known := theirs or ours) and known.is_open else UNKNOWN


def _sockets() -> Iterator[_Socket]:
    if sys.platform == "linux":
        listed = [(each, each.pid) for each in psutil.net_connections("tcp")]
    else:  # Only root may list all sockets at once.
        listed = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                listed += [(each, process.pid) for each in process.net_connections("tcp")]
    for each, pid in listed:
        if each.laddr and each.raddr:
            yield _Socket(
                (_plain(each.laddr), _plain(each.raddr)), each.status == psutil.CONN_ESTABLISHED, pid
            )


def _plain(address: Address) -> Address:
    """Write an IPv4 address alike, whichever kind of socket has it."""
    return address[0].removeprefix("::ffff:").partition("%")[0], address[1]
