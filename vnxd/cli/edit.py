"""The `vnxd edit` command."""

import os
import sys
from collections.abc import Callable
from typing import IO

import click
from msgspec.structs import replace

from vnxd.cli import suggestions
from vnxd.cli.id_argument import for_each, resolve_all, several_ids
from vnxd.cli.options import F, Parsed, find_home, locating, say
from vnxd.client import editing
from vnxd.core import notation
from vnxd.core.errors import VnxdError
from vnxd.core.model.values import Priority
from vnxd.host.paths import Home
from vnxd.host.requests import Edit
from vnxd.host.text import decode, one_line
from vnxd.queue.formats import MAX_FILE_BYTES


def _predecessors(*flags: str, text: str) -> Callable[[F], F]:
    offer = suggestions.dispatches()
    return click.option(
        *flags, metavar="ID", multiple=True, callback=resolve_all, shell_complete=offer, help=text
    )


@click.command()
@several_ids("queued", "held")
@click.option("--priority", "-p", type=Parsed("P0..P3", notation.parse_priority))
@_predecessors("--after", "-a", text="Wait for this, in place of all that it waited for.")
@_predecessors("--add-after", text="Wait for this as well.")
@click.option(
    "--remove-after", metavar="ID", multiple=True, help="No longer wait for this; give its whole name."
)
@click.option("--no-after", is_flag=True, help="Wait for nothing.")
@click.option("--hold/--no-hold", default=None, help="Wait for `vnxd release`, or no longer.")
@click.option("--text", "-m", help="Its new instruction.")
@click.option("--file", "-f", type=click.File("rb"), help="Read its new instruction from this file, or `-`.")
@locating
def edit(
    ids: tuple[str, ...],
    priority: Priority | None,
    after: tuple[str, ...],
    add_after: tuple[str, ...],
    remove_after: tuple[str, ...],
    no_after: bool,
    hold: bool | None,
    text: str | None,
    file: IO[bytes] | None,
) -> None:
    """Change a dispatch that has not started.

    With no option, its instruction opens in your editor. A new text is only text: it sets no field.

    \b
    Examples:
      vnxd edit login-fix --priority P0 --after schema
      vnxd edit docs-pass lint-pass --hold
    """
    if after and no_after:
        raise click.UsageError("give --after or --no-after, not both")
    if file and text is not None:
        raise click.UsageError("give --text or --file, not both")
    home = find_home()
    change = Edit("", priority, after or (() if no_after else None), add_after, remove_after, hold)
    given = _decoded(file.read(MAX_FILE_BYTES + 1)) if file else text and _decoded(os.fsencode(text))
    in_editor = given is None and change == Edit("")
    if in_editor and not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise click.UsageError("say what to change, such as `--priority P0` or `--text`")

    def change_one(name: str) -> None:
        new = click.edit(editing.instruction(home, name), extension=".md") if in_editor else given
        editing.edit(home, replace(change, dispatch_id=name), new)
        say(f"{name} is unchanged." if in_editor and new is None else _confirmation(home, name))

    for_each(ids, change_one)


def _decoded(data: bytes) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise VnxdError(f"the new text is over {MAX_FILE_BYTES >> 20} MiB; have it name a file to read")
    try:
        return decode(data) if data else ""
    except ValueError as error:
        raise VnxdError(f"cannot read the new text: {error}") from None


def _confirmation(home: Home, name: str) -> str:
    if not (entry := editing.waiting(home).get(name)):
        return f"{name} is edited, and has started."
    after = f", after {one_line(', '.join(entry.after), 200)}" if entry.after else ""
    return f"{name} is {entry.state} at {entry.priority}{after}: {one_line(entry.title or '', 80)}"
