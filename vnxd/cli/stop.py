"""The `vnxd stop` command."""

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.client.daemon import shut_down


@click.command()
@click.option(
    "--terminals", is_flag=True, help="End the agents too. Unfinished dispatches go on at the next start."
)
@locating
def stop(terminals: bool) -> None:
    """Stop the daemon. The agents keep running, unless you say otherwise.

    \b
    Example:
      vnxd stop --terminals
    """
    home = find_home()
    shut_down(home, terminals=terminals)
    say("Stopped, and the agents are ended." if terminals else "Stopped. The agents keep running.")
