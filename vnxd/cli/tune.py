"""The `vnxd tune` command."""

from pathlib import Path

import click
import msgspec
from rich.console import Console

from vnxd import settings
from vnxd.cli.options import Parsed, find_home, given_config, json_option, locating, print_json
from vnxd.core.errors import VnxdError
from vnxd.core.notation import parse_tokens
from vnxd.host.text import one_line
from vnxd.insight import thresholds, tuning
from vnxd.insight.tuning import ledger_threads, log_threads
from vnxd.ledger import reader
from vnxd.ui import document
from vnxd.ui.tuning import blocks

_LEAST_TOKENS = 10_000


def _size(text: str) -> int:
    if (tokens := parse_tokens(text)) < _LEAST_TOKENS:
        raise ValueError("give at least 10,000 tokens, such as 130k")
    return tokens


@click.command()
@click.argument("logs", type=click.Path(exists=True, path_type=Path), nargs=-1)
@click.option("--at", type=Parsed("tokens", _size), multiple=True, help="A threshold to try, such as 120k.")
@click.option(
    "--reread",
    type=Parsed("tokens", parse_tokens),
    help="What a successor reads again. Default: the ledger's mean, else 20k.",
)
@click.option(
    "--window", type=Parsed("tokens", _size), help="Default: agent.context_window, else the ledger's."
)
@json_option
@locating
def tune(
    logs: tuple[Path, ...], at: tuple[int, ...], reread: int | None, window: int | None, as_json: bool
) -> None:
    """Show what other rotation thresholds would have cost. It needs no daemon.

    It replays the ledger's sessions, or the CLIs' own logs in the files or directories given.

    \b
    Examples:
      vnxd tune
      vnxd tune ~/.claude/projects --window 400k
      vnxd tune --at 110k --at 150k --reread 40k
    """
    home = find_home()
    loaded = settings.load(home.config(given_config()))
    if logs:
        sessions = log_threads.read(logs, loaded.dollars)
    else:
        sessions = ledger_threads.read(reader.everything(home.ledger), loaded.dollars)
    if not sessions.threads:
        raise VnxdError(_why_nothing(sessions, None if logs else home.ledger))
    sessions.window = window or loaded.agent.context_window or sessions.window
    quality = thresholds.suggest(reader.everything(home.ledger))
    found = tuning.tune(sessions, tuning.assume(sessions, reread), quality, at)
    if as_json:
        print_json(msgspec.to_builtins(found))
        return
    Console().print(document.for_terminal([*blocks(found), document.Heading("For vnxd.toml")]))
    click.echo(f"\n{found.toml}", nl=False)  # Never wrapped, so that it can be pasted.


def _why_nothing(sessions: log_threads.Sessions, ledger: Path | None) -> str:
    if sessions.unpriced:
        models = one_line(", ".join(sorted(sessions.unpriced_models)), 200)
        return f"cannot replay without a price for {models}; add one under [prices] in vnxd.toml"
    if ledger:
        return f"there is no session to replay in {ledger}; try your CLI's logs: vnxd tune ~/.claude/projects"
    return "there is no request of a main session in those logs"
