"""The other hosts and the shared queue, for `vnxd status --all`."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from vnxd.core.model.status import ClusterStatus
from vnxd.core.notation import format_duration
from vnxd.host.replies import Host
from vnxd.host.text import one_line
from vnxd.ui import cells


def hosts(cluster: ClusterStatus, heard: list[Host]) -> Iterator[RenderableType]:
    stale = "" if cluster.connected else ", as last heard"
    yield Text.assemble(("Hosts: ", "bold"), f"the fleet {cluster.name}{stale}")
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    for host in heard:
        name = Text(one_line(host.host, 63) + " (here)" * (host.host == cluster.host), "bold")
        if not host.alive:
            table.add_row(name, "", Text(f"silent for {format_duration(host.silent_seconds)}", "red"))
            continue
        for at, terminal in enumerate(host.terminals):
            share = terminal.context_used_pct
            table.add_row(
                "" if at else name,
                Text(one_line(terminal.name, 4)),
                Text(one_line(terminal.state, 10), cells.STATES.get(terminal.state, "dim")),
                Text("?" if share is None else f"{share:.0f}%", "dim", justify="right"),
                Text(one_line(terminal.provider, 20), "dim"),
                Text(one_line(terminal.dispatch_id or "", 150)),
            )
        if not host.terminals:
            table.add_row(name, "", Text("idle", cells.STATES["idle"]))
    yield table
