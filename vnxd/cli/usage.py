"""The `vnxd usage` command."""

import csv
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import click
import msgspec

from vnxd.cli.options import find_home, given_config, given_home, json_option, locating, print_json, say
from vnxd.core.model.values import Price
from vnxd.host import files, imports, paths
from vnxd.host.text import one_line, visible
from vnxd.insight.usage import DIMENSIONS, KINDS, totals
from vnxd.ledger import reader
from vnxd.ui.usage import table

_NAMED_FILES = 10
_PRICES = re.compile(rb"^[^#\n]*prices", re.I | re.M)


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
        _suggest(rows, as_json)
        return
    groups = totals(rows, by)
    if as_json:
        print_json(groups)
    elif as_csv:
        writer = csv.DictWriter(sys.stdout, [*by, *KINDS, "total_tokens", "cost_usd", "unpriced_tokens"])
        writer.writeheader()
        writer.writerows(group | {each: _csv_safe(group[each]) for each in by} for group in groups)
    elif groups:
        click.echo(table(groups, by))
    else:
        say("Nothing has been spent yet" + (" in those logs." if logs else f" in {find_home().root}."))


def _billed(logs: tuple[Path, ...]) -> list[reader.Row]:
    """Return the usage in the CLIs' logs as rows, and warn of each log whose usage is missing or partial."""
    with imports.without_gc():
        from vnxd.insight import bills

        rows, gaps = bills.statement(logs, _own_prices())
    for reason in dict.fromkeys(gap.reason for gap in gaps):
        names = [visible(gap.path) for gap in gaps if gap.reason == reason]
        for name in names[:_NAMED_FILES]:
            say(f"{name} {reason}.")
        if len(names) > _NAMED_FILES:
            say(f"The same goes for {len(names) - _NAMED_FILES:,} more.")
    return rows


def _own_prices() -> dict[str, Price]:
    """Return the user's own prices.

    The settings are loaded only if they may have any, as that takes as long as reading 200 MB of logs.
    """
    located = given_home() or given_config()
    config = find_home().config(given_config()) if located else paths.project_config(Path.cwd())
    written = files.read_written(config).replace(b"\0", b"") if config else b""
    if not _PRICES.search(written) and not any(name.upper().startswith("VNXD_PRICES") for name in os.environ):
        return {}
    from vnxd import settings

    return settings.load(config).dollars


def _csv_safe(cell: str | None) -> str:
    """Escape a CSV cell that begins like a formula, as a spreadsheet would run it."""
    cell = one_line(cell or "", 200)
    return "'" * cell.startswith(("=", "+", "-", "@")) + cell


def _suggest(rows: Iterable[reader.Row], as_json: bool) -> None:
    import tomli_w

    from vnxd.insight import thresholds

    suggestions = thresholds.suggest(rows)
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
