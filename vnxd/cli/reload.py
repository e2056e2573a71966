"""The `vnxd reload` command."""

import click

from vnxd.cli.options import find_home, given_config, locating, say
from vnxd.client import steering
from vnxd.host.paths import was_started_with


@click.command()
@locating
def reload() -> None:
    """Have the daemon read the settings again. It keeps the old ones if the new are bad.

    \b
    Example:
      vnxd reload
    """
    home, given = find_home(), given_config()
    steering.reload(home)
    if given and not was_started_with(home.path, given):
        say("Reloaded the settings file that the daemon was started with: --config does not change which.")
        say(f"To use another, run `vnxd stop`, and then `vnxd start --config {given}`.")
        return
    say("Reloaded. Changes to [agent] apply from each terminal's next process.")
