"""The arguments that name dispatches, and running a command on each of several names."""

import sys
from collections.abc import Callable, Iterable

import click

from vnxd.cli import suggestions
from vnxd.cli.options import F, find_home, say
from vnxd.client import ids
from vnxd.core.errors import VnxdError
from vnxd.host.control import NotRunning


def resolve_one(ctx: click.Context, _: click.Parameter, given: str | None) -> str | None:
    return given if given is None or ctx.resilient_parsing else ids.resolve(find_home(), given)


def resolve_all(ctx: click.Context, _: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    if not given or ctx.resilient_parsing:
        return given
    home = find_home()
    return tuple(dict.fromkeys(ids.resolve(home, each) for each in given))


def one_id(*states: str) -> Callable[[F], F]:
    """Add the argument `dispatch_id`: an id, or its unique beginning. A shell offers those in `states`."""
    offer = suggestions.dispatches(*states)
    return click.argument("dispatch_id", metavar="ID", callback=resolve_one, shell_complete=offer)


def several_ids(*states: str, required: bool = True) -> Callable[[F], F]:
    """Add the argument `ids`, each of which is like that of `one_id`."""
    offer, metavar = suggestions.dispatches(*states), "ID..." if required else "[ID]..."
    return click.argument(
        "ids", metavar=metavar, nargs=-1, required=required, callback=resolve_all, shell_complete=offer
    )


def for_each(names: Iterable[str], act: Callable[[str], None]) -> None:
    """Act on each name. A refusal is printed and the rest go on, and then the command exits with 1."""
    refused = False
    for name in names:
        try:
            act(name)
        except NotRunning:
            raise
        except VnxdError as error:
            say(f"vnxd: {error}")
            refused = True
    if refused:
        sys.exit(1)
