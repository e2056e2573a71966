"""The `vnxd top` command."""

import os
import subprocess
import sys

import click

from vnxd.cli.options import find_home, locating
from vnxd.client.asks import list_asks
from vnxd.client.connection import ask
from vnxd.client.status import get_status
from vnxd.core.errors import VnxdError


@click.command()
@locating
def top() -> None:
    """Watch the fleet live, and steer it with keys.

    `?` explains the keys and the signs. It goes on through a restart of the daemon.

    \b
    Example:
      vnxd top
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
        raise VnxdError("cannot show `top` without a terminal; use `vnxd status` or `vnxd status --json`")
    if os.environ.get("TERM") == "dumb":
        raise VnxdError("cannot show `top` on a terminal with TERM=dumb; use `vnxd status`")
    from vnxd.host.tmux import Tmux
    from vnxd.ui.top.app import Top
    from vnxd.ui.top.backend import Backend

    home = find_home()
    server = Tmux(home)

    def attach(name: str) -> None:
        # It is another server, so nesting is safe.
        environment = {key: value for key, value in os.environ.items() if key != "TMUX"}
        done = subprocess.run(
            server.attaching(name), env=environment, stderr=subprocess.PIPE, text=True, check=False
        )
        if done.returncode:
            why = done.stderr.strip() or "its tmux server has ended"
            raise VnxdError(f"cannot attach to {name}: {why}; see `vnxd status`")

    app = Top(
        Backend(
            status=lambda: get_status(home),
            asks=lambda: list_asks(home).asks,
            command=lambda request: ask(home, request),
            screen=lambda name: server.capture(f"={name}:"),
            attach=attach,
            ledger=home.ledger,
        )
    )
    app.run(mouse=False)  # The terminal's own selecting and copying keep working.
    sys.exit(app.return_code)
