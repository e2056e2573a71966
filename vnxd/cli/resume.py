"""The `vnxd resume` command."""

import click

from vnxd.cli.options import find_home, locating, say
from vnxd.cli.terminal_argument import ANY_TERMINAL
from vnxd.host import control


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
