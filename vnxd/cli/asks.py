"""The `vnxd asks` command."""

import click
import msgspec

from vnxd.cli.options import find_home, json_option, locating, print_json, say
from vnxd.client.asks import list_asks


@click.command()
@json_option
@locating
def asks(as_json: bool) -> None:
    """List all that waits for your decision, each with its whole text.

    Without a daemon it lists what the ledger leaves open.

    \b
    Example:
      vnxd asks
    """
    inbox = list_asks(find_home())
    if as_json:
        print_json(msgspec.to_builtins(inbox.asks))
    else:
        from rich.console import Console

        from vnxd.ui.asks import render

        Console().print(render(inbox.asks), soft_wrap=True)
    if inbox.asks and not inbox.daemon_running:
        say("vnxd is not running, so this is how things last stood. To answer, run `vnxd start` first.")
