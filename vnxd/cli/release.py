"""The `vnxd release` command."""

import click

from vnxd.cli import suggestions
from vnxd.cli.options import find_home, locating, say
from vnxd.client import steering


@click.command()
@click.argument("dispatch_id", metavar="ID", shell_complete=suggestions.dispatches("held"))
@click.option("--message", "-m", help="Words for its agent, such as the answer that it was blocked on.")
@click.option("--done", is_flag=True, help="Accept its work as finished. Its checks still have to pass.")
@locating
def release(dispatch_id: str, message: str | None, done: bool) -> None:
    """Let a held dispatch run, or accept its work as done.

    \b
    Example:
      vnxd release login-fix -m "Use the staging database"
    """
    try:
        steering.release(find_home(), dispatch_id, message, done=done)
    except steering.MessageTooLong as error:
        raise click.UsageError(str(error)) from None
    say(f"{dispatch_id} is {'accepted, and completes unless a check fails' if done else 'queued'}.")
