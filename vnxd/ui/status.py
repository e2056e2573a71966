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


def render(status: StatusReport, width: int) -> RenderableType:
    parts: list[RenderableType] = list(filter(None, (health.verdict(status), health.facts(status))))
    parts += quota.lines(status)
    if status.terminals:
        parts += ["", _terminals(status.terminals, bar_cells=20 if width >= 100 else 12)]
    if remarks := list(_notes(chain(notes.of_fleet(status), notes.of_terminals(status, status.terminals)))):
        parts += ["", *remarks]
    parts += ["", *_queue("Queue", status.queue), *_landing(status), *_endings(status)]
    if status.hosts is not None and status.cluster:
        parts += [
            "",
            *cluster.hosts(status.cluster, status.hosts),
            "",
            *_queue("Shared queue", status.shared_queue),
        ]
    return Group(*parts)


def _terminals(terminals: list[TerminalStatus], bar_cells: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("", "STATE", "CONTEXT"):
        table.add_column(heading, no_wrap=True)
    rotting = any(terminal.rot_pct is not None for terminal in terminals)
    for heading in ("TOKENS", "ROT") if rotting else ("TOKENS",):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("DISPATCH", overflow="fold")
    table.add_column("SPEND", justify="right", no_wrap=True)
    for terminal in terminals:
        table.add_row(
            Text(terminal.name, "bold"),
            cells.state(terminal),
            cells.context_bar(terminal, bar_cells),
            cells.tokens(terminal),
            *([cells.rot(terminal)] if rotting else []),
            cells.dispatch(terminal),
            cells.spend(terminal),
        )
    return table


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
        table.add_row(Text(visible(entry.dispatch_id)), Text(entry.priority or "", "dim"), cells.wait(entry))
    if queue:
        yield table
    if len(queue) > QUEUE_ROWS:
        yield Text(f"  and {len(queue) - QUEUE_ROWS:,} more; --json lists all", "dim")


def _landing(status: StatusReport) -> Iterator[RenderableType]:
    entries, branches = landing.entries(status), landing.branches(status)
    if not (entries or branches):
        return
    yield Text.assemble(("Merge queue: ", "bold"), landing.tally(status))
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(overflow="fold")
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for entry in entries[:QUEUE_ROWS]:
        table.add_row(*landing.cells(entry))
    if entries:
        yield table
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
