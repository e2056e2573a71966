"""The `vnxd answer` command."""

import re

import click

from vnxd.cli import suggestions
from vnxd.cli.options import find_home, locating, say
from vnxd.client import asks, ids
from vnxd.client.steering import MessageTooLong

_ASK_ID = re.compile(r"ask-[0-9]+")
_CHOICE = re.compile(r"yes|no|[0-9]+(,[0-9]+)*")


@click.command()
@click.argument("target", metavar="ID", shell_complete=suggestions.asks)
@click.argument("choice", metavar="[yes|no|NUMBER]", required=False)
@click.option("--message", "-m", help="Words for the agent: the answer itself, or a remark beside it.")
@locating
def answer(target: str, choice: str | None, message: str | None) -> None:
    """Answer a permission, a question or a held dispatch.

    ID is an ask, or a dispatch or terminal that has exactly one. `vnxd asks` says what each one takes.

    \b
    Example:
      vnxd answer ask-57 no -m "Use the staging database"
    """
    if choice is not None:
        choice = {"y": "yes", "n": "no"}.get(choice.lower(), choice.lower())
        if not _CHOICE.fullmatch(choice):
            raise click.UsageError("answer with yes, no or an option's number; other words go after -m")
    elif not (message or "").strip():
        raise click.UsageError("give an answer: yes, no, an option's number, or words after -m")
    home = find_home()
    target = target if _ASK_ID.fullmatch(target) else ids.resolve_unless_terminal(home, target)
    try:
        answered = asks.answer(home, target, choice, message)
    except MessageTooLong as error:
        raise click.UsageError(str(error)) from None
    say(f"{answered.ask_id} is answered: {answered.effect}.")
