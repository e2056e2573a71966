"""The `vnxd resume` command."""

import click

from vnxd.cli.id_argument import for_each
from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import ANY_TERMINAL
from vnxd.client import steering


@click.command()
@click.argument("terminals", metavar="[TERMINAL]...", type=ANY_TERMINAL, nargs=-1)
@locating
def resume(terminals: tuple[str, ...]) -> None:
    """End a pause. An interrupted or limited agent is told to carry on.

    \b
    Example:
      vnxd resume
    """
    if terminals:
        for_each(terminals, _resume)
    else:
        _resume(None)


def _resume(terminal: str | None) -> None:
    resumed = steering.resume(find_home(), terminal)
    if resumed.changed:
        say(f"{terminal or 'The fleet'} is resumed.")
    else:
        say(f"There was nothing to resume{f' on {terminal}' if terminal else ''}.")
    for each in () if terminal else resumed.stuck:
        say(f"{each.name} is still {each.state}; see `vnxd status`.")
