"""`vnxd status` for a person. All text is given to rich as `Text`, so none of it is read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from vnxd.client.status import StatusReport
from vnxd.core.model.status import EndedDispatch, QueueEntry, TerminalStatus
from vnxd.host.replies import SharedDispatch
from vnxd.host.text import visible
from vnxd.ui import cells, cluster, health, landing, notes, quota

QUEUE_ROWS = 15
DIALOG_LINES = 6
"""A dialog comes with its whole screen, which would scroll the verdict out of sight."""
_FIGURES = {"TOKENS": 72, "ROT": 72, "SPEND": 56}
"""The least width at which each of these columns is shown."""


def render(status: StatusReport, width: int) -> RenderableType:
    parts: list[RenderableType] = list(filter(None, (health.verdict(status), health.facts(status))))
    parts += quota.lines(status)
    if status.terminals:
        parts += ["", _terminals(status.terminals, width), *_legend(status.terminals)]
    if remarks := list(_notes(chain(notes.of_fleet(status), notes.of_terminals(status, status.terminals)))):
        parts += ["", *remarks]
    parts += ["", *_queue("Queue", status.queue), *_landing(status, width), *_endings(status)]
    if status.hosts is not None and status.cluster:
        parts += [
            "",
            *cluster.hosts(status.cluster, status.hosts),
            "",
            *_queue("Shared queue", status.shared_queue),
        ]
    return Group(*parts)


def _terminals(terminals: list[TerminalStatus], width: int) -> Table:
    """Draw the terminals. A narrow screen goes without some figures, so that the names stay whole."""
    bar_cells = 20 if width >= 100 else 12
    columns = {
        "": [Text(each.name, "bold") for each in terminals],
        "STATE": [cells.state(each) for each in terminals],
        "CONTEXT": [cells.context_bar(each, bar_cells) for each in terminals],
        "TOKENS": [cells.tokens(each) for each in terminals],
        "ROT": [cells.rot(each) for each in terminals],
        "DISPATCH": [cells.dispatch(each) for each in terminals],
        "SPEND": [cells.spend(each) for each in terminals],
    }
    if all(each.rot_pct is None for each in terminals):
        del columns["ROT"]
    columns = {name: column for name, column in columns.items() if width >= _FIGURES.get(name, 0)}
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name in columns:
        if name == "DISPATCH":
            table.add_column(name, overflow="fold")
        else:
            table.add_column(name, justify="right" if name in _FIGURES else "left", no_wrap=True)
    for row in zip(*columns.values(), strict=True):
        table.add_row(*row)
    return table


def _legend(terminals: list[TerminalStatus]) -> Iterator[Text]:
    """Explain the marks that the table can hold."""
    marks = ["■ in use", "┊ warn", "│ rotate", "║ hard limit"]
    marks += ["? unknown"] * any(each.context_used_pct is None for each in terminals)
    marks += ["≥ partly unpriced"] * any("≥" in cells.spend(each).plain for each in terminals)
    yield Text("  ".join(marks), "dim")


def _notes(remarks: Iterable[notes.Note]) -> Iterator[RenderableType]:
    for note in remarks:
        yield Text(note.headline, note.style)
        if note.detail:
            yield Padding(Text(_shortened(note), "dim"), (0, 0, 0, 3), expand=False)


def _shortened(note: notes.Note) -> str:
    lines = note.detail.split("\n")
    if not note.is_screen or len(lines) <= DIALOG_LINES:
        return note.detail
    end = "\n".join(lines[-DIALOG_LINES:])
    return end if note.gist in end or note.gist == note.detail else f"{note.gist}\n…\n{end}"


def _queue(heading: str, queue: Sequence[QueueEntry | SharedDispatch]) -> Iterator[RenderableType]:
    yield Text.assemble((f"{heading}: ", "bold"), notes.queue_tally(queue))
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(overflow="fold")
    for entry in queue[:QUEUE_ROWS]:
        waited = Text(cells.age(entry.waited_seconds) if isinstance(entry, QueueEntry) else "", "dim")
        table.add_row(Text(visible(entry.dispatch_id)), cells.priority(entry), waited, cells.wait(entry))
    if queue:
        yield table
    if any("→" in cells.priority(each).plain for each in queue[:QUEUE_ROWS]):
        yield Text("  → runs at the priority of work that waits for it", "dim")
    if len(queue) > QUEUE_ROWS:
        yield Text(f"  and {len(queue) - QUEUE_ROWS:,} more; --json lists all", "dim")


def _landing(status: StatusReport, width: int) -> Iterator[RenderableType]:
    entries, branches = landing.entries(status), landing.branches(status)
    if not (entries or branches):
        return
    yield Text.assemble(("Merge queue: ", "bold"), landing.tally(status))
    yield from (Text.assemble("  ", each) for each in landing.rows(entries[:QUEUE_ROWS], width - 2))
    if more := len(entries[QUEUE_ROWS:]):
        yield Text(f"  and {more:,} more; --json lists all", "dim")
    yield from branches


def _remark(status: StatusReport, ended: EndedDispatch) -> str:
    if any(each.dispatch_id == ended.dispatch_id for each in status.changed_tests):
        return " (not verified)"
    return {"approve": " (approved)", "changes": " (changes asked for)"}.get(ended.verdict or "", "")


def _endings(status: StatusReport) -> Iterator[RenderableType]:
    yield from _notes(notes.of_rejected(status))
    if recent := status.recent[-5:]:
        ended = (
            Text(f"✓ {visible(each.dispatch_id)}{_remark(status, each)}", "dim")
            if each.state == "completed"
            else Text(f"✗ {visible(each.dispatch_id)} {each.state}{_remark(status, each)}", "red")
            for each in recent
        )
        yield Text.assemble(("Latest: ", "bold"), Text(", ", "dim").join(ended))
