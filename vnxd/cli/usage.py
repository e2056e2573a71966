"""The `vnxd usage` command."""

import csv
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
import tomli_w

from vnxd.cli.options import find_home, given_config, json_option, locating, print_json, say
from vnxd.host import imports
from vnxd.host.text import one_line
from vnxd.insight import thresholds
from vnxd.insight.usage import DIMENSIONS, KINDS, totals
from vnxd.ledger import reader


@click.command()
@click.argument("logs", type=click.Path(exists=True, path_type=Path), nargs=-1)
@click.option(
    "--by", type=click.Choice(DIMENSIONS), multiple=True, help="Default: terminal, or for logs, day."
)
@click.option("--suggest", is_flag=True, help="Propose rotation.by_type thresholds from the checks' scores.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
@locating
def usage(logs: tuple[Path, ...], by: tuple[str, ...], suggest: bool, as_csv: bool, as_json: bool) -> None:
    """Sum the ledger's tokens and cost. It needs no daemon.

    Given files or directories, it sums the CLIs' own logs in them instead.

    \b
    Examples:
      vnxd usage --by day --by model
      vnxd usage ~/.claude/projects --by model
      vnxd usage --suggest
    """
    by = tuple(dict.fromkeys(by)) or ("day" if logs else "terminal",)
    if logs and (suggest or set(by) - {"model", "provider", "day"}):
        raise click.UsageError("a CLI's log can only be summed --by model, provider or day")
    rows = _billed(logs) if logs else reader.everything(find_home().ledger)
    if suggest:
        _suggest(thresholds.suggest(rows), as_json)
        return
    groups = totals(rows, by)
    if as_json:
        print_json(groups)
    elif as_csv:
        writer = csv.DictWriter(sys.stdout, [*by, *KINDS, "total_tokens", "cost_usd", "unpriced_tokens"])
        writer.writeheader()
        writer.writerows(group | {each: _csv_safe(group[each]) for each in by} for group in groups)
    elif groups:
        from rich.console import Console

        from vnxd.ui.usage import table

        Console().print(table(groups, by))
    else:
        say("Nothing has been spent yet" + (" in those logs." if logs else f" in {find_home().root}."))


def _billed(logs: tuple[Path, ...]) -> Iterator[reader.Row]:
    with imports.without_gc():
        import genai_prices.data  # noqa: F401 (`bills` would load it later, and more slowly.)

        from vnxd.insight import bills

    config = find_home().config(given_config())
    if not config and not any(name.upper().startswith("VNXD_PRICES") for name in os.environ):
        return bills.rows(logs, {})  # Loading the settings takes as long as reading 50 MB.
    with imports.without_gc():
        from vnxd import settings

    return bills.rows(logs, settings.load(config).dollars)


def _csv_safe(cell: str | None) -> str:
    """Escape a CSV cell that begins like a formula, as a spreadsheet would run it."""
    cell = one_line(cell or "", 200)
    return "'" * cell.startswith(("=", "+", "-", "@")) + cell


def _suggest(suggestions: list[thresholds.Suggestion], as_json: bool) -> None:
    if as_json:
        print_json(msgspec.to_builtins(suggestions))
        return
    if not suggestions:
        say('There is nothing to go on: give dispatches a `type`, and a check with score = "output".')
    if any(each.rotate_pct for each in suggestions):
        click.echo("[rotation.by_type]")
    for each in suggestions:
        if each.rotate_pct:
            click.echo(f"{tomli_w.dumps({each.type: each.rotate_pct}).strip()}  # {each.detail}")
        else:
            click.echo(f"# {each.type} (n={each.samples}): {each.detail}")
