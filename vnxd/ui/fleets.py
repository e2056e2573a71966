"""`vnxd status --fleets`: one line for each fleet, or one object."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rich.text import Text

from vnxd.client.fleets import FleetReport
from vnxd.host.text import one_line, visible
from vnxd.ui import health


def lines(fleets: Sequence[FleetReport]) -> Iterator[Text]:
    if not fleets:
        yield Text("You have no fleets. `vnxd start` in a project makes one.")
    names = [visible(_short(each.home.root)) for each in fleets]
    room = max(map(len, names), default=0)
    for name, each in zip(names, fleets, strict=True):
        yield Text.assemble((name.ljust(room), "bold"), "  ", _verdict(each))


def as_json(fleet: FleetReport) -> dict[str, Any]:
    status = fleet.status
    return {
        "root": str(fleet.home.root),
        "home": str(fleet.home.path),
        "running": status.daemon.running if status else None,
        "pid": status.daemon.pid if status else None,
        "summary": _verdict(fleet).plain,
        "at_work": sum(bool(each.dispatch_id) for each in status.terminals) if status else None,
        "queued": len(status.queue) if status else None,
        "asks": len(status.asks) if status else None,
    }


def _short(root: Path) -> str:
    return str("~" / root.relative_to(Path.home()) if root.is_relative_to(Path.home()) else root)


def _verdict(fleet: FleetReport) -> Text:
    if not (status := fleet.status):
        return Text(f"✗ {one_line(fleet.error or '', 200)}", "bold red")
    if status.daemon.running or status.daemon.starting_pct is not None:
        return health.verdict(status)
    unfinished = len(status.queue) + sum(bool(each.dispatch_id) for each in status.terminals)
    if unfinished:
        return Text(f"! Not running: {unfinished:,} unfinished", "yellow")
    return Text("Not running", "dim")
