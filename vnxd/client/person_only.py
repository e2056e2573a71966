"""The check on who runs a command that acts without the daemon, which would otherwise refuse it."""

import os

from vnxd.core import permissions
from vnxd.core.errors import VnxdError
from vnxd.core.model.actor import PERSON
from vnxd.host import actors, lock
from vnxd.host.paths import Home


def require_person(home: Home, action: permissions.Action) -> None:
    if (actor := actors.identify(home, os.getpid(), {}, lock.holder(home))) != PERSON:
        raise VnxdError(permissions.denied(actor, action))
