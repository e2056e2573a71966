"""The `vnxd service` command."""

import os
import time

import anyio
import click
from platformdirs import user_config_path

from vnxd import agents
from vnxd.cli.options import find_home, given_config, locating, say
from vnxd.cli.web import require_extra
from vnxd.daemon.main import preflight
from vnxd.host import environment, files, lock, tmux, units

POLL_SECONDS = 1.0


@click.group()
@locating
def service() -> None:
    """Run vnxd under systemd.

    \b
    Example:
      vnxd service install
    """


@service.command()
@click.option("--print", "only_print", is_flag=True, help="Print the units, and write nothing.")
@click.option("--web", is_flag=True, help="Add a unit for `vnxd web`.")
@locating
def install(only_print: bool, web: bool) -> None:
    """Write this project's user units, with this installation's paths and this shell's PATH.

    \b
    Example:
      vnxd service install
    """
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
    home.create()
    directory = user_config_path("systemd") / "user"
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        files.write(directory / name, text, mode=0o644)
        click.echo(directory / name)
    unit = units.name(home)
    steps = [
        *(["vnxd stop --terminals    # so that systemd starts the agents"] if lock.holder(home) else []),
        "systemctl --user daemon-reload",
        f"systemctl --user enable --now {unit}",
        *[f"systemctl --user enable --now {units.web_name(home)}", "vnxd web --link    # to sign in"] * web,
        "loginctl enable-linger    # start at boot, and keep running after you log out",
        f"journalctl --user -f -u {unit}",
    ]
    say("\nTo turn it on and watch it:\n" + "".join(f"  {step}\n" for step in steps))
    say(
        "A service does not get your shell's variables. Put any that vnxd or the agents need, such as an\n"
        f"API key, in {user_config_path('vnxd') / 'environment'} as NAME=value lines, with mode 600."
    )


@service.command("tmux", hidden=True)
@locating
def serve_tmux() -> None:
    """Be the project's tmux server. The tmux unit runs this.

    \b
    Example:
      vnxd service tmux
    """
    home = find_home()
    home.create()
    environment.cleanse(agents.session_variables())
    server = tmux.Tmux(home)
    if anyio.run(server.running):
        say("A tmux server from outside systemd has the terminals; waiting for it to end.")
        while anyio.run(server.running):
            time.sleep(POLL_SECONDS)
    server.serve()
