"""The names that a shell offers. They come from the saved status, since a daemon may be slow or gone."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from vnxd.cli.options import find_home
from vnxd.core.errors import VnxdError

if TYPE_CHECKING:
    from vnxd.core.model.status import FleetStatus

Completer = Callable[[click.Context, click.Parameter, str], list[str]]
UNFINISHED = ("queued", "held", "delivering", "running", "suspended", "checking")
ENDED = ("completed", "failed", "cancelled")


def _offer(ctx: click.Context, names: Callable[["FleetStatus"], Iterator[str]], begun: str) -> list[str]:
    from vnxd.client.status import saved_status

    try:
        with ctx.scope(cleanup=False):
            status = saved_status(find_home())
        return list(dict.fromkeys(name for name in names(status) if name.startswith(begun)))
    except (VnxdError, OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        return []  # An error would be printed into the line that is being typed.


def terminals(ctx: click.Context, begun: str) -> list[str]:
    return _offer(ctx, lambda status: (each.name for each in status.terminals), begun.upper())


def asks(ctx: click.Context, _: click.Parameter, begun: str) -> list[str]:
    return _offer(ctx, lambda status: (each.ask_id for each in status.asks if each.meanings), begun)


def dispatches(*states: str) -> Completer:
    """Return a completer of the ids of the dispatches in these states, or of all if no state is given."""

    def names(status: "FleetStatus") -> Iterator[str]:
        running = [(each.dispatch_id, each.dispatch_state) for each in status.terminals]
        others = [(each.dispatch_id, each.state) for each in status.queue]
        ended = [(each.dispatch_id, each.state) for each in status.recent[::-1]]
        return (
            name
            for name, state in [*running, *others, *ended]
            if name and state in (states or UNFINISHED + ENDED)
        )

    return lambda ctx, _, begun: _offer(ctx, names, begun)
