"""The commands that tell the running daemon to do something."""

import os

import click

from vnxd.cli import suggestions
from vnxd.cli.arrival import settle
from vnxd.cli.common import ANY_TERMINAL, TERMINAL, find_home, locating, say
from vnxd.host import control
from vnxd.host.text import visible

MAX_MESSAGE_CHARACTERS = 10_000


@click.command()
@locating
def reload() -> None:
    """Have the daemon read the settings again. It keeps the old ones if the new are bad.

    \b
    Example:
      vnxd reload
    """
    control.ask(find_home(), "reload")
    say("Reloaded. Changes to [agent] apply from each terminal's next process.")


@click.command()
@click.argument("terminal", type=TERMINAL, required=False)
@locating
def rotate(terminal: str | None) -> None:
    """Rotate a terminal's session once its current work is done.

    Run by an agent without a name, it rotates that agent's own terminal.

    \b
    Example:
      vnxd rotate T1
    """
    terminal = terminal or os.environ.get("VNXD_TERMINAL")
    if not terminal:
        raise click.UsageError("name the terminal, as in `vnxd rotate T1`")
    control.ask(find_home(), "rotate", terminal)
    say(f"{terminal} will be rotated at its next boundary.")


@click.command()
@click.argument("terminal", type=ANY_TERMINAL)
@locating
def restart(terminal: str) -> None:
    """Replace a terminal's agent now, or bring back one that is down.

    A dispatch that it was running goes on from a handover that vnxd builds.

    \b
    Example:
      vnxd restart T2
    """
    control.ask(find_home(), "restart", terminal)
    say(f"{terminal} is restarting.")


@click.command()
@click.argument("terminal", type=TERMINAL, required=False)
@locating
def pause(terminal: str | None) -> None:
    """Give no new work to a terminal, or to any. Running work goes on.

    \b
    Example:
      vnxd pause T2
    """
    control.ask(find_home(), "pause", terminal)
    say(f"{terminal or 'The fleet'} is paused.")


@click.command()
@click.argument("terminal", type=ANY_TERMINAL, required=False)
@locating
def resume(terminal: str | None) -> None:
    """End a pause, and tell an interrupted or limited agent to carry on.

    \b
    Example:
      vnxd resume
    """
    home = find_home()
    before = control.ask(home, "status")
    control.ask(home, "resume", terminal)
    concerned = [each for each in before["terminals"] if terminal in (None, each["name"])]
    stuck = [
        each for each in control.ask(home, "status")["terminals"] if each["state"] in ("waiting", "down")
    ]
    stood = [each for each in concerned if each["paused"] or each["state"] in ("waiting", "limited")]
    names = {each["name"] for each in stuck}
    if before["paused"] or any(each["paused"] or each["name"] not in names for each in stood):
        say(f"{terminal or 'The fleet'} is resumed.")
    else:
        say(f"There was nothing to resume{f' on {terminal}' if terminal else ''}.")
    for each in () if terminal else stuck:
        say(f"{each['name']} is still {each['state']}; see `vnxd status`.")


@click.command()
@click.argument("dispatch_id", metavar="ID", shell_complete=suggestions.dispatches(*suggestions.UNFINISHED))
@locating
def cancel(dispatch_id: str) -> None:
    """Cancel a dispatch. If it is running, its agent is ended and replaced.

    \b
    Example:
      vnxd cancel login-fix
    """
    home = find_home()
    settle(home, dispatch_id)
    control.ask(home, "cancel", dispatch_id)
    say(f"{dispatch_id} is being cancelled.")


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
    settle(home, dispatch_id)
    if message and len(message) > MAX_MESSAGE_CHARACTERS:
        raise click.UsageError(
            f"keep the message to {MAX_MESSAGE_CHARACTERS:,} characters, or name a file in it"
        )
    control.ask(home, "accept" if done else "release", dispatch_id, message and visible(message))
    say(f"{dispatch_id} is {'accepted, and completes unless a check fails' if done else 'queued'}.")


@click.command()
@click.argument("dispatch_id", metavar="ID", shell_complete=suggestions.dispatches(*suggestions.ENDED))
@locating
def retry(dispatch_id: str) -> None:
    """Run a finished dispatch again, with those that failed only because it did.

    It gets a fresh session, and goes on from its branch if it has one.

    \b
    Example:
      vnxd retry login-fix
    """
    say(f"Queued again: {', '.join(control.ask(find_home(), 'retry', dispatch_id)['retried'])}")
