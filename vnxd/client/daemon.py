"""Starting the daemon in the background, and stopping it."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from vnxd.client.connection import ask
from vnxd.core.errors import VnxdError
from vnxd.core.model.status import TerminalStatus
from vnxd.host import control, lock, starting
from vnxd.host.paths import Home
from vnxd.host.requests import Drain, GetStatus, Stop, StopTerminals

POLL_SECONDS = 0.05
FIRST_TERMINAL_SECONDS = 20
STOP_SECONDS = 60
DRAIN_POLL_SECONDS = 0.5


def spawn(
    home: Home,
    config: Path | None,
    environment: dict[str, str] | None = None,
    progress: Callable[[int, int], None] | None = None,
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
            if progress and (found := starting.progress(home)) and found[1]:
                progress(found[1], 100)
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


class Drained(NamedTuple):
    """A session that `drain` has ended."""

    terminal: str
    dispatch_id: str | None
    handover_path: str | None
    """None if the agent wrote none, so that vnxd makes one from its transcript."""


def drain(home: Home) -> list[Drained]:
    """Take the agents' handovers, end them and stop the daemon. The daemon's own deadlines bound the wait."""
    from vnxd.ledger.reader import Reader

    ledger = Reader(home.ledger)
    try:
        ask(home, Drain())
    except control.NotRunning:
        advice = "no handover can be taken; start it first, or run `vnxd stop --terminals`"
        raise control.NotRunning(home, advice) from None
    with contextlib.suppress(control.NotRunning):
        while ask(home, GetStatus()):  # It raises if the daemon hangs.
            time.sleep(DRAIN_POLL_SECONDS)
    with contextlib.suppress(control.NotRunning):
        shut_down(home, terminals=False)
    rows = [row for _, row in ledger.new()]
    if not rows or (rows[-1]["event_type"], rows[-1].get("reason")) != ("daemon_stopped", "command"):
        raise VnxdError("the daemon ended before the drain did, and agents may still run; see `vnxd status`")
    ended = {}
    for row in rows:
        written = row["event_type"] == "handover_accepted" and row["handover_source"] != "fallback"
        if written or row["event_type"] in ("handover_requested", "dispatch_requeued"):
            found = Drained(
                row["terminal"], row.get("dispatch_id"), row["handover_path"] if written else None
            )
            if written or found.terminal not in ended:
                ended[found.terminal] = found
    return sorted(ended.values())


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

        from vnxd.client.person_only import require_person
        from vnxd.core.permissions import Action
        from vnxd.daemon import orphans

        require_person(home, Action.STOP)
        with lock.exclusive(home):
            anyio.run(orphans.end, home)
    elif not asked:
        raise control.NotRunning(home, "there is nothing to stop")
