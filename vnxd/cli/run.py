"""`vnxd start` and `vnxd stop`."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import click

from vnxd.cli.common import find_home, given_config, locating, say
from vnxd.core.errors import VnxdError
from vnxd.host import control, imports, lock
from vnxd.host.paths import Home

POLL_SECONDS = 0.05
FIRST_TERMINAL_SECONDS = 20
STOP_SECONDS = 60


@click.command()
@click.option("--detach", is_flag=True, help="Run in the background, logging to .vnxd/daemon.log.")
@click.option("--external-tmux", is_flag=True, help="Leave starting the tmux server to its systemd unit.")
@locating
def start(detach: bool, external_tmux: bool) -> None:
    """Start the daemon and its terminals, or take up those still running.

    \b
    Example:
      vnxd start --detach
    """
    with imports.for_good():
        from vnxd.daemon import main, workspace_mode

    home, config = find_home(), given_config()
    if detach and external_tmux:
        raise click.UsageError("--external-tmux is for systemd, which needs the daemon in the foreground")
    if not detach:
        if not lock.holder(home):
            if config:
                main.preflight(home, config)  # A start that is refused leaves no home behind.
            home.record_config(config)
        main.run(home, config, external_tmux=external_tmux)
        return
    loaded = main.preflight(home, config)
    process = spawn(home, config)
    mode, warning = workspace_mode.choose(home, loaded), workspace_mode.warning(home, loaded)
    say(f"Workspace: {mode.code}; {mode.detail}" + (f"\nWarning: {warning.detail}" if warning else ""))
    say(f"vnxd is running (pid {process.pid}). Drop dispatch files into {home.root / '.vnxd' / 'queue'}")
    deadline = time.monotonic() + FIRST_TERMINAL_SECONDS
    while time.monotonic() < deadline:
        terminals = control.ask(home, "status")["terminals"]
        for terminal in (
            each
            for each in terminals
            if each["state"] in ("waiting", "down") or (each["reason"] or {}).get("code") == "backoff"
        ):
            name = terminal["name"]
            advice = (
                f"needs you: run `vnxd attach {name}`"
                if terminal["state"] == "waiting"
                else "did not come up"
            )
            say(f"\n{terminal['reason']['detail']}\n\n{name} {advice}")
            return
        if not terminals or any(each["state"] not in ("starting", "unknown") for each in terminals):
            return
        time.sleep(POLL_SECONDS)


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
                if control.ask(home, "status")["daemon"]["pid"] == process.pid:
                    return process
            time.sleep(POLL_SECONDS)
        log.seek(logged)
        raise VnxdError(
            log.read().decode(errors="replace").strip().removeprefix("vnxd: ") or "the daemon died"
        )


@click.command()
@click.option(
    "--terminals", is_flag=True, help="End the agents too. Unfinished dispatches go on at the next start."
)
@locating
def stop(terminals: bool) -> None:
    """Stop the daemon. The agents keep running, unless you say otherwise.

    \b
    Example:
      vnxd stop --terminals
    """
    home = find_home()
    shut_down(home, terminals=terminals)
    say("Stopped, and the agents are ended." if terminals else "Stopped. The agents keep running.")


def shut_down(home: Home, *, terminals: bool) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    asked = False
    while pid := lock.holder(home):
        if time.monotonic() > deadline:
            raise VnxdError(f"the daemon (pid {pid}) has not stopped after {STOP_SECONDS}s; see {home.log}")
        if not asked:
            with contextlib.suppress(control.NotRunning):  # It is still starting, or already on its way out.
                control.ask(home, "stop_terminals" if terminals else "stop")
                asked = True
        time.sleep(POLL_SECONDS)
    if terminals and home.run.exists():
        import anyio

        from vnxd.daemon import orphans

        with lock.exclusive(home):
            anyio.run(orphans.end, home)
    elif not asked:
        raise control.NotRunning(home, "there is nothing to stop")
