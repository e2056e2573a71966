"""The `vnxd service` command."""

import os
import sys
import time

import click
import msgspec
from platformdirs import user_config_path

from vnxd.cli.options import find_home, given_config, json_option, locating, print_json, say
from vnxd.client import service as client
from vnxd.core.errors import VnxdError
from vnxd.host import systemd, units
from vnxd.host.paths import Home

POLL_SECONDS = 1.0
_ONLY_LOGGED_IN = "only while you are logged in; run `sudo loginctl enable-linger $USER`"


@click.group()
@locating
def service() -> None:
    """Run vnxd under systemd.

    \b
    Example:
      vnxd service install
    """


@service.command()
@click.option("--now", is_flag=True, help="Also start them, now and at each boot.")
@click.option("--print", "only_print", is_flag=True, help="Print the units, and write nothing.")
@click.option("--web", is_flag=True, help="Add a unit for `vnxd web`.")
@locating
def install(now: bool, only_print: bool, web: bool) -> None:
    """Write this project's user units, with this installation's paths and this shell's PATH.

    \b
    Example:
      vnxd service install --now
    """
    from vnxd import agents
    from vnxd.cli.web import require_extra
    from vnxd.daemon.main import preflight

    if now and only_print:
        raise click.UsageError("--print writes nothing, so --now has nothing to start; give one of them")
    home, config = find_home(), given_config()
    preflight(home, config)
    if web:
        require_extra()
    kept = ["PATH", *(name for agent in agents.PROVIDERS.values() for name in agent.location_variables)]
    variables = {name: os.environ[name] for name in kept if name in os.environ}
    texts = units.render(home, config, variables, web=web)
    if only_print:
        click.echo("\n".join(f"# {name}\n{text}" for name, text in texts.items()), nl=False)
        return
    if now:
        client.check_start(home)
    for path in client.write(home, texts):
        click.echo(path)
    say(
        "\nA service does not get your shell's variables. Put any that vnxd or the agents need, such as an\n"
        f"API key, in {user_config_path('vnxd') / 'environment'} as NAME=value lines, with mode 600.\n"
    )
    if now:
        _start(home)
    else:
        say(f"`vnxd service install --now{' --web' * web}` turns it on.")
    if web:
        say("`vnxd web --link` signs you in to the web pages.")


def _start(home: Home) -> None:
    watching = f"`journalctl --user -u {units.name(home)}`"
    try:
        client.start(home)
    except VnxdError as error:
        raise VnxdError(f"the service is installed, and has not started; see {watching}. {error}") from None
    try:
        if not systemd.lingers():
            systemd.enable_lingering()
    except VnxdError as error:
        raise VnxdError(f"the service runs, but {_ONLY_LOGGED_IN}. {error}") from None
    say(f"vnxd is running. It starts at boot, and goes on after you log out. Its log is in {watching}.")


@service.command()
@json_option
@locating
def status(as_json: bool) -> None:
    """Show how the project's units stand. It exits with 3 unless the daemon's unit is active.

    \b
    Example:
      vnxd service status
    """
    home = find_home()
    found, lingers = systemd.status(client.installed(home)), systemd.lingers()
    if as_json:
        print_json({"units": msgspec.to_builtins(found), "lingering": lingers})
    else:
        for unit in found:
            facts = [
                f"{unit.state} ({unit.sub_state})",
                *[f"pid {unit.pid}"] * bool(unit.pid),
                *["enabled" if unit.enabled else "disabled"] * (unit.name != units.tmux_name(home)),
                *[f"restarts: {unit.restarts}"] * bool(unit.restarts),
            ]
            click.echo(f"{unit.name}: {', '.join(facts)}")
        click.echo("Lingering is on." if lingers else f"Lingering is off, so it runs {_ONLY_LOGGED_IN}.")
    sys.exit(0 if any((unit.name, unit.state) == (units.name(home), "active") for unit in found) else 3)


@service.command()
@locating
def uninstall() -> None:
    """Stop and remove the project's units. That ends the agents; their dispatches go on at the next start.

    \b
    Example:
      vnxd service uninstall
    """
    for path in client.uninstall(find_home()):
        click.echo(path)
    say("The units are stopped and removed. The home and the branches stay, and so does lingering.")


@service.command("tmux", hidden=True)
@locating
def serve_tmux() -> None:
    """Be the project's tmux server. The tmux unit runs this.

    \b
    Example:
      vnxd service tmux
    """
    import anyio

    from vnxd import agents
    from vnxd.host import environment, tmux

    home = find_home()
    home.create()
    environment.cleanse(agents.session_variables())
    server = tmux.Tmux(home)
    if anyio.run(server.running):
        say("A tmux server from outside systemd has the terminals; waiting for it to end.")
        while anyio.run(server.running):
            time.sleep(POLL_SECONDS)
    server.serve()
