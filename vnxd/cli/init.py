"""The `vnxd init` command."""

import re

import click
import tomli_w

from vnxd import agents
from vnxd.cli.options import find_home, given_config, locating, say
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
