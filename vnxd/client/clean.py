"""Removing what is merged or spent, through the daemon if one runs."""

import contextlib
import os
import time

from vnxd import settings
from vnxd.client.connection import ask
from vnxd.core import permissions
from vnxd.core.errors import VnxdError
from vnxd.core.model.actor import PERSON
from vnxd.daemon.cleaning.candidate import in_use
from vnxd.daemon.cleaning.cleaner import Cleaner
from vnxd.host import actors, control, lock
from vnxd.host.paths import Home
from vnxd.host.replies import CleanedItem
from vnxd.host.requests import Clean
from vnxd.ledger.store import replay


def clean(home: Home, *, dry_run: bool = False) -> list[CleanedItem]:
    """Return what was removed, or would be, and what is kept."""
    if not home.ledger.exists():
        return []
    if dry_run:
        return _without_daemon(home, dry_run=True)
    with contextlib.suppress(control.NotRunning):
        return ask(home, Clean()).items
    if (actor := actors.identify(home, os.getpid(), {})) != PERSON:  # No daemon is there to refuse it.
        raise VnxdError(permissions.denied(actor, permissions.Action.CLEAN))
    with lock.exclusive(home):
        return _without_daemon(home, dry_run=False)


def _without_daemon(home: Home, *, dry_run: bool) -> list[CleanedItem]:
    keep_seconds = settings.load(home.config(home.started_with())).storage.keep
    needed = in_use(replay(home.ledger, time.time())[0])
    return Cleaner(home, lambda act: act(needed), keep_seconds, dry_run).run()
