"""The `vnxd reload` command."""

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.client import steering


@click.command()
@locating
def reload() -> None:
    """Have the daemon read the settings again. It keeps the old ones if the new are bad.

    \b
    Example:
      vnxd reload
    """
    steering.reload(find_home())
    say("Reloaded. Changes to [agent] apply from each terminal's next process.")
