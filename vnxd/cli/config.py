"""The `vnxd config` command."""

import click
import tomli_w

from vnxd import agents, settings
from vnxd.cli.options import find_home, given_config, json_option, locating, print_json, say


@click.command()
@json_option
@locating
def config(as_json: bool) -> None:
    """Check the settings, and print them with every default filled in.

    Durations are in seconds. The values of agent.env, alerts.urls, web.token and the cluster's secrets
    are hidden.

    \b
    Example:
      VNXD_FLEET__WORKERS=2 vnxd config
    """
    path = find_home().config(given_config())
    loaded = settings.load(path)
    for name in loaded.names:
        agents.get(loaded.of(name).agent.provider)
    tables = loaded.model_dump(mode="json", exclude_none=not as_json)  # TOML has no null.
    tables["terminals"] = {
        name: each.model_dump(mode="json", exclude_unset=True, exclude_none=not as_json)
        for name, each in loaded.terminals.items()
    }
    if as_json:
        print_json(tables)
    else:
        say(f"From {path}" if path else "There is no vnxd.toml; these are the defaults.")
        click.echo(tomli_w.dumps(tables), nl=False)
