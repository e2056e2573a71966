"""The `vnxd cancel` command."""

import click

from vnxd.cli import suggestions
from vnxd.cli.id_argument import for_each, several_ids
from vnxd.cli.options import find_home, locating, say
from vnxd.client import steering


@click.command()
@several_ids(*suggestions.UNFINISHED)
@locating
def cancel(ids: tuple[str, ...]) -> None:
    """Cancel dispatches. The agent of a running one is ended and replaced.

    \b
    Example:
      vnxd cancel login-fix docs-pass
    """
    home = find_home()

    def cancel_one(name: str) -> None:
        if steering.cancel(home, name):
            say(f"{name} is out of the merge queue. Its branch stays.")
        else:
            say(f"{name} is being cancelled.")

    for_each(steering.cancelling_order(home, ids), cancel_one)
