"""`vnxd show`."""

import contextlib

import click
from rich.console import Console

from vnxd.cli import suggestions
from vnxd.cli.options import find_home, json_option, locating, print_json, say
from vnxd.client import shared_queue
from vnxd.client.intake import await_intake
from vnxd.cluster import unshared
from vnxd.core.errors import VnxdError
from vnxd.host import control
from vnxd.insight.story import namesake, story
from vnxd.ui.story import render


@click.command()
@click.argument("dispatch_id", metavar="ID", shell_complete=suggestions.dispatches())
@json_option
@locating
def show(dispatch_id: str, as_json: bool) -> None:
    """Show a dispatch's timeline, result, checks, tokens and cost, and where its work is.

    \b
    Example:
      vnxd show login-fix
    """
    home = find_home()
    await_intake(home, dispatch_id)
    if remark := namesake(home, dispatch_id):
        say(remark)
    found = None
    if asked := not unshared(home, dispatch_id):
        try:
            found = shared_queue.look_up(home, dispatch_id)
        except VnxdError as error:
            asked = False
            if home.shared(dispatch_id).exists() or not isinstance(error, control.NotRunning):
                say(f"This is only what this host knows, as {error}")
    report = story(home, dispatch_id, found)
    report["waiting_for"] = found and found["waiting_for"]
    if asked and not found and shared_queue.is_elsewhere(report["timeline"][-1]):
        report |= {"state": "unknown", "detail": shared_queue.forgotten(dispatch_id)}
    with contextlib.suppress(VnxdError):
        for entry in control.ask(home, "status")["queue"] if report["state"] in ("queued", "held") else ():
            if entry["dispatch_id"] == dispatch_id:
                report["waiting_for"] = entry["waiting_for"]
    if as_json:
        print_json(report)
    else:
        Console().print(render(report), soft_wrap=True)
