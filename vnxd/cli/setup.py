"""Setting a project up."""

import re

import click
import tomli_w

from vnxd import agents, settings
from vnxd.cli.common import find_home, given_config, json_option, locating, print_json, say
from vnxd.core.errors import VnxdError
from vnxd.host import shipped
from vnxd.host.paths import CONFIG_NAME, LINK_NAME


@click.command()
@click.option("--provider", type=click.Choice(list(agents.PROVIDERS)), help="The agent CLI to run.")
@click.option("--workers", type=click.IntRange(0, 200), help="How many besides T0.")
@locating
def init(provider: str | None, workers: int | None) -> None:
    """Write a commented vnxd.toml, and make the queue. Neither is needed for `vnxd start`.

    \b
    Example:
      vnxd init --workers 2
    """
    home = find_home()
    path = given_config() or home.root / CONFIG_NAME
    chosen = {
        key: value for key, value in (("provider", provider), ("workers", workers)) if value is not None
    }
    if path.exists() and chosen:
        raise VnxdError(f"{path} exists, and is never overwritten; set {' and '.join(chosen)} in it")
    if path.exists():
        say(f"Kept {path}")
    else:
        text = shipped.path("config/vnxd.toml").read_text()
        for key, value in chosen.items():
            line = tomli_w.dumps({key: value}).strip()
            text = re.sub(rf"^# {key} = \S+", f"{line}  ", text, count=1, flags=re.M)
        path.write_text(text)
        say(f"Wrote {path}")
    home.create()
    say(f"The queue is {home.root / LINK_NAME / 'queue'}\nNext: `vnxd doctor`, then `vnxd start`.")


@click.command()
@json_option
@locating
def config(as_json: bool) -> None:
    """Check the settings, and print them with every default filled in.

    Durations are in seconds. The values of agent.env, alerts.urls and the cluster's secrets are hidden.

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
