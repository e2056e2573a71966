"""The `vnxd status` command."""

import sys

import click

from vnxd.cli.options import find_home, json_option, locating, print_json
from vnxd.client import status_json


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Also the cluster's hosts and its shared queue.")
@click.option("--fleets", is_flag=True, help="One line for each of your fleets, in whichever project.")
@json_option
@locating
def status(everywhere: bool, fleets: bool, as_json: bool) -> None:
    """Show each terminal, the queue and the cooldown.

    Without a daemon it shows the last known state, and exits with 3.

    \b
    Example:
      watch --color FORCE_COLOR=1 vnxd status
    """
    if fleets:
        _print_fleets(as_json)
        return
    if as_json:
        print_json(plain := status_json.read(find_home(), everywhere=everywhere))
        sys.exit(0 if plain["daemon"]["running"] else 3)
    from rich.console import Console

    from vnxd.client.status import get_status
    from vnxd.ui.status import render

    report, console = get_status(find_home(), everywhere=everywhere), Console()
    console.print(render(report, console.width))
    sys.exit(0 if report.daemon.running else 3)


def _print_fleets(as_json: bool) -> None:
    from rich.console import Console

    from vnxd.client.fleets import list_fleets
    from vnxd.ui import fleets

    if as_json:
        print_json([fleets.as_json(each) for each in list_fleets()])
        return
    for line in fleets.lines(list_fleets()):
        Console().print(line, soft_wrap=True)
