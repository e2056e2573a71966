"""The `vnxd stop` command."""

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.client import daemon


@click.command()
@click.option(
    "--terminals", is_flag=True, help="End the agents too. Unfinished dispatches go on at the next start."
)
@click.option("--drain", is_flag=True, help="As --terminals, but first let each agent write its handover.")
@locating
def stop(terminals: bool, drain: bool) -> None:
    """Stop the daemon. The agents keep running, unless you say otherwise.

    \b
    Example:
      vnxd stop --drain
    """
    home = find_home()
    if drain:
        say("Taking handovers, which may take some minutes. `vnxd stop --terminals` cuts it short.")
        for each in daemon.drain(home):
            what = f"{each.terminal} ({each.dispatch_id})" if each.dispatch_id else each.terminal
            say(f"{what}: {each.handover_path or 'its agent wrote no handover'}")
    else:
        daemon.shut_down(home, terminals=terminals)
    say("Stopped, and the agents are ended." if terminals or drain else "Stopped. The agents keep running.")
