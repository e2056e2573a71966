"""Starting the daemon in the background, and stopping it."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from vnxd.client.connection import ask
from vnxd.core.errors import VnxdError
from vnxd.core.model.status import TerminalStatus
from vnxd.host import control, lock
from vnxd.host.paths import Home
from vnxd.host.requests import GetStatus, Stop, StopTerminals

POLL_SECONDS = 0.05
FIRST_TERMINAL_SECONDS = 20
STOP_SECONDS = 60


def spawn(
    home: Home, config: Path | None, environment: dict[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Start a daemon in the background, and return once it answers."""
    home.create()
    with lock.exclusive(home):
        arguments = ["--home", str(home.path), *(["--config", str(config)] if config else [])]
    with home.log.open("ab+") as log:
        logged = log.tell()
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "vnxd", "start", *arguments],
            cwd=home.root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        while process.poll() is None:
            with contextlib.suppress(control.NotRunning):
                if ask(home, GetStatus()).daemon.pid == process.pid:
                    return process
            time.sleep(POLL_SECONDS)
        log.seek(logged)
        raise VnxdError(
            log.read().decode(errors="replace").strip().removeprefix("vnxd: ") or "the daemon died"
        )


def first_failing_terminal(home: Home) -> TerminalStatus | None:
    """Wait for the first terminal to come up, and return one that needs a person or has failed to."""
    deadline = time.monotonic() + FIRST_TERMINAL_SECONDS
    while time.monotonic() < deadline:
        terminals = ask(home, GetStatus()).terminals
        for each in terminals:
            if each.state in ("waiting", "down") or (each.reason and each.reason.code == "backoff"):
                return each
        if not terminals or any(each.state not in ("starting", "unknown") for each in terminals):
            break
        time.sleep(POLL_SECONDS)
    return None


def shut_down(home: Home, *, terminals: bool) -> None:
    """Stop the daemon and wait until it has gone. With `terminals`, end the agents too."""
    deadline = time.monotonic() + STOP_SECONDS
    asked = False
    while pid := lock.holder(home):
        if time.monotonic() > deadline:
            raise VnxdError(f"the daemon (pid {pid}) has not stopped after {STOP_SECONDS}s; see {home.log}")
        if not asked:
            with contextlib.suppress(control.NotRunning):  # It is still starting, or already on its way out.
                ask(home, StopTerminals() if terminals else Stop())
                asked = True
        time.sleep(POLL_SECONDS)
    if terminals and home.run.exists():
        import anyio

        from vnxd.core import permissions
        from vnxd.core.model.actor import PERSON
        from vnxd.daemon import orphans
        from vnxd.host import actors

        if (actor := actors.identify(home, os.getpid(), {})) != PERSON:  # No daemon is there to refuse it.
            raise VnxdError(permissions.denied(actor, permissions.Action.STOP))
        with lock.exclusive(home):
            anyio.run(orphans.end, home)
    elif not asked:
        raise control.NotRunning(home, "there is nothing to stop")
