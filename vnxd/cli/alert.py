"""The `vnxd alert` command."""

import sys

import anyio
import click

from vnxd import settings
from vnxd.cli.options import find_home, given_config, locating, say
from vnxd.core.alerts import Alert
from vnxd.core.errors import VnxdError
from vnxd.daemon import alerts


@click.command()
@locating
def alert() -> None:
    """Send a test alert to every destination in [alerts].

    \b
    Example:
      vnxd alert
    """
    home = find_home()
    loaded = settings.load(home.config(given_config()))
    table, failed = loaded.alerts, False
    alerts.check(table)
    if not alerts.destinations(table):
        raise VnxdError("there is nowhere to send an alert; set alerts.urls or alerts.command in vnxd.toml")
    for destination, name in alerts.destinations(table).items():
        trouble = anyio.run(alerts.send, Alert("test", "This is a test"), destination, loaded, home)
        say(f"Cannot send to {name}: {trouble}" if trouble else f"Sent to {name}.")
        failed |= bool(trouble)
    sys.exit(failed)
