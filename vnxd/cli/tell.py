"""The `vnxd tell` command."""

import sys

import click

from vnxd.cli import suggestions
from vnxd.cli.id_argument import for_each, one_id
from vnxd.cli.options import find_home, locating, say
from vnxd.client import ids, steering
from vnxd.core.model.words import MAX_TELL_CHARACTERS
from vnxd.host.text import decode

_MOST_BYTES = 8 * MAX_TELL_CHARACTERS + 4
"""The most bytes that a message of the longest length can take: in the widest encoding, with CRLF."""


@click.command()
@one_id(*suggestions.UNFINISHED)
@click.argument("text", nargs=-1)
@click.option("--message", "-m", help="The text. Every argument is then an ID.")
@locating
def tell(dispatch_id: str, text: tuple[str, ...], message: str | None) -> None:
    """Add to an unfinished dispatch's instruction.

    A running agent gets TEXT at its next tool call, and every later session gets it word for word.
    It may have 8,000 characters. With `-`, or piped in, it is read from standard input.

    \b
    Examples:
      vnxd tell login-fix "Leave the session cookie's name as it is"
      vnxd tell login-fix logout-fix -m "The staging database is down"
    """
    home, others = find_home(), () if message is None else text
    names = dict.fromkeys([dispatch_id, *(ids.resolve(home, each) for each in others)])
    words = message if message is not None else _read(text) if text in ((), ("-",)) else " ".join(text)

    def tell_one(name: str) -> None:
        try:
            asks = steering.tell(home, name, words)
        except steering.MessageTooLong as error:
            raise click.UsageError(str(error)) from None
        say(f"Added to {name}. `vnxd show {name}` says when its agent has had it.")
        if asks:
            say(f"{name} still waits for an answer: see `vnxd asks`, or run `{asks[0].command}`.")

    for_each(names, tell_one)


def _read(given: tuple[str, ...]) -> str:
    stdin = sys.stdin.buffer
    if not given and stdin.isatty():
        raise click.UsageError("give the TEXT, or `-` to type it")
    if len(data := stdin.read(_MOST_BYTES + 1)) > _MOST_BYTES:
        raise click.UsageError(
            f"keep the message to {MAX_TELL_CHARACTERS:,} characters, or name a file in it"
        )
    try:
        return decode(data).removesuffix("\n") if data else ""
    except ValueError as error:
        raise click.UsageError(f"cannot read standard input: {error}") from None
