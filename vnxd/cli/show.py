"""The `vnxd show` command."""

import click
from rich.console import Console

from vnxd.cli.id_argument import one_id
from vnxd.cli.options import find_home, json_option, locating, print_json, say
from vnxd.client.show import describe_dispatch
from vnxd.ui.story import render


@click.command()
@one_id()
@json_option
@locating
def show(dispatch_id: str, as_json: bool) -> None:
    """Show a dispatch's result, checks, cost, branch and timeline.

    \b
    Example:
      vnxd show login-fix
    """
    report = describe_dispatch(find_home(), dispatch_id, say)
    if as_json:
        print_json(report)
    else:
        Console().print(render(report), soft_wrap=True)
