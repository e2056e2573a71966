"""The `vnxd rotate` command."""

import os

import click

from vnxd.cli.id_argument import for_each
from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import TERMINAL
from vnxd.client import steering


@click.command()
@click.argument("terminals", metavar="[TERMINAL]...", type=TERMINAL, nargs=-1)
@locating
def rotate(terminals: tuple[str, ...]) -> None:
    """Rotate a terminal's session once its current work is done.

    Run by an agent without a name, it rotates that agent's own terminal.

    \b
    Example:
      vnxd rotate T1
    """
    own = os.environ.get("VNXD_TERMINAL", "")
    if not (terminals or own):
        raise click.UsageError("name the terminal, as in `vnxd rotate T1`")
    for_each(terminals or [own], _rotate)


def _rotate(terminal: str) -> None:
    steering.rotate(find_home(), terminal)
    say(f"{terminal} will be rotated at its next boundary.")
