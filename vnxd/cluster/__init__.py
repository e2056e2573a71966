"""One queue for several hosts, on NATS JetStream.

Each shared dispatch is one record, which changes only by compare-and-set. That alone decides who holds
it and how it ends; heartbeats only say when to try. Every job here compares the records with this host's
state and remembers nothing, so the daemon or the connection may go at any point.
"""

import importlib.util
import os
import re
import socket
from typing import TYPE_CHECKING

from vnxd.core.errors import VnxdError, how_to_install
from vnxd.host.paths import Home

if TYPE_CHECKING:  # The settings are slow to load, and `show` and `wait` need none.
    from vnxd.settings.tables import ClusterSettings


def require(settings: "ClusterSettings") -> None:
    if settings.url and not importlib.util.find_spec("nats"):
        raise VnxdError(f"cannot use cluster.url without nats-py; {how_to_install('nats')}")


def unshared(home: Home, dispatch_id: str) -> bool:
    """Return whether the id names a dispatch of this host's own, whatever the shared queue has under it."""
    return os.path.exists(home.instruction(dispatch_id)) and not home.shared(dispatch_id).exists()


def host_name(settings: "ClusterSettings") -> str:
    return settings.host or re.sub(r"[^A-Za-z0-9_-]", "-", socket.gethostname())[:63].lstrip("-_") or "host"
