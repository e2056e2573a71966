"""The `vnxd release` command."""

import click

from vnxd.cli.id_argument import for_each, several_ids
from vnxd.cli.options import find_home, locating, say
from vnxd.client import steering


@click.command()
@several_ids("held")
@click.option("--message", "-m", help="Words for its agent, such as the answer that it was blocked on.")
@click.option("--done", is_flag=True, help="Accept its work as finished. Its checks still have to pass.")
@locating
def release(ids: tuple[str, ...], message: str | None, done: bool) -> None:
    """Let held dispatches run, or accept their work as done.

    \b
    Example:
      vnxd release login-fix -m "Use the staging database"
    """
    home = find_home()

    def release_one(name: str) -> None:
        try:
            steering.release(home, name, message, done=done)
        except steering.MessageTooLong as error:
            raise click.UsageError(str(error)) from None
        say(f"{name} is {'accepted, and completes unless a check fails' if done else 'queued'}.")

    for_each(ids, release_one)
