"""The `vnxd log` command."""

import os
import sys

import click
import msgspec

from vnxd.cli import suggestions
from vnxd.cli.options import find_home, json_option, locating, print_json, say
from vnxd.cli.pager import no_pager_option, paged
from vnxd.client import ids
from vnxd.client.conversation import conversation
from vnxd.ui.conversation import render


@click.command()
@click.argument("name", metavar="ID", shell_complete=suggestions.dispatches())
@click.option("--grep", metavar="TEXT", help="Show only the lines around this text, in any case.")
@no_pager_option
@json_option
@locating
def log(name: str, grep: str | None, no_pager: bool, as_json: bool) -> None:
    """Read or search a dispatch's conversation, over all its sessions.

    ID may also be a terminal, such as T0. With --grep it exits with 1 if nothing has the text.

    \b
    Example:
      vnxd log login-fix --grep timeout
    """
    home = find_home()
    name = ids.resolve_unless_terminal(home, name)
    entries, found = conversation(home, name, grep), False
    if as_json:
        print_json(listed := msgspec.to_builtins(list(entries)))
        found = bool(listed)
    else:
        coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        with paged(home.root, off=no_pager) as output:
            for entry in entries:
                text, found = render(entry, grep), True
                output.write((text if coloured else click.unstyle(text)).encode())
    if not found:
        say(f"Nothing in the conversation of {name} has that text.")
        sys.exit(1)
