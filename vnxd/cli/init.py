"""The `vnxd init` command."""

import json
import os
import re
import textwrap
from pathlib import Path

import click
import tomli_w

from vnxd import agents
from vnxd.cli.options import find_home, given_config, locating, say
from vnxd.client import unattended
from vnxd.core.errors import VnxdError
from vnxd.host import shipped
from vnxd.host.paths import CONFIG_NAME, LINK_NAME
from vnxd.host.worktrees import protected
from vnxd.settings.tables import AgentSettings


@click.command()
@click.option("--provider", type=click.Choice(list(agents.PROVIDERS)), help="The agent CLI to run.")
@click.option("--workers", type=click.IntRange(0, 200), help="How many besides T0.")
@click.option(
    "--unattended", "alone", is_flag=True, help="Choose a test command, a sandbox and a budget, and say why."
)
@locating
def init(provider: str | None, workers: int | None, alone: bool) -> None:
    """Write a commented vnxd.toml, and make the queue. Neither is needed for `vnxd start`.

    \b
    Examples:
      vnxd init --workers 2
      vnxd init --unattended
    """
    home = find_home()
    path = given_config() or home.root / CONFIG_NAME
    if alone:
        provider = provider or os.environ.get("VNXD_AGENT__PROVIDER", "").lower() or AgentSettings().provider
        _write_unattended(path, unattended.choose(home.root, provider, workers))
    else:
        _write_defaults(path, provider, workers, protected.propose(home.root))
    home.create()
    say(f"The queue is {home.root / LINK_NAME / 'queue'}\nNext: `vnxd doctor`, then `vnxd start`.")


def _write_defaults(path: Path, provider: str | None, workers: int | None, tests: list[str]) -> None:
    chosen = {
        key: value for key, value in (("provider", provider), ("workers", workers)) if value is not None
    }
    if path.exists() and chosen:
        raise VnxdError(f"{path} exists, and is never overwritten; set {' and '.join(chosen)} in it")
    if path.exists():
        say(f"Kept {path}")
        return
    text = shipped.path("config/vnxd.toml").read_text()
    for key, value in chosen.items():
        line = tomli_w.dumps({key: value}).strip()
        text = re.sub(rf"^# {key} = \S+", f"{line}  ", text, count=1, flags=re.M)
    protect = f"protect = {json.dumps(tests)}"
    path.write_text(re.sub(r"^## protect = \[.*?\]", f"## {protect}", text, flags=re.M) if tests else text)
    say(f"Wrote {path}")
    if tests:
        say(
            f"So that no agent passes by changing your tests, turn on [checks.tests] there, with\n  {protect}"
        )


def _write_unattended(path: Path, choices: list[unattended.Choice]) -> None:
    text = unattended.as_toml(choices)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        click.echo(text)
        raise VnxdError(f"{path} exists, and is never overwritten; copy what you want from above") from None
    say(f"Wrote {path}\n")
    width = max(len(each.table) for each in choices) + 2
    for each in choices:
        click.echo(_wrapped(each.table.ljust(width), each.why))
    click.echo("\nBefore you leave it alone:")
    for gap in filter(None, (each.gap for each in choices)):
        click.echo(_wrapped("- ", gap))
    click.echo()


def _wrapped(lead: str, words: str) -> str:
    indent = " " * len(lead)
    return textwrap.fill(words, 100, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False)
