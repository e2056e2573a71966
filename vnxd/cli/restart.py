"""The `vnxd restart` command."""

import click

from vnxd.cli.id_argument import for_each
from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import ANY_TERMINAL
from vnxd.client import steering


@click.command()
@click.argument("terminals", metavar="TERMINAL...", type=ANY_TERMINAL, nargs=-1, required=True)
@locating
def restart(terminals: tuple[str, ...]) -> None:
    """Replace a terminal's agent now, or bring back one that is down.

    A dispatch that it was running goes on from a handover that vnxd builds.

    \b
    Example:
      vnxd restart T2
    """
    for_each(dict.fromkeys(terminals), _restart)


def _restart(terminal: str) -> None:
    steering.restart(find_home(), terminal)
    say(f"{terminal} is restarting.")
