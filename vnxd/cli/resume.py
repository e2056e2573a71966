"""The `vnxd resume` command."""

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import ANY_TERMINAL
from vnxd.client import steering


@click.command()
@click.argument("terminal", type=ANY_TERMINAL, required=False)
@locating
def resume(terminal: str | None) -> None:
    """End a pause, and tell an interrupted or limited agent to carry on.

    \b
    Example:
      vnxd resume
    """
    resumed = steering.resume(find_home(), terminal)
    if resumed.changed:
        say(f"{terminal or 'The fleet'} is resumed.")
    else:
        say(f"There was nothing to resume{f' on {terminal}' if terminal else ''}.")
    for each in () if terminal else resumed.stuck:
        say(f"{each.name} is still {each.state}; see `vnxd status`.")
