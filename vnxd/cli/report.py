"""The `vnxd report` command."""

import json
from datetime import datetime
from pathlib import Path

import click
import msgspec

from vnxd.cli import output
from vnxd.cli.options import find_home, locating, say
from vnxd.cli.progress import progress
from vnxd.cli.since import since_option
from vnxd.client import listing
from vnxd.core.errors import VnxdError
from vnxd.host import imports
from vnxd.insight.report import of_ledger
from vnxd.ledger import reader
from vnxd.ui.report import page

DEFAULT_FILE = "vnxd-report.html"


@click.command()
@click.option(
    "--output",
    "-o",
    "target",
    metavar="FILE",
    help=f"Where to write it, or - to print it.  [default: {DEFAULT_FILE}]",
)
@since_option("A duration back from now, or a local date.")
@click.option("--json", "as_json", is_flag=True, help="Print the statistics as JSON, in place of the page.")
@locating
def report(target: str | None, since: datetime | None, as_json: bool) -> None:
    """Write an HTML report from the ledger. It needs no daemon.

    \b
    Examples:
      vnxd report --since 12h -o night.html
      vnxd report --json | jq .rotations.all
    """
    home = find_home()
    with progress("Reading the ledger") as advance, imports.without_gc():
        found = of_ledger(home.ledger, since, advance)
    if not found:
        if since and any(reader.everything(home.ledger)):
            raise VnxdError(
                f"there is nothing to report: {home.ledger} has no receipt since "
                f"{since:%Y-%m-%d %H:%M %Z}; give an earlier --since, or none"
            )
        raise VnxdError(f"there is nothing to report: no receipts in {home.ledger} yet; run `vnxd start`")
    if as_json:
        text = json.dumps(msgspec.to_builtins(found.statistics), indent=2) + "\n"
    else:
        # With --home, the working directory may be another project's.
        own = (home.root / ".vnxd").resolve() == home.path.resolve()
        with progress("Indexing the ledger") as advance:
            dispatches = listing.overview(home, since=since, progress=advance)
        text = page(found, home.root.name if own else None, dispatches)
    target = target or ("-" if as_json else DEFAULT_FILE)
    # It quotes agents, so it starts out as private as the ledger.
    output.write(target, text, "the report", spare={"the ledger": home.ledger}, mode=0o600)
    if target != "-":
        say(f"Wrote {Path(target).absolute()} from {found.statistics.receipts:,} receipts.")
