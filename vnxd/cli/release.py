"""The `vnxd release` command."""

import click

from vnxd.cli import suggestions
from vnxd.cli.options import find_home, locating, say
from vnxd.client.intake import await_intake
from vnxd.host import control
from vnxd.host.text import visible

MAX_MESSAGE_CHARACTERS = 10_000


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
    home = find_home()
    await_intake(home, dispatch_id)
    if message and len(message) > MAX_MESSAGE_CHARACTERS:
        raise click.UsageError(
            f"keep the message to {MAX_MESSAGE_CHARACTERS:,} characters, or name a file in it"
        )
    control.ask(home, "accept" if done else "release", dispatch_id, message and visible(message))
    say(f"{dispatch_id} is {'accepted, and completes unless a check fails' if done else 'queued'}.")
