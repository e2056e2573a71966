"""The `vnxd simulate` command."""

import contextlib
from collections.abc import Callable
from typing import Any

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from vnxd import settings
from vnxd.cli.options import Parsed, find_home, given_config, json_option, locating, print_json
from vnxd.core.errors import VnxdError
from vnxd.core.notation import format_duration
from vnxd.host import toml
from vnxd.ledger import reader
from vnxd.sim import compare, loads
from vnxd.ui import figures

_TABLES = ("fleet", "rotation", "scheduler")
_ROWS: dict[str, tuple[str, Callable[[float], str]]] = {
    "rotations": ("Rotations", "{:,.0f}".format),
    "mid_dispatch_rotations": ("  in mid-dispatch", "{:,.0f}".format),
    "overlapping_rotations": ("  overlapping", "{:,.0f}".format),
    "started_above": ("Dispatches started above the threshold", "{:,.0f}".format),
    "requests_above_pct": ("Requests made above the threshold", "{:.1f}%".format),
    "tokens_above": ("Tokens produced above the threshold", lambda count: figures.tokens(round(count))),
    "mean_context_tokens": ("Mean context of a request", lambda count: figures.tokens(round(count))),
    "queue_wait_seconds": ("Mean queue wait", format_duration),
    "turnaround_seconds": ("Mean turnaround", format_duration),
}


def _change(text: str) -> tuple[str, dict[str, Any]]:
    tables: dict[str, Any] = {}
    for assignment in text.split(","):
        key, equals, value = (part.strip() for part in assignment.partition("="))
        table, _, name = key.rpartition(".")
        if not equals or (table or "rotation") not in _TABLES:
            raise ValueError(f"write it like rotation.rotate_pct=60, with a key of {', '.join(_TABLES)}")
        parsed: object = value
        with contextlib.suppress(ValueError):
            parsed = toml.loads(f"value = {value}")["value"]
        tables.setdefault(table or "rotation", {})[name] = parsed
    return text, tables


def _utilisation(text: str) -> float:
    if text.lower() == "all":
        return 0.0
    with contextlib.suppress(ValueError):
        share = float(text.removesuffix("%"))
        share /= 100 if share > 1 or text.endswith("%") else 1
        if 0 < share <= 1:
            return share
    raise ValueError("give a percentage, or `all` to queue everything at once")


@click.command()
@click.option(
    "--load", type=click.Choice(["light", "coding", "real", "ledger"]), default="coding", show_default=True
)
@click.option(
    "--utilisation",
    type=Parsed("percent|all", _utilisation),
    default="70",
    show_default=True,
    help="How busy the arrivals keep the workers; `all` queues everything at once.",
)
@click.option("--dispatches", type=click.IntRange(1), default=1000, show_default=True)
@click.option(
    "--seeds", type=click.IntRange(1), default=2, show_default=True, help="Runs to take the mean of."
)
@click.option(
    "--window",
    type=click.IntRange(1000),
    help="Default: agent.context_window, else the ledger's, else 200,000.",
)
@click.option(
    "--fresh",
    type=click.IntRange(100),
    help="A fresh session's tokens. Default: 20,000, or 33,000 on the real load.",
)
@click.option(
    "--try", "changes", type=Parsed("key=value,...", _change), multiple=True, help="Settings to compare."
)
@json_option
@locating
def simulate(
    load: str,
    utilisation: float,
    dispatches: int,
    seeds: int,
    window: int | None,
    fresh: int | None,
    changes: tuple[tuple[str, dict[str, Any]], ...],
    as_json: bool,
) -> None:
    """Compare rotation settings in virtual time, on the real core.

    It sets your settings, and each --try, beside the baseline: least-recently-used placement under a
    strict cooldown. With --load ledger it replays this project's own dispatches as they arrived,
    and --load real has the sizes and times of public sessions of real models.

    \b
    Example:
      vnxd simulate --load ledger --try rotate_pct=55 --try cooldown=5m,floor_pct=40
    """
    home = find_home()
    loaded = settings.load(home.config(given_config()))
    own = loaded.model_dump(include=set(_TABLES), exclude_unset=True)
    if not loaded.fleet.workers:
        raise VnxdError("cannot simulate a fleet without workers; set fleet.workers")
    window = window or loaded.agent.context_window
    if load == "ledger":
        rows = list(reader.everything(home.ledger))
        runs = [loads.recorded(rows)]
        window = window or loads.recorded_window(rows)
        if not runs[0]:
            raise VnxdError(f"there is no completed dispatch in {home.ledger} to replay; try --load coding")
    else:
        runs = [
            loads.synthetic(load, dispatches, loaded.fleet.workers, utilisation, seed)
            for seed in range(seeds)
        ]
    policies = {"baseline": compare.policy_of(own, compare.BASELINE), "yours": compare.policy_of(own)}
    policies |= {name: compare.policy_of(own, tables) for name, tables in changes}
    window = window or 200_000
    fresh = fresh or (loads.REAL_FRESH_TOKENS if load == "real" else loads.FRESH_TOKENS)
    results = compare.compare(policies, runs, window=window, fresh_tokens=fresh)
    if as_json:
        print_json(
            {
                "load": load,
                "dispatches": len(runs[0]),
                "runs": len(runs),
                "window": window,
                "results": results,
            }
        )
        return
    table = Table("", box=None, pad_edge=False, header_style="dim")
    for name in results:
        table.add_column(Text(name.replace(",", "\n")), justify="right")
    for key, (label, written) in _ROWS.items():
        table.add_row(label, *(written(each[key]) for each in results.values()))
    mean = f", mean of {len(runs)} seeds" if len(runs) > 1 else ""
    click.echo(f"{len(runs[0]):,} dispatches of the {load} load, window {figures.tokens(window)}{mean}\n")
    Console().print(table)
    if changes:
        click.echo(
            "\nEach column is held to its own threshold. To compare thresholds, go by the mean context."
        )
