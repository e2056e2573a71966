"""The terminals and the queue as lines of a given width. Only the rows on show are made."""

from collections.abc import Sequence

from rich.text import Text

from vnxd.client.status import StatusReport
from vnxd.core.model.status import QueueEntry, TerminalStatus
from vnxd.core.notation import format_duration
from vnxd.host.text import one_line
from vnxd.ui import cells
from vnxd.ui.top.history import History
from vnxd.ui.top.trend import Trend

_RIGHT = ("TOKENS", "ROT", "DUE IN", "SPEND")
_SHED_FIRST = ("TOKENS", "ROT", "TREND", "SPEND", "DUE IN")
_LEAST_DISPATCH_CELLS = 10


def terminals(
    status: StatusReport,
    shown: Sequence[TerminalStatus],
    history: History,
    selected: TerminalStatus | None,
    width: int,
) -> list[Text]:
    """Draw the terminals under a heading. Columns are dropped until the dispatch has room."""
    bar_cells, trend_cells, gap = (20, 12, 2) if width >= 110 else (12, 8, 1)
    now, live = status.as_of or 0, status.daemon.running
    columns = {
        "": [_marked(each.name, each is selected, "bold") for each in shown],
        "STATE   ": [cells.state(each) for each in shown],
        "CONTEXT": [cells.context_bar(each, bar_cells) for each in shown],
        "TOKENS": [cells.tokens(each) for each in shown],
        "TREND": [_sparkline(each, history.trend(each), now, trend_cells) for each in shown],
        "DUE IN": [_due_in(each, history.trend(each), now) if live else Text("?", "dim") for each in shown],
        "ROT": [cells.rot(each) for each in shown],
        "DISPATCH": [cells.dispatch(each) for each in shown],
        "SPEND": [cells.spend(each) for each in shown],
    }
    if width < 110:
        del columns["TOKENS"]
    if all(each.rot_pct is None for each in status.terminals):
        del columns["ROT"]
    widths = {name: max([len(name), *(cell.cell_len for cell in column)]) for name, column in columns.items()}
    widths["DISPATCH"] = _LEAST_DISPATCH_CELLS
    for name in _SHED_FIRST:
        if sum(widths.values()) + gap * (len(widths) - 1) > width:
            widths.pop(name, None)
    widths["DISPATCH"] += max(0, width - sum(widths.values()) - gap * (len(widths) - 1))
    fitted = [
        [_fit(cell, room, right=name in _RIGHT) for cell in (Text(name, "dim"), *columns[name])]
        for name, room in widths.items()
    ]
    return [Text(" " * gap).join(row) for row in zip(*fitted, strict=True)]


def queue(shown: Sequence[QueueEntry], selected: QueueEntry | None, width: int) -> list[Text]:
    ids = [_marked(one_line(each.dispatch_id, width // 3), each is selected, "") for each in shown]
    room = max((each.cell_len for each in ids), default=0)
    return [
        Text("  ").join([_fit(name, room), Text(f"{entry.priority or '':2}", "dim"), cells.wait(entry)])
        for name, entry in zip(ids, shown, strict=True)
    ]


def _marked(name: str, selected: bool, style: str) -> Text:
    return Text(f"▸{name} ", "bold reverse") if selected else Text(f" {name} ", style)


def _fit(cell: Text, room: int, *, right: bool = False) -> Text:
    cell.truncate(room, overflow="ellipsis")
    padding = " " * (room - cell.cell_len)
    return Text.assemble(padding, cell) if right else Text.assemble(cell, padding)


def _sparkline(terminal: TerminalStatus, trend: Trend, now: float, room: int) -> Text:
    full = terminal.hard_at_tokens
    line = trend.sparkline(now, full, room) if full and terminal.context_tokens is not None else ""
    return Text(line.ljust(room), cells.BANDS[terminal.band])


def _due_in(terminal: TerminalStatus, trend: Trend, now: float) -> Text:
    if terminal.state == "rotating":
        return Text("now", "magenta")
    if terminal.rotation_due or terminal.band in ("rotate", "hard"):
        return Text("due", "bold")
    if terminal.state != "busy":
        return Text("–", "dim")
    seconds = (
        None
        if terminal.band == "unknown" or not terminal.rotate_at_tokens
        else trend.seconds_until(now, terminal.rotate_at_tokens)
    )
    if seconds is None:
        return Text("?", "dim")
    if seconds < 60 or seconds > 86400:
        return Text("<1m" if seconds < 60 else ">1d")
    unit = 60 if seconds < 3600 else 600 if seconds < 9 * 3600 else 3600
    return Text(f"~{format_duration(round(seconds / unit) * unit).replace(' ', '')}")
