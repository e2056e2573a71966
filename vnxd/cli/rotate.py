"""The `vnxd rotate` command."""

import os

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import TERMINAL
from vnxd.client import steering


@click.command()
@click.argument("terminal", type=TERMINAL, required=False)
@locating
def rotate(terminal: str | None) -> None:
    """Rotate a terminal's session once its current work is done.

    Run by an agent without a name, it rotates that agent's own terminal.

    \b
    Example:
      vnxd rotate T1
    """
    terminal = terminal or os.environ.get("VNXD_TERMINAL")
    if not terminal:
        raise click.UsageError("name the terminal, as in `vnxd rotate T1`")
    steering.rotate(find_home(), terminal)
    say(f"{terminal} will be rotated at its next boundary.")
