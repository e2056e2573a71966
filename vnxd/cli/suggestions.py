"""The names that a shell offers. They come from the saved status, since a daemon may be slow or gone."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import click

from vnxd.cli.options import find_home
from vnxd.core.errors import VnxdError
from vnxd.host import files

Status = dict[str, Any]
Completer = Callable[[click.Context, click.Parameter, str], list[str]]
UNFINISHED = ("queued", "held", "delivering", "running", "suspended", "checking")
ENDED = ("completed", "failed", "cancelled")


def _offer(ctx: click.Context, names: Callable[[Status], Iterator[str]], begun: str) -> list[str]:
    try:
        with ctx.scope(cleanup=False):
            status = json.loads(files.read_text(find_home().last_status))
        return list(dict.fromkeys(name for name in names(status) if name.startswith(begun)))
    except (VnxdError, OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        return []  # An error would be printed into the line that is being typed.


def terminals(ctx: click.Context, begun: str) -> list[str]:
    return _offer(ctx, lambda status: (each["name"] for each in status["terminals"]), begun.upper())


def dispatches(*states: str) -> Completer:
    """Those in one of these states, or in any."""

    def names(status: Status) -> Iterator[str]:
        running = [(each["dispatch_id"], each["dispatch_state"]) for each in status["terminals"]]
        others = [(each["dispatch_id"], each["state"]) for each in status["queue"] + status["recent"][::-1]]
        return (name for name, state in running + others if state in (states or UNFINISHED + ENDED))

    return lambda ctx, _, begun: _offer(ctx, names, begun)
