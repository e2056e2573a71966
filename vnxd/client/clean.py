"""Removing what is merged or spent, through the daemon if one runs."""

import contextlib
import time

from vnxd import settings
from vnxd.client.connection import ask
from vnxd.client.person_only import require_person
from vnxd.core.permissions import Action
from vnxd.daemon.cleaning.candidate import in_use
from vnxd.daemon.cleaning.cleaner import Cleaner
from vnxd.host import control, lock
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
    require_person(home, Action.CLEAN)
    with lock.exclusive(home):
        return _without_daemon(home, dry_run=False)


def _without_daemon(home: Home, *, dry_run: bool) -> list[CleanedItem]:
    keep_seconds = settings.load(home.config(home.started_with())).storage.keep
    needed = in_use(replay(home.ledger, time.time())[0])
    return Cleaner(home, lambda act: act(needed), keep_seconds, dry_run).run()
