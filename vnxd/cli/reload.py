"""The `vnxd reload` command."""

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.host import control


@click.command()
@locating
def reload() -> None:
    """Have the daemon read the settings again. It keeps the old ones if the new are bad.

    \b
    Example:
      vnxd reload
    """
    control.ask(find_home(), "reload")
    say("Reloaded. Changes to [agent] apply from each terminal's next process.")
